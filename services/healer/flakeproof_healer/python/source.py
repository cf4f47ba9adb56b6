"""Edits one Python file, in its own indentation, quotes, newlines and encoding."""

import functools
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import libcst as cst
import libcst.matchers as m
from libcst.metadata import MetadataWrapper, ParentNodeProvider, PositionProvider

from flakeproof_healer.python.assertions import CHECK
from flakeproof_healer.python.import_lines import (
    DOCSTRING,
    IMPORT,
    add_import,
    blank_lines,
    drop_unused,
    imported_names,
)

_GLOBAL = m.SimpleStatementLine([m.Global()])


class DoesNotApply(Exception):
    """The recipe does not suit this code."""


UNSUITED = (
    DoesNotApply,
    cst.ParserSyntaxError,
    cst.CSTValidationError,
    SyntaxError,
    UnicodeError,
    RecursionError,
)


class Source:
    """Nodes are looked up in the file as it was read. Edits take effect in `render`."""

    def __init__(self, content: bytes) -> None:
        self.module, self._positions, self._parents = _read(content)
        self.names = {
            node.value
            for node, parent in self._parents.items()
            if isinstance(node, cst.Name)
            and getattr(parent, "attr", None) is not node
            and not self._is_imported_from(node)
        }
        quotes = [node.quote for node in self._positions if isinstance(node, cst.SimpleString)]
        self._quote = "'" if quotes.count("'") > quotes.count('"') else '"'
        self._imports: set[str] = set()
        self._replacements: dict[cst.CSTNode, Sequence[cst.CSTNode]] = {}
        self._before: dict[cst.CSTNode, list[Any]] = {}

    def _is_imported_from(self, node: cst.CSTNode) -> bool:
        """`from shop.cart import total` does not bind `shop`."""
        while isinstance(parent := self._parents[node], cst.Attribute):
            node = parent
        return isinstance(parent, cst.ImportFrom)

    def function(self, name: str, first_line: int) -> cst.FunctionDef:
        for node in self.functions(name):
            if first_line in map(self.line_of, (node, *node.decorators)):
                return node
        raise DoesNotApply

    def test(self, node_id: str) -> cst.FunctionDef:
        *classes, name = node_id.partition("[")[0].split("::")[1:] or [""]
        named = self.functions(name)
        own = [f for f in named if [o.name.value for o in [self.owner(f)] if o] == classes[-1:]]
        if not own and len(named) != 1:  # Otherwise it is inherited.
            raise DoesNotApply
        return (own or named)[-1]

    def functions(self, name: str) -> list[cst.FunctionDef]:
        return [
            n for n in self._positions if isinstance(n, cst.FunctionDef) and n.name.value == name
        ]

    def parent(self, node: cst.CSTNode) -> cst.CSTNode:
        parent: cst.CSTNode = self._parents[node]
        return parent

    def enclosing(self, node: cst.CSTNode) -> cst.FunctionDef:
        while not isinstance(node, cst.FunctionDef):
            if node not in self._parents:
                raise DoesNotApply
            node = self._parents[node]
        return node

    def is_variable(self, name: cst.CSTNode) -> bool:
        parent = self._parents[name]
        return name not in (getattr(parent, "attr", None), getattr(parent, "keyword", None))

    def line_of(self, node: cst.CSTNode) -> int:
        return int(self._positions[node].start.line)

    def index_at(self, function: cst.FunctionDef, line: int) -> int:
        """Which statement of the function's body holds this line."""
        return sum(self._positions[node].end.line < line for node in function.body.body)

    def statement(self, line: int | None) -> cst.SimpleStatementLine | None:
        for node, place in self._positions.items():
            is_here = line is not None and place.start.line <= line <= place.end.line
            if is_here and isinstance(node, cst.SimpleStatementLine):
                return node
        return None

    def owner(self, function: cst.FunctionDef) -> cst.ClassDef | None:
        outer = self._parents.get(self._parents[function])
        return outer if isinstance(outer, cst.ClassDef) else None

    def top_level(self, node: cst.CSTNode) -> Any:
        while not isinstance(self._parents[node], cst.Module):
            node = self._parents[node]
        return node

    def code(self, node: cst.CSTNode) -> str:
        return self.module.code_for_node(node)

    def literal(self, value: object) -> str:
        text = repr(value) if self.module.encoding.startswith("utf") else ascii(value)
        if isinstance(value, str) and not set(value) & {"'", '"'}:
            return self._quote + text[1:-1] + self._quote
        return text

    def new_name(self, wish: str) -> str:
        name, number = wish, 1
        while name in self.names:
            number += 1
            name = f"{wish}_{number}"
        self.names.add(name)
        return name

    def share_imports(self, other: "Source", names: set[str]) -> None:
        """Import those of the names that the other file imports, in the same way."""
        for name, statement in imported_names(other.module).items():
            if name in names and name not in self.names:
                self._imports.add(statement)

    def use(self, module: str, within: cst.FunctionDef | None = None) -> str:
        """Import a module, unless the file does, and return what to call it."""
        if not all(part.isidentifier() for part in module.split(".")):
            raise DoesNotApply
        package, _, last = module.rpartition(".")
        known = imported_names(self.module) | (imported_names(within.body) if within else {})
        present = set(known.values())
        for name, statement in known.items():
            if statement == f"import {module} as {name}" or (
                name == module and statement.startswith(f"import {module}.")
            ):
                return name
        short = f"from {package} import {last}"
        if package and (last not in self.names or short in present | self._imports):
            statement, name = short, last
        else:
            statement, name = f"import {module}", module
        self._imports |= {statement} - present
        self.names.add(name)
        return name

    def replace(self, old: cst.CSTNode, *new: cst.CSTNode) -> None:
        self._replacements[old] = new

    def remove(self, statement: cst.SimpleStatementLine) -> None:
        if any(line.comment for line in statement.leading_lines):
            raise DoesNotApply  # The comment would be lost.
        self.replace(statement)

    def insert_before(self, anchor: Any, new: Any) -> None:
        """`anchor` is a top-level statement. Comments above it stay with it."""
        gap = blank_lines(0 if anchor is self.module.body[0] and not self._imports else 2)
        self._before.setdefault(anchor, []).append(new.with_changes(leading_lines=gap))

    def render(self) -> bytes:
        module = self.module.visit(_Replace(self._replacements, self._before))
        for statement in sorted(self._imports):
            module = add_import(module, statement)
        return drop_unused(module, self.module).bytes


