"""Where the functions of a source file lie."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from tree_sitter import Node

from flakeproof_shared.syntax import language_of, parse, text

_FUNCTIONS = {
    *("function_definition", "method_declaration", "constructor_declaration"),
    *("function_declaration", "generator_function_declaration", "method_definition"),
}
_NAMELESS = {"arrow_function", "function_expression"}
_CLASSES = {"class_definition", "class_declaration", "enum_declaration", "record_declaration"}
_DECISIONS = {
    *("if_statement", "elif_clause", "for_statement", "while_statement", "do_statement"),
    *("enhanced_for_statement", "for_in_statement", "case_clause", "switch_case", "switch_label"),
    *("conditional_expression", "ternary_expression", "boolean_operator"),
}
_ERRORS = {"except_clause", "catch_clause", "raise_statement", "throw_statement"}
_STATEMENTS = ("_statement", "elif_clause", "variable_declaration", "lexical_declaration")
_BODIES = {"block", "statement_block", "switch_body"}


class Function(NamedTuple):
    name: str
    first: int
    last: int
    body: int = 0
    """The first line that runs only when it is called."""


class Outline(NamedTuple):
    functions: list[Function]
    """The outermost ones, in order."""
    decisions: set[int]
    errors: set[int]
    """Lines that raise or handle one."""
    begins: dict[int, int]
    """For the later lines of a wrapped statement, its first: many reports list only that."""


def outline_of(path: str, source: bytes | None) -> Outline:
    outline = Outline([], set(), set(), {})
    language = language_of(path)
    if language and source:
        for node, function in _nodes(parse(language, source)):
            if function:
                outline.functions.append(function)
            if node.type in _DECISIONS or node.type in _ERRORS:
                (outline.errors if node.type in _ERRORS else outline.decisions).add(_line(node))
            if node.type.endswith(_STATEMENTS):
                outline.begins.update(dict.fromkeys(_wrapped_lines(node), _line(node)))
    return outline


def _wrapped_lines(statement: Node) -> range:
    """After its first, and before any body."""
    head = takewhile(lambda child: child.type not in _BODIES, statement.children)
    last = max((child.end_point[0] + 1 for child in head if not child.is_extra), default=0)
    return range(_line(statement) + 1, last + 1)


def _nodes(root: Node) -> Iterator[tuple[Node, Function | None]]:
    waiting: list[tuple[Node, str | None]] = [(root, "")]
    while waiting:
        node, owner = waiting.pop()
        function = None
        if owner is not None and (name := _name(node)):
            if node.type in _CLASSES:
                owner += f"{name}."
            else:
                body = node.child_by_field_name("body") or node
                first = _line(node)
                last = node.end_point[0] + 1
                function = Function(
                    owner + name, first, last, min(last, max(first + 1, _line(body)))
                )
                owner = None
        yield node, function
        waiting += ((child, owner) for child in reversed(node.named_children))


def _name(node: Node) -> str:
    if node.type in _NAMELESS and node.parent:
        names = map(node.parent.child_by_field_name, ("name", "key", "property", "left"))
        return text(next(filter(None, names), None))[:200]
    is_named = node.type in _FUNCTIONS or node.type in _CLASSES
    return text(node.child_by_field_name("name"))[:200] if is_named else ""


def _line(node: Node) -> int:
    return node.start_point[0] + 1
