"""What counts as checking something."""

import functools
import re

from tree_sitter import Node

from flakeproof_shared.smells import nodes
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.parts import Part
from flakeproof_shared.syntax import text

_ASSERTION = re.compile(
    r"(^|[._])(assert|expect(?!ed|\.(set|get|add|put))|should|verify|fail(?!ure|ed)|must)|Assert|"
    r"(^|\.)(raises|warns|deprecated_call|then\(\)\.(is|has|status|body|contains))|"
    r"(^|\.)(ok|ifError|equal|(deep|strict|not)\w*Equal)$|"
    r"^(t|tap|test)\.(is|not|ok|true|false|truthy|falsy|pass|plan|like|regex|same|match|snapshot|"
    r"\w*([eE]qual|[tT]hrows|[rR]ejects))"
)
_EXPECTING = re.compile(r"(?<!Not)(?<!not\.to)(?<!not_)([rR]aises|[tT]hrow|\.rejects)")
_MATCHERS = {"is", "equalTo"}  # Hamcrest's: assertThat(a, is(b))
_FAILURE = re.compile(r"(.*\.)?(fail|failBecause\w+|shouldHaveThrown)")


@functools.lru_cache(maxsize=10_000)
def _names_assertion(name: str) -> bool:
    return bool(_ASSERTION.search(name))


def is_assertion(part: Part, outline: Outline) -> bool:
    if part.kind != "call":
        return part.kind == "assert"
    return _names_assertion(part.name) or "assert" in outline.imports.get(part.root, "")


def assertion_around(part: Part, outline: Outline) -> Part | None:
    """The whole assertion, with all its chained calls."""
    around = [outer for outer in part.within("call", "assert") if is_assertion(outer, outline)]
    return around[-1] if around else None


def operands(assertion: Part) -> list[Node]:
    """The arguments along a chain such as `expect(a).toBe(b)`, or the sides of `assert a == b`."""
    found: list[Node] = []
    if assertion.kind == "assert":
        found = [nodes.bare(node) for node in nodes.children(assertion.node)[:1]]
    node: Node | None = assertion.node
    while node and (node.type in nodes.CALLS or node.type in nodes.MEMBERS):
        found[:0] = nodes.values(node)
        node = nodes.field(node, "function", "object")
    if found and found[-1].type == "method_invocation" and nodes.dotted(found[-1]) in _MATCHERS:
        found[-1:] = nodes.values(found[-1])
    if (
        len(found) == 1
        and nodes.operator(found[0]) in ("==", "===", "is")
        and len(nodes.children(found[0])) == 2
    ):
        return nodes.children(found[0])
    return found


def always_fails(part: Part, outline: Outline) -> bool:
    """`fail()`, `assert False` and the like, which mark a line that must not be reached."""
    if part.kind == "raise" or (part.kind == "call" and _FAILURE.fullmatch(part.name)):
        return True
    if not is_assertion(part, outline):
        return False
    given = operands(part)
    if not given or not all(map(nodes.is_literal, given[:2])):
        return False
    truths = [node.type == "true" for node in given if node.type in ("true", "false")]
    if len(truths) == 1:
        return truths[0] == ("False" in part.method)
    return (len(given) > 1 and text(given[0]) != text(given[1])) or text(given[0]) == "0"


def is_meant_to_fail(part: Part, outline: Outline) -> bool:
    """Under `pytest.raises`, in `assertThrows`, or in a `try` that ends with `fail()`."""
    for outer in part.outwards():
        if outer.role:
            break
        if outer.kind == "call" and _EXPECTING.search(outer.name):
            return True
        if outer.kind == "with" and _EXPECTING.search(text(outer.node.named_children[0])):
            return True
        if outer.kind == "try" and (body := nodes.field(outer.node, "body")):
            rest = outline.between(part.end, body.end_byte)
            if any(later.parent is outer and always_fails(later, outline) for later in rest):
                return True
    return False
