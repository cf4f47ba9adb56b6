"""Reads an expression in the same way, whichever grammar it comes from."""

from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_shared.syntax import text, walk

CALLS = {
    "call",
    "call_expression",
    "method_invocation",
    "new_expression",
    "object_creation_expression",
}
MEMBERS = {"attribute": "attribute", "member_expression": "property", "field_access": "field"}
IDENTIFIERS = {"identifier", "shorthand_property_identifier"}
SUBSCRIPTS = {"subscript", "subscript_expression", "array_access"}
STRINGS = {"string", "string_literal", "template_string", "concatenated_string"}
NUMBERS = {
    "integer",
    "float",
    "number",
    "decimal_integer_literal",
    "decimal_floating_point_literal",
}
OPERATIONS = {"binary_operator", "binary_expression", "comparison_operator", "boolean_operator"}
WRAPPERS = {
    "await",
    "await_expression",
    "parenthesized_expression",
    "non_null_expression",
    "as_expression",
}
HOLES = {"interpolation", "template_substitution"}
COMMENTS = {"comment", "line_comment", "block_comment"}
_WORDS = {"true", "false", "none", "null", "null_literal", "undefined"}
_LONGEST_CHAIN = 24


def children(node: Node | None) -> list[Node]:
    """Without comments and line continuations."""
    return [child for child in node.named_children if not child.is_extra] if node else []


def field(node: Node, *names: str) -> Node | None:
    """The first of these fields that the node has."""
    for name in names:
        if child := node.child_by_field_name(name):
            return child
    return None


def bare(node: Node) -> Node:
    """Without `await`, brackets and the like."""
    while node.type in WRAPPERS and (inner := children(node)):
        node = inner[0]
    return node


def is_awaited(node: Node) -> bool:
    return bool(node.parent and node.parent.type == "await_expression")


def arguments(call: Node) -> list[Node]:
    listed = call.child_by_field_name("arguments")
    if listed and listed.type not in ("argument_list", "arguments"):
        return [listed]
    return children(listed)


def values(call: Node) -> list[Node]:
    """The arguments, without their keywords."""
    return [
        bare((node.type == "keyword_argument" and field(node, "value")) or node)
        for node in arguments(call)
    ]


def receiver(call: Node) -> Node | None:
    """What a method is called on."""
    owner = field(field(call, "function") or call, "object")
    return owner and bare(owner)


def row_of(node: Node) -> int:
    """In a chain of calls, that of the last method's name."""
    if node.type in CALLS:
        node = (
            field(node, "name")
            or field(field(node, "function") or node, "attribute", "property")
            or node
        )
    return node.start_point.row


def dotted(start: Node) -> str:
    """A call's or a value's name: `time.sleep`, `new Random`, `expect().toBe`, `rows[].id`."""
    steps: list[str] = []
    node: Node | None = start
    while node and len(steps) < _LONGEST_CHAIN:
        kind = node.type
        if kind in CALLS:
            called = "()" if steps else ""
            if kind == "method_invocation":
                name = text(node.child_by_field_name("name"))
                node = node.child_by_field_name("object")
                steps.append(f".{name}{called}" if node else name + called)
            elif made := field(node, "constructor", "type"):
                steps.append(f"new {text(made)[:200].partition('<')[0]}{called}")
                break
            else:
                steps.append(called)
                node = node.child_by_field_name("function")
        elif kind in MEMBERS:
            steps.append("." + text(node.child_by_field_name(MEMBERS[kind])))
            node = node.child_by_field_name("object")
        elif kind in SUBSCRIPTS:
            steps.append("[]")
            node = field(node, "value", "object", "array")
        elif kind in WRAPPERS:
            node = node.named_child(0) if node.named_child_count else None
        else:
            steps.append(text(node) if kind.endswith(("identifier", "this", "super")) else "?")
            break
    return "".join(reversed(steps))


def operator(node: Node) -> str:
    return text(field(node, "operator", "operators")) if node.type in OPERATIONS else ""


def is_literal(node: Node) -> bool:
    if node.type in STRINGS:
        return not any(inner.type in HOLES for inner in walk(node))
    return node.type in NUMBERS or node.type in _WORDS


def number(node: Node | None) -> float | None:
    if not node or node.type not in NUMBERS:
        return None
    try:
        return float(text(node).rstrip("lLfFdD"))
    except ValueError:
        return None


def unquoted(string: Node) -> str:
    return text(string).lstrip("rRbBfFuU").strip("\"'`").replace('\\"', '"')


def variables(root: Node) -> Iterator[Node]:
    """The identifiers that stand for values, and not for members, methods or keywords."""
    labels = set()
    for node in walk(root):
        if node.type in IDENTIFIERS:
            if node not in labels:
                yield node
        elif node.type in ("attribute", "field_access", "keyword_argument", "method_invocation"):
            labels.add(field(node, "attribute", "field", "name"))


def is_in_text(node: Node) -> bool:
    """Whether the value only becomes part of a longer string, such as a unique name."""
    outer = node.parent
    for _ in range(_LONGEST_CHAIN):
        if not outer or outer.type.endswith(("statement", "block", "function", "declaration")):
            break
        sides = children(outer) if operator(outer) in ("+", "%") else []
        joined = any(part.type in STRINGS for side in sides for part in (side, *children(side)))
        if joined or outer.type in HOLES or (outer.type == "call" and dotted(outer) == "?.format"):
            return True
        outer = outer.parent
    return False


def holds(outer: Node | None, inner: Node) -> bool:
    return bool(outer and outer.start_byte <= inner.start_byte < outer.end_byte)