@functools.lru_cache(maxsize=8)
def _read(content: bytes) -> tuple[cst.Module, Mapping[Any, Any], Mapping[Any, Any]]:
    wrapper = MetadataWrapper(cst.parse_module(content), unsafe_skip_copy=True)
    return wrapper.module, wrapper.resolve(PositionProvider), wrapper.resolve(ParentNodeProvider)


def statements(lines: Sequence[Any]) -> list[Any]:
    return [cst.parse_statement(line) if isinstance(line, str) else line for line in lines]


def checks_in(node: cst.CSTNode) -> Sequence[cst.CSTNode]:
    name = m.Name(m.MatchIfTrue(lambda text: bool(CHECK.fullmatch(text))))
    return m.findall(node, m.Assert() | m.Call(name | m.Attribute(attr=name)))


def rename(node: Any, names: Mapping[str, str]) -> Any:
    """Variables only, not attributes or keywords of the same name."""

    class Renamer(cst.CSTTransformer):
        def on_leave(self, original_node: Any, updated_node: Any) -> Any:
            if isinstance(updated_node, cst.Name):
                return updated_node.with_changes(
                    value=names.get(updated_node.value, updated_node.value)
                )
            kept = {"Attribute": "attr", "Arg": "keyword"}.get(type(updated_node).__name__)
            return updated_node.with_changes(**{kept: getattr(original_node, kept)} if kept else {})

    return node.visit(Renamer())


def body_of(function: cst.FunctionDef | cst.For | cst.With) -> list[Any]:
    if isinstance(function.body, cst.SimpleStatementSuite):
        return [cst.SimpleStatementLine(function.body.body)]
    return list(function.body.body)


def with_body(function: cst.FunctionDef, body: Sequence[Any]) -> cst.FunctionDef:
    block = function.body if isinstance(function.body, cst.IndentedBlock) else cst.IndentedBlock([])
    return function.with_changes(body=block.with_changes(body=body))


def start_of(function: cst.FunctionDef) -> int:
    """After the docstring, and the leading imports and `global` lines."""
    opening = takewhile(
        lambda line: m.matches(line, DOCSTRING | IMPORT | _GLOBAL), body_of(function)
    )
    return len(list(opening))


def prepend(
    function: cst.FunctionDef, lines: Sequence[Any], apart: bool = False
) -> cst.FunctionDef:
    body, start = body_of(function), start_of(function)
    if apart and start < len(body) and not body[start].leading_lines:
        body[start] = body[start].with_changes(leading_lines=blank_lines(1))
    return with_body(function, [*body[:start], *statements(lines), *body[start:]])


class _Replace(cst.CSTTransformer):
    def __init__(
        self,
        replacements: dict[cst.CSTNode, Sequence[cst.CSTNode]],
        before: dict[cst.CSTNode, list[Any]],
    ) -> None:
        self._replacements, self._before = replacements, before

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        nodes: list[Any] = list(self._replacements.get(original_node, [updated_node]))
        if original_node in self._before:
            comments = [line for line in nodes[0].leading_lines if line.comment]
            nodes[0] = nodes[0].with_changes(leading_lines=[*blank_lines(2), *comments])
            nodes = [*self._before[original_node], *nodes]
        return nodes[0] if len(nodes) == 1 else cst.FlattenSentinel(nodes)
