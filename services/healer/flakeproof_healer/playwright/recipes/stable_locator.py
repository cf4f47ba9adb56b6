"""An unstable selector becomes a test id or a role that named the same element in the browser."""

from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_healer.playwright.code import calls
from flakeproof_healer.playwright.code.assertions import quoted
from flakeproof_healer.playwright.code.project import Project
from flakeproof_healer.playwright.identity import Drift
from flakeproof_healer.playwright.recipes import Source, statement_at
from flakeproof_healer.playwright.results import Offer
from flakeproof_healer.runner import Edits
from flakeproof_healer.splicing import Splice, ancestors
from flakeproof_shared.smells.nodes import STRINGS, arguments, holds, receiver, unquoted
from flakeproof_shared.syntax import text, walk

_MOST_PLACES = 3
_MOST_OFFERS = 2


def patches(project: Project, spec: str, drift: Drift, edits: Edits) -> Iterator[Edits]:
    for source, node in _places(project, spec, drift, edits)[:_MOST_PLACES]:
        for offer in drift.offers[:_MOST_OFFERS]:
            yield source.with_splices([_splice(node, _written(offer, source.quote))])


def _places(project: Project, spec: str, drift: Drift, edits: Edits) -> list[tuple[Source, Node]]:
    """Where the locator may have been made, such as in a page object. The likeliest first."""
    stack, found = drift.call.at, []
    for path in dict.fromkeys([*(place[0] for place in stack), *project.reached_from(spec)]):
        source = Source.of(project, path, edits)
        if not source:
            continue
        running = [statement_at(source.root, *place[1:]) for place in stack if place[0] == path]
        used = [calls.value_of(node) for statement in running for node in walk(statement)]
        legacy = [call for call in calls.calls_in(source.root) if calls.selector_of(call)]
        for node in [*calls.locators_in(source.root), *legacy]:
            given = [*filter(None, [calls.selector_of(node)])] or [node]
            strings = [
                unquoted(value)
                for each in walk(given[0])
                if (value := calls.value_of(each)).type in STRINGS and "${" not in text(value)
            ]
            selector = drift.call.selector.replace("\\", "")
            fits = all(string.replace("\\", "") in selector for string in strings)
            if fits and (node in used or (strings and not _is_in_another_test(node, running))):
                found.append((node not in used, -len("".join(strings)), source, node))
    return [(source, node) for *_, source, node in sorted(found, key=lambda each: each[:2])]


def _is_in_another_test(node: Node, running: list[Node]) -> bool:
    tests = [
        each
        for each in ancestors(node)
        if calls.name(each) in ("test", "it") and not receiver(each)
    ]
    return bool(tests) and not any(holds(tests[0], statement) for statement in running)


def _written(offer: Offer, quote: str) -> str:
    parts = []
    for method, value, *name in offer.steps:
        options = [f"name: {quoted(each, quote)}" for each in name]
        options += ["exact: true"] * (bool(name) or method in ("getByLabel", "getByText"))
        more = f", {{ {', '.join(options)} }}" if options else ""
        parts.append(f".{method}({quoted(value, quote)}{more})")
    return "".join(parts)


def _splice(node: Node, locator: str) -> Splice:
    if not calls.selector_of(node):
        return Splice(calls.origin(node).end_byte, node.end_byte, locator)
    method = {"waitForSelector": "waitFor"}.get(calls.name(node), calls.name(node))
    rest = ", ".join(map(text, arguments(node)[1:]))
    return Splice((receiver(node) or node).end_byte, node.end_byte, f"{locator}.{method}({rest})")
