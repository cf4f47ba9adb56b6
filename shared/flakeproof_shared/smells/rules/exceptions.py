"""Failures that a test catches and drops."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_shared.smells import nodes
from flakeproof_shared.smells.checks import always_fails, is_assertion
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
    r"Import|ModuleNotFound|NameError|Interrupt|StopIteration|Cancelled|Unsupported"
)
_EXPECTED = re.compile(r"(?i)(?<!un)expected|(should|must|will|supposed to) (throw|fail|raise)")
_SHRUG = re.compile(r"(?i)ignor|swallow|nothing|no-?op|empty|silen|todo|flak|sometimes")
_OPTIONAL = re.compile(r"timeout['\"]?\s*[:=]|[iI]s_?[vV]isible")
_LOGGING = re.compile(
    r"(?i)print|console\.|\blog|traceback|warn|^(str|repr)$|\.(getMessage|format)$"
)
_CLEANING = re.compile(
    r"(?i)close|clean|delete|remove|unlink|^rm|stop|shutdown|kill|terminate|destroy|dispose|"
    r"disconnect|drop|quit|cancel|release|sleep|join|mkdir|makedirs"
)


def swallowed_exceptions(outline: Outline) -> Iterator[Node]:
    for handler in outline.of("catch"):
        attempt = handler.parent
        body = attempt and nodes.field(attempt.node, "body")
        if attempt and body and _only_logs(handler, outline):
            caught = outline.source[handler.start : nodes.children(handler.node)[-1].start_byte]
            explained = any(
                part.kind == "comment" and not _SHRUG.search(text(part.node))
                for part in outline.inside(handler)
            )
            if _hides_failure(attempt, body, caught.decode(errors="replace"), outline, explained):
                yield handler.node
    for call in outline.calls.get("suppress", []):
        block = call.parent
        body = nodes.field(block.node, "body") if block and block.kind == "with" else None
        if block and body and _hides_failure(block, body, text(call.node), outline):
            yield call.node
    for call in outline.calls.get("catch", []):
        promise, given = nodes.receiver(call.node), nodes.values(call.node)
        handler_part = given and outline.at(given[0].start_byte)
        if not promise or not handler_part or handler_part.kind != "function":
            continue
        awaited = call.node.parent and call.node.parent.type == "await_expression"
        # A handler that yields a value gives a default, and hides nothing.
        result = nodes.field(given[0], "body")
        gives_value = (
            result
            and result.type not in ("statement_block", "call_expression")
            and text(result) not in ("undefined", "null")
        )
        dropped = (
            awaited
            and call.statement() is call
            and not gives_value
            and _only_logs(handler_part, outline)
        )
        if dropped and _hides_failure(call, promise, "", outline):
            yield given[0]


def _only_logs(handler: Part, outline: Outline) -> bool:
    return not _EXPECTED.search(text(handler.node)) and all(
        part.kind == "comment"
        or (part.kind == "exit" and not nodes.children(part.node))
        or (part.kind == "call" and _LOGGING.search(part.name))
        for part in outline.inside(handler)
    )


def _hides_failure(
    attempt: Part, body: Node, caught: str, outline: Outline, explained: bool = False
) -> bool:
    test = attempt.test
    if not test or outline.runner(attempt) is not test or _NO_FAILURE.search(caught):
        return False
    if any(attempt.within("finally", "catch")) or is_polling(attempt, outline):
        return False
    tried = [
        part for part in outline.between(body.start_byte, body.end_byte) if part is not attempt
    ]
    later = outline.between(body.end_byte, test.end)
    assertions = [part for part in tried if is_assertion(part, outline)]
    catches_assertions = bool(_CATCHES_ASSERTIONS[outline.language].search(caught))
    if assertions and catches_assertions:
        # Unless the test is of a failing assertion, and fails when that passes.
        return not _fails_next(later, outline)
    if any(always_fails(part, outline) for part in tried) or _fails_next(later, outline):
        return False  # the exception is expected
    if assertions:
        return True
    calls = [
        part
        for part in tried
        if part.kind == "call"
        and part.parent
        and (part.parent is attempt or part.parent.kind != "call")
    ]
    if all(_CLEANING.search(call.method) for call in calls) or _OPTIONAL.search(text(body)):
        return False
    # A test may provoke an error in order to check what it leaves behind.
    checked_later = any(is_assertion(part, outline) for part in later)
    broad = catches_assertions or bool(_BROAD.search(caught))
    if not checked_later:
        return broad or not explained
    return (
        broad
        and not explained
        and not re.search(r"(?i)fail|error|throw|rais|reject|exception", title(test))
    )


def _fails_next(later: list[Part], outline: Outline) -> bool:
    """`else: fail()`, or a `fail()` that the handler returns to avoid."""
    after = (part for part in later if not any(part.within("catch")))
    following = next((part for part in after if part.kind not in ("catch", "comment")), None)
    return bool(following and always_fails(following, outline))
