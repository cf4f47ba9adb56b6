"""Rewrites copies of sources so that they call Marks.java. Every line keeps its number."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from flakeproof_healer.java.assertions import checks, is_retried, scope_of
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.source import (
    BODIES,
    enclosing,
    find,
    name_of,
    parameters,
    part,
    statements,
)
from flakeproof_healer.splicing import Splice, inserting, spliced, wrapping

_MARKS = "flakeproof.jvm.Marks"
_SIMPLE = ("expression_statement", "local_variable_declaration")
_CONSTANTS = {
    "void_type": [""],
    "boolean_type": ["false", "true"],
    "integral_type": ["0"],
    "floating_point_type": ["0"],
}
_VOID = re.compile(r"assert(True|False|(Not|Array|Iterable)?(Equals|Null|Same))")
_ALTERED = ("int", "long", "double", "String")


def _is_void(call: Node) -> bool:
    is_junits = part(call, "object") in ("", "Assert", "Assertions")
    return is_junits and bool(_VOID.fullmatch(name_of(call)))


@dataclass(frozen=True)
class Mark:
    """It stands for the same place in every version of its file."""

    path: str
    key: str
    fault: str = field(compare=False)
    """What happens when a fault is seeded here."""


class Marked:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.files: dict[str, bytes] = {}
        self.marks: list[Mark] = []
        """By their numbers."""
        self.numbers: dict[Mark, int] = {}

    def assertions(self, paths: Iterable[str]) -> "Marked":
        for path in paths:
            self._rewrite(path, self._after_checks(path))
        return self

    def methods(self, paths: Iterable[str]) -> "Marked":
        for path in paths:
            found = find(self._project.source(path).root, "method_declaration")
            self._rewrite(path, (each for method in found for each in self._spoil(path, method)))
        return self

    def steps(self, paths: Iterable[str]) -> "Marked":
        for path in paths:
            blocks = find(self._project.source(path).root, "block")
            simple = [n for block in blocks for n in statements(block) if n.type in _SIMPLE]
            simple.sort(key=lambda node: node.start_byte)
            before, after = f"{_MARKS}.step(false); ", f" {_MARKS}.step(true);"
            self._rewrite(path, (each for n in simple for each in wrapping(n, before, after)))
        return self

    def _rewrite(self, path: str, splices: Iterable[Splice]) -> None:
        if listed := list(splices):
            self.files[path] = spliced(self._project.read(path), listed)

    def _number(self, mark: Mark) -> int:
        if mark not in self.numbers:
            self.numbers[mark] = len(self.marks)
            self.marks.append(mark)
        return self.numbers[mark]

    def _after_checks(self, path: str) -> Iterator[Splice]:
        for check in checks(self._project.source(path).root):
            node, parent = check.node, check.node.parent
            assert parent and parent.parent
            if parent.type == "expression_statement" and parent.parent.type != "switch_rule":
                node, end = parent, ""
            elif node.type == "assert_statement":
                end = ""
            elif parent.type == "lambda_expression" and (is_retried(parent) or _is_void(node)):
                end = ";"
            else:
                continue
            number = self._number(Mark(path, check.key, f"`{check.text}` fails"))
            yield from wrapping(node, "{ ", f"{end} {_MARKS}.held({number}); }}")

    def _spoil(self, path: str, method: Node) -> Iterator[Splice]:
        body, kind = method.child_by_field_name("body"), method.child_by_field_name("type")
        if not (body and kind) or part(method, "dimensions"):
            return
        name, returned = scope_of(method), part(method, "type")
        key = f"{name}({[part(each, 'type') for each in parameters(method)]})"

        def number(does: str) -> int:
            return self._number(Mark(path, f"{key} {does}", f"{name}() in {path} {does}"))

        if returned in _ALTERED:
            start = f" {_MARKS}.result({number('returns a wrong value')}, ({returned}) ("
            for statement in find(body, "return_statement"):
                if enclosing(statement, *BODIES) == method:
                    yield from wrapping(statements(statement)[0], start, "))")
            return
        for value in _CONSTANTS.get(kind.type, ["null"]):
            does = f"always returns {value}" if value else "does nothing"
            yield inserting(
                body.start_byte + 1, f" if ({_MARKS}.at({number(does)})) return {value};"
            )
