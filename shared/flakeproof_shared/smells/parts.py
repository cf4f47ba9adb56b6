"""Reduces a syntax tree to the few kinds of part that the rules ask about."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node, Query, QueryCursor

from flakeproof_shared.errors import BadInput
from flakeproof_shared.smells.nodes import CALLS, COMMENTS, dotted, field
from flakeproof_shared.syntax import grammar, text

DEEPEST = 500

# Each grammar has some of these node types.
_KINDS = {
    "call": " ".join(CALLS),
    "comment": " ".join(COMMENTS),
    "function": "function_definition lambda method_declaration constructor_declaration "
    "lambda_expression function_declaration function_expression arrow_function "
    "method_definition generator_function generator_function_declaration",
    "class": "class_definition class_declaration",
    "loop": "for_statement while_statement do_statement for_in_statement enhanced_for_statement",
    "try": "try_statement try_with_resources_statement",
    "catch": "except_clause catch_clause",
    "finally": "finally_clause",
    "with": "with_statement",
    "assert": "assert_statement",
    "raise": "raise_statement throw_statement",
    "exit": "return_statement break_statement",
    "assignment": "assignment assignment_expression variable_declarator resource",
    "update": "augmented_assignment augmented_assignment_expression update_expression",
    "global": "global_statement",
    "import": "import_statement import_from_statement import_declaration",
    "annotation": "decorator annotation marker_annotation",
}
_IN_STATEMENT = {"call", "assert", "assignment", "update", "exit"}
_FIRST_WORD = re.compile(r"[\w$]*")


@dataclass(slots=True, eq=False)
class Part:
    kind: str
    node: Node
    whole: Node  # with its decorators
    start: int
    end: int
    name: str = ""  # what is called, defined or assigned to
    root: str = ""  # the first word of the name, as the file spells it
    role: str = ""  # of a function: see roles.py
    parent: "Part | None" = None
    function: "Part | None" = None  # the nearest around it
    test: "Part | None" = None  # the test that it is, or is in
    inner: range = range(0)  # the positions of the parts inside it

    @property
    def method(self) -> str:
        return self.name.rpartition(".")[2].removeprefix("new ")

    def outwards(self) -> Iterator["Part"]:
        part = self.parent
        while part:
            yield part
            part = part.parent

    def within(self, *kinds: str) -> Iterator["Part"]:
        """The parts of these kinds around it, as far as its function."""
        for part in self.outwards():
            if part.kind == "function":
                return
            if part.kind in kinds:
                yield part

    def statement(self) -> "Part":
        outer = self
        while outer.parent and outer.parent.kind in _IN_STATEMENT:
            outer = outer.parent
        return outer


@functools.cache
def _query(language: str) -> Query:
    known = grammar(language)
    patterns = [
        f"({node_type}) @{kind}"
        for kind, node_types in _KINDS.items()
        for node_type in node_types.split()
        if known.id_for_node_kind(node_type, True)
    ]
    return Query(known, "\n".join(patterns))


def find_parts(language: str, root: Node) -> list[Part]:
    """In the order of the source, each before those inside it."""
    captured = QueryCursor(_query(language)).captures(root)
    parts = [_part(kind, node, language) for kind, nodes in captured.items() for node in nodes]
    parts.sort(key=lambda part: (part.start, -part.end))
    around: list[Part] = []
    for position, part in enumerate(parts):
        while around and around[-1].end <= part.start:
            closed = around.pop()
            closed.inner = range(closed.inner.start, position)
        if around:
            part.parent = parent = around[-1]
            part.function = parent if parent.kind == "function" else parent.function
        if len(around) > DEEPEST:
            raise BadInput(f"the code is nested more than {DEEPEST} deep")
        part.inner = range(position + 1, len(parts))
        around.append(part)
    return parts


def _part(kind: str, node: Node, language: str) -> Part:
    whole, name = node, ""
    if kind == "call":
        name = dotted(node)
    elif kind in ("function", "class"):
        name = text(field(node, "name"))
        if language == "python" and node.parent and node.parent.type == "decorated_definition":
            whole = node.parent
    elif kind in ("assignment", "update"):
        target = field(node, "left", "name") or next(iter(node.named_children), node)
        name = dotted(target)
        if node.type == "assignment_expression" and text(field(node, "operator")) not in ("", "="):
            kind = "update"
    word = _FIRST_WORD.match(name.removeprefix("new "))
    return Part(kind, node, whole, whole.start_byte, whole.end_byte, name, word[0] if word else "")
