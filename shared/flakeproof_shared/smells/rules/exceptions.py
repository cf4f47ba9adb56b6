"""Failures that a test catches and drops."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from flakeproof_shared.smells import nodes
from flakeproof_shared.smells.checks import always_fails, is_assertion, is_meant_to_fail
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.parts import Part
from flakeproof_shared.smells.roles import title
from flakeproof_shared.smells.rules.sleeps import is_polling
from flakeproof_shared.syntax import text

_CATCHES_ASSERTIONS = {
    "python": re.compile(r"\b(Exception|BaseException|AssertionError)\b|^except\s*:"),
    "java": re.compile(r"\b(Throwable|Error|AssertionError|AssertionFailedError)\b"),
    "javascript": re.compile(""),
}
_BROAD = re.compile(r"\b(Exception|RuntimeException)\b")
_NO_FAILURE = re.compile(
    r"Import|ModuleNotFound|NameError|Interrupt|StopIteration|Cancelled|Unsupported|Headless"
)
_EXPECTED = re.compile(
    r"(?i)(?<!un)(expected|acceptable)|(should|must|will|supposed to) (throw|fail|raise)"
)
_SHRUG = re.compile(r"(?i)ignor|swallow|nothing|no-?op|empty|silen|todo|flak|sometimes")
_OPTIONAL = re.compile(r"timeout['\"]?\s*[:=]|[iI]s_?[vV]isible")
_PROVOKING = re.compile(r"(?i)fail|error|throw(?!s)|rais|reject|invalid|\b(bad|null|none)\b")
_THROWER = re.compile(
    rb"new \w*(Exception|Error)\(|\braise |(then|do)Throw|side_effect|mockRejected"
)
_LOGGING = re.compile(
    r"(?i)print|console\.|\blog|traceback|warn|^(str|repr)$|\.(getMessage|format)$"
)
_CLEANING = re.compile(
    r"(?i)close|clean|delete|remove|unlink|^rm|stop|shutdown|kill|terminate|destroy|dispose|"
    r"disconnect|drop|quit|cancel|release|sleep|join|chmod|mkdir|makedirs"
)


class Attempt(NamedTuple):
    """Code whose failure is dropped: by a handler, by `suppress` or by a promise's `catch`."""

    part: Part
    body: Node
    caught: str
    dropper: Node
    explained: bool = False


def swallowed_exceptions(outline: Outline) -> Iterator[Node]:
    for attempt in (*_handled(outline), *_suppressed(outline), *_caught_promises(outline)):
        if _is_test_step(attempt, outline) and _hides_failure(attempt, outline):
            yield attempt.dropper


def _handled(outline: Outline) -> Iterator[Attempt]:
    for handler in outline.of("catch"):
        block = handler.parent
        if block and (body := nodes.field(block.node, "body")) and _only_logs(handler, outline):
            caught = re.split(r"(?<=[:{])", text(handler.node), maxsplit=1)[0]
            comments = [
                text(part.node) for part in outline.inside(handler) if part.kind == "comment"
            ]
            yield Attempt(block, body, caught, handler.node, not all(map(_SHRUG.search, comments)))


def _suppressed(outline: Outline) -> Iterator[Attempt]:
    for call in outline.calls.get("suppress", []):
        block = call.parent
        if block and block.kind == "with" and (body := nodes.field(block.node, "body")):
            yield Attempt(block, body, text(call.node), call.node)


def _caught_promises(outline: Outline) -> Iterator[Attempt]:
    for call in outline.calls.get("catch", []):
        promise, given = nodes.receiver(call.node), nodes.values(call.node)
        handler = outline.at(given[0].start_byte) if given else None
        if not promise or not handler or handler.kind != "function":
            continue
        # If the result is used, the handler gives a default and hides nothing.
        waited = call.parent and (call.parent.kind == "exit" or nodes.is_awaited(call.node))
        used = call.parent and call.parent.kind in ("call", "assignment")
        gives_value = re.search(r"=>\s*(?!undefined|null|console)\w", text(handler.node))
        if waited and not used and not gives_value and _only_logs(handler, outline):
            yield Attempt(call, promise, "", handler.node)


def _only_logs(handler: Part, outline: Outline) -> bool:
    return not _EXPECTED.search(text(handler.node)) and all(
        part.kind == "comment"
        or (part.kind == "exit" and not nodes.children(part.node))
        or (part.kind == "call" and _LOGGING.search(part.name))
        for part in outline.inside(handler)
    )


def _is_test_step(attempt: Attempt, outline: Outline) -> bool:
    """And no tidying up, retry, or check of what the platform offers."""
    part = attempt.part
    if not part.test or outline.runner(part) is not part.test or _NO_FAILURE.search(attempt.caught):
        return False
    tidying = any(part.within("finally", "catch"))
    return not (tidying or is_polling(part, outline) or is_meant_to_fail(part, outline))


def _hides_failure(attempt: Attempt, outline: Outline) -> bool:
    block, body, caught, _, explained = attempt
    test = block.test or block
    tried = [part for part in outline.between(body.start_byte, body.end_byte) if part is not block]
    later = outline.between(body.end_byte, test.end)
    # `done.fail()` reports, and throws nothing that could be caught.
    asserts = any(is_assertion(part, outline) and part.root != "done" for part in tried)
    catches_assertions = bool(_CATCHES_ASSERTIONS[outline.language].search(caught))
    if _fails_next(later, outline):
        return False
    if asserts and catches_assertions:
        return True
    if any(always_fails(part, outline) for part in tried):
        return False  # the exception is expected
    if not catches_assertions and not _BROAD.search(caught):
        return False  # one kind of error, tolerated on purpose
    if asserts or block.kind == "call":  # a promise's bare `catch` mostly marks an optional step
        return asserts
    calls = [part for part in tried if part.kind == "call"]
    steps = [call for call in calls if not any(call.within("call"))]
    if all(_CLEANING.search(call.method) for call in steps) or _OPTIONAL.search(text(body)):
        return False
    # A test may provoke an error in order to check what it leaves behind. Only a plain step at
    # its start, with no sign of that, is taken for an oversight.
    if explained or _PROVOKING.search(title(test) + text(body)) or outline.says(test, _THROWER):
        return False
    plain = not any(block.within("loop")) and not any(part.kind == "function" for part in tried)
    return (
        plain and sum(part.kind == "call" for part in outline.between(test.start, block.start)) < 3
    )


def _fails_next(later: list[Part], outline: Outline) -> bool:
    """`else: fail()`, or a `fail()` that the handler returns to avoid."""
    after = (part for part in later if not any(part.within("catch")))
    following = next((part for part in after if part.kind not in ("catch", "comment")), None)
    return bool(following and always_fails(following, outline))
