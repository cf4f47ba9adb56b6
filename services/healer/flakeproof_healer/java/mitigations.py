"""Reads two versions of a Java file for changes that hide a cause and leave it in place."""

import re
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_healer.java.source import (
    LOOPS,
    Source,
    arguments,
    calls,
    enclosing,
    find,
    name_of,
    part,
    plain,
    statements,
    variables,
)
from flakeproof_healer.java.weakenings import added_words
from flakeproof_shared.syntax import walk
from flakeproof_shared.vocabulary import Cause

_WORDS = {
    r"@(Retry\w*|Repeated\w+|Flaky\w*)|Retry(Rule|Extension)": "retries",
    r"@(FixMethodOrder|Test(Method|Class)Order|Order|OrderWith)": "fixes the order of tests",
}
_PAUSES = re.compile(r"sleep\w*|park(Nanos|Until)|pollDelay")
_TIME = re.compile(r"System|Thread|TimeUnit|Instant|Duration|currentTimeMillis|nanoTime|now")
_STATEMENTS = ("expression_statement", "local_variable_declaration", "field_declaration")


def in_code(old: Source, new: Source, cause: Cause, is_test_code: bool) -> Iterator[str]:
    words = added_words(old, new)
    yield from (
        what for pattern, what in _WORDS.items() if any(re.fullmatch(pattern, w) for w in words)
    )
    if cause == "clock" and ("setDefault" in words or "timezone" in words):
        yield "fixes the time zone"
    before, after = Counter(_features(old.root)), Counter(_features(new.root))
    added, gone = after - before, before - after
    kinds = {kind for kind, _ in added}
    if "seed" in kinds:
        yield "fixes a random seed"
    if "sleep" in kinds:
        yield "adds or changes a sleep"
    if "loop" in kinds and is_test_code and cause in ("iteration_order", "unknown"):
        yield "retries"
    shapes = [{_shape(code) for kind, code in some if kind == "number"} for some in (added, gone)]
    if cause in ("timing", "clock", "unknown") and shapes[0] & shapes[1]:
        yield "changes a delay or a time limit"


def _features(root: Node) -> Iterator[tuple[str, str]]:
    for node in walk(root):
        if node.type == "method_invocation" and _PAUSES.fullmatch(name_of(node)):
            loop = enclosing(node, *LOOPS)
            if not (loop and _is_polling(loop)):
                yield "sleep", plain(loop or node)
        elif node.type == "method_invocation" and name_of(node) in ("await", "wait"):
            if part(node, "object").startswith("new "):
                yield "sleep", plain(node)
        elif node.type == "object_creation_expression" or name_of(node) == "setSeed":
            if re.search("Random$|setSeed", part(node, "type") + name_of(node)) and arguments(node):
                yield "seed", plain(node)
        elif node.type in ("while_statement", "do_statement") or (
            node.type in LOOPS and _is_polling(node)
        ):
            is_idle = not _is_polling(node) and {"currentTimeMillis", "nanoTime"} & set(calls(node))
            yield "sleep" if is_idle else "loop", ""
        if node.type in (*_STATEMENTS, "annotation") and calls(node)[:1] != ["sleep"]:
            yield "number", plain(node)


def _is_polling(loop: Node) -> bool:
    """Whether something besides the time or a count ends it."""
    exits = [
        branch
        for branch in find(loop, "if_statement")
        if any(find(branch, "break_statement", "return_statement"))
    ]
    steps = (
        step for step in find(loop, "update_expression", "assignment_expression") if not calls(step)
    )
    counters = {name for step in steps for name in variables(step)}
    conditions = filter(None, (node.child_by_field_name("condition") for node in (loop, *exits)))
    terms = ({*variables(term), *calls(term)} for each in conditions for term in _terms(each))
    return any(t and not t & counters and not any(map(_TIME.fullmatch, t)) for t in terms)


def _terms(condition: Node) -> list[Node]:
    """What `&&` joins. With `||`, the time alone may keep a loop going."""
    if condition.type == "parenthesized_expression" or part(condition, "operator") == "&&":
        return [term for each in statements(condition) for term in _terms(each)]
    return [condition]


def _shape(code: str) -> str:
    return re.sub(r"\b\d[\d._]*L?|\b[A-Z]*(SECONDS|MINUTES|HOURS)\b", "0", code)
