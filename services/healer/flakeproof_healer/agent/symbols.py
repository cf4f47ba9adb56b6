"""Where a file defines its classes, functions, shared variables and titled tests."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from flakeproof_shared.syntax import language_of, parse, text, walk

_TITLED = re.compile(r"(test|it|describe)(\.\w+)*")
_OUTER = ("module", "program", "export_statement", "class_body")


class Symbol(NamedTuple):
    name: str
    line: int
    """That of its name."""
    first: int
    last: int


def symbols(path: str, source: bytes) -> Iterator[Symbol]:
    language = language_of(path)
    for node in walk(parse(language, source)) if language else ():
        if name := _name(node):
            parent = node.parent
            whole = parent if parent and parent.type == "decorated_definition" else node
            first, last = whole.start_point[0] + 1, whole.end_point[0] + 1
            yield Symbol(text(name).strip("'\"`"), name.start_point[0] + 1, first, last)


def _name(node: Node) -> Node | None:
    if node.type.endswith(("_definition", "_declaration")):
        return node.child_by_field_name("name")
    if node.type in ("assignment", "variable_declarator") and _is_shared(node):
        return node.child_by_field_name("left") or node.child_by_field_name("name")
    if node.type == "call_expression" and _TITLED.fullmatch(text(node.children[0])):
        arguments = node.children[-1].named_children
        return arguments[0] if arguments and "string" in arguments[0].type else None
    return None


def _is_shared(variable: Node) -> bool:
    home = variable.parent and variable.parent.parent
    if home and home.type == "block":
        return bool(home.parent and home.parent.type == "class_definition")
    return bool(home and home.type in _OUTER)
