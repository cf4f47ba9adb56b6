"""Judges the statements that a patch adds to test code. What is not known to be safe is refused."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from flakeproof_healer.checks import short
from flakeproof_healer.playwright.code import calls
from flakeproof_healer.playwright.code.statements import Statement
from flakeproof_healer.splicing import ancestors
from flakeproof_shared.smells.nodes import arguments, dotted, field, holds, variables
from flakeproof_shared.syntax import text, walk

_FORBIDDEN = {
    **dict.fromkeys(("skip", "fixme", "only"), "skips tests"),
    "fail": "expects the test to fail",
    "soft": "adds a soft assertion",
    **dict.fromkeys(("catch", "allSettled", "race", "any"), "swallows errors"),
    **dict.fromkeys(
        ("route", "routeFromHAR", "routeWebSocket", "unroute", "unrouteAll", "fulfill"),
        "mocks or reroutes requests",
    ),
    **dict.fromkeys(
        ("evaluate", "evaluateAll", "evaluateHandle", "$eval", "$$eval", "addInitScript"),
        "runs its own script in the page",
    ),
    **dict.fromkeys(
        ("setContent", "addScriptTag", "addStyleTag", "dispatchEvent", "newCDPSession"),
        "changes the page behind the user's back",
    ),
    **dict.fromkeys(("use", "extend"), "changes fixtures or matchers"),
    **dict.fromkeys(("?", "eval", "Function", "require", "import", "exit"), "runs hidden code"),
}
_HIDING = {
    **dict.fromkeys(
        ("setTimeout", "slow", "setDefaultTimeout", "setDefaultNavigationTimeout"),
        "lengthens a timeout or a sleep",
    ),
    "configure": "adds retries, or lengthens a timeout",
    "reload": "loads the page again",
}
_SAFE = {
    *calls.LOCATORS,
    *calls.READS,
    *calls.PURE,
    *("expect", "poll", "frameLocator", "contentFrame", "finished", "log"),
    *("waitFor", "waitForSelector", "waitForResponse", "waitForRequest", "waitForURL"),
    *("waitForLoadState", "waitForEvent", "waitForFunction", "waitForNavigation"),
    *("ok", "status", "method", "request", "json", "text", "RegExp"),
    *("querySelector", "querySelectorAll", "getElementById", "hasAttribute", "contains"),
}
_PLAYWRIGHTS = re.compile(r"\b(page|request|context|browser|test|process)\.|\)\.")
_CHANGES = {"assignment_expression", "augmented_assignment_expression", "update_expression"}
_LEAVES = {"return_statement", "break_statement", "continue_statement"}
_LOOPS = {"for_statement", "for_in_statement", "while_statement", "do_statement"}


class Objection(NamedTuple):
    text: str
    """It continues "it ..."."""
    only_hides: bool = False


def vet(
    added: Sequence[Statement], kept: Sequence[Statement], defined: set[str], may_set_up: bool
) -> Iterator[Objection]:
    """`defined` are the functions that the patch adds. Set-up code may call the application."""
    for statement in added:
        shown = f"`{short(text(statement.node))}`"
        yield from _calls(statement, defined, may_set_up and not _is_mid_test(statement, kept))
        if "floating" in statement.words[:1]:
            yield Objection(f"adds {shown} without awaiting it")
        for node in statement.own_nodes():
            function = next((n for n in ancestors(node) if n.type in calls.FUNCTIONS), None)
            is_own = function and any(holds(each.node, function) for each in added)
            if node.type in _LEAVES and not is_own:
                yield Objection(f"leaves early with {shown}")
            elif node.type in _LOOPS and not may_set_up:
                yield Objection("adds a loop that waits or retries", only_hides=True)
            elif node.type in _CHANGES or text(field(node, "operator")) == "delete":
                changed = field(node, "left", "argument")
                is_reset = may_set_up and is_own and changed and changed.type == "identifier"
                if not (is_reset or _is_new_field(text(changed), kept)):
                    yield Objection(f"changes a value with {shown}")
        for name in _declared(statement):
            scope = statement.node.parent
            if any(name in each.words and holds(scope, each.node) for each in kept):
                yield Objection(f"gives `{name}` another meaning")


def vet_kept(old: Statement, new: Statement, defined: set[str]) -> Iterator[Objection]:
    """A locator or a message may change, and a call can hide in either."""
    parts = old.assertion.parts if old.assertion else []
    known = {calls.name(node) for each in (old.own_nodes(), *map(walk, parts)) for node in each}
    return _calls(new, defined, False, known)


def functions_in(added: Sequence[Statement]) -> set[str]:
    return {
        text(field(node, "name"))
        for statement in added
        for node in statement.own_nodes()
        if (field(node, "value") or node).type in calls.FUNCTIONS and field(node, "name")
    }


def _is_mid_test(statement: Statement, kept: Sequence[Statement]) -> bool:
    """Set-up between a test's steps could itself bring about what the next one checks."""
    for node in (statement.node, *ancestors(statement.node)):
        steps = [
            each.node.start_byte
            for each in kept
            if each.node.parent == node.parent
            and (each.assertion or (not each.blocks and calls.INPUTS & set(each.words)))
        ]
        if steps and min(steps) < node.start_byte < max(steps):
            return True
    return False


def _calls(
    statement: Statement, defined: set[str], may_set_up: bool, known: Collection[str] = ()
) -> Iterator[Objection]:
    for node in statement.own_nodes():
        if (name := calls.name(node)) in known:
            continue
        is_matcher = name.startswith("to") and dotted(node).startswith("expect")
        if name in _FORBIDDEN:
            yield Objection(f"{_FORBIDDEN[name]}, with `{dotted(node)}`")
        elif name in _HIDING:
            yield Objection(f"{_HIDING[name]}, with `{dotted(node)}`", only_hides=True)
        elif name == "waitForFunction" and not any(
            a.type in calls.FUNCTIONS for a in arguments(node)
        ):
            yield Objection("runs a script in the page that cannot be read")
        elif name in defined and not _PLAYWRIGHTS.search(dotted(node)):
            continue
        elif name in calls.INPUTS and not may_set_up:
            yield Objection(f"makes the test do more than it did, with `{dotted(node)}`")
        elif name and not (name in _SAFE or is_matcher or may_set_up):
            yield Objection(f"adds a call of `{dotted(node)}`, whose effect cannot be checked")


def _is_new_field(target: str, kept: Sequence[Statement]) -> bool:
    """As when a page object gains a locator."""
    owner, _, name = target.partition(".")
    return owner == "this" and name.isidentifier() and not any(name in each.words for each in kept)


def _declared(statement: Statement) -> Iterator[str]:
    if statement.node.type == "import_statement":
        return
    for node in statement.own_nodes():
        is_declaration = node.type == "variable_declarator" or node.type.endswith(
            ("function_declaration", "class_declaration", "method_definition")
        )
        if is_declaration and (name := field(node, "name")):
            patterns = (
                n for n in walk(name) if n.type.endswith(("_pattern", "property_identifier"))
            )
            yield from (text(each) for each in [*variables(name), *patterns])
