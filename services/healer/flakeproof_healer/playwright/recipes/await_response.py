"""A fixed wait after an action becomes a wait for the response that the action asks for."""

from collections.abc import Iterator
from itertools import count, pairwise

from flakeproof_healer.playwright.code import calls
from flakeproof_healer.playwright.code.assertions import quoted
from flakeproof_healer.playwright.code.project import Project
from flakeproof_healer.playwright.recipes import statements_at
from flakeproof_healer.playwright.results import Run
from flakeproof_healer.runner import Edits
from flakeproof_healer.splicing import indent_unit, indentation, inserting, replacing
from flakeproof_shared.smells.nodes import receiver
from flakeproof_shared.syntax import text, walk


def patches(project: Project, passing: Run, edits: Edits) -> Iterator[Edits]:
    """One for each such sleep. `passing` ran with these edits."""
    for number, (action, pause) in enumerate(pairwise(passing.calls)):
        # A response is not yet on the page, so a look at that would still race.
        if any(not call.is_action for call in passing.calls[number + 2 : number + 3]):
            continue
        requests = [*action.requests, *pause.requests]
        if not (action.is_action and pause.kind == "sleep" and requests):
            continue
        for source, sleep in list(statements_at(project, pause.at, edits))[:1]:
            cause, call = sleep.prev_named_sibling, calls.expression_of(sleep)
            while cause and cause.type == "comment":
                cause = cause.prev_named_sibling
            if not (cause and call and calls.name(call) == "waitForTimeout"):
                continue
            taken = {text(node) for node in walk(source.root) if node.type == "identifier"}
            name = next(n for i in count(1) if (n := f"responded{i if i > 1 else ''}") not in taken)
            path, method = (
                quoted(each, source.quote) for each in (requests[-1].path, requests[-1].method)
            )
            margin, end = indentation(source.content, cause), ";" * text(sleep).endswith(";")
            wait = (
                f"const {name} = {text(receiver(call))}.waitForResponse(\n"
                f"{margin}{indent_unit(source.content)}"
                f"(r) => new URL(r.url()).pathname === {path} "
                f"&& r.request().method() === {method},\n"
                f"{margin}){end}\n{margin}"
            )
            yield source.with_splices(
                [inserting(cause.start_byte, wait), replacing(sleep, f"await {name}{end}")]
            )
