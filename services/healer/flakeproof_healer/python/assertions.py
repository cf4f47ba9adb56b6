"""Lists the checks that a Python file makes, and what stands between them and a failure."""

import ast
import doctest
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

CHECK = re.compile(r"_*assert\w*|fail(If|Unless)?\w*|raises|warns|deprecated_call|eq_|ok_")
EQUALITIES = (
    "assertEqual",
    "assertEquals",
    "assertListEqual",
    "assertTupleEqual",
    "assertSequenceEqual",
)
PAIRING = ("enumerate", "zip")
_SORTING = ("sorted", "Counter")
_INPUTS = ("parametrize", "given", "example")
_ORDER = (
    r"sort|alphabetic|ascending|descending|(^|_)order(ed|ing|$|_by)",
    r"(?=.*(^|_)order(_|$)).*(preserv|keep|kept|stable|maintain|retain|insertion|determinis)",
)
_AS_WRITTEN = "\0"
Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Check:
    text: str
    blind: str
    """The same for two checks that differ only in whether order counts."""
    lines: range
    guards: frozenset[str] = frozenset()
    """The conditions, loops and handlers around it."""
    scope: Function | None = None
    node: ast.AST | None = None
    """None if it is no statement that a test runs."""

    @property
    def code(self) -> str:
        """Without its literal text."""
        return re.sub(r"'[^']*'", "''", self.text) if self.lines else ""

    @property
    def blind_guards(self) -> set[str]:
        return {guard.partition(_AS_WRITTEN)[0] for guard in self.guards}


def speaks_of_order(name: str) -> bool:
    """Then order is what the test is about, and must not be ignored. A shop's order is not."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return any(re.search(pattern, part) for pattern in _ORDER for part in words.split("::"))


def shape(code: str) -> str:
    """The same for code that differs only in its numbers."""
    return re.sub(r"\b\d[\d._e]*( [-+*/]+ \d[\d._e]*)*", "0", code)


def functions(tree: ast.AST) -> dict[str, Function]:
    return {node.name: node for node in ast.walk(tree) if isinstance(node, Function)}


def parse(content: bytes | str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(content)


def called(node: ast.AST) -> str:
    """The last name of what a call calls, or nothing."""
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def is_check(node: ast.AST) -> bool:
    if isinstance(node, ast.If):
        return any(isinstance(statement, ast.Raise) for statement in node.body)
    return isinstance(node, ast.Assert) or bool(CHECK.fullmatch(called(node)))


def checks(
    tree: ast.AST, guards: frozenset[str] = frozenset(), scope: Function | None = None
) -> Iterator[Check]:
    if isinstance(tree, Function):
        scope = tree
    if is_check(tree) or called(tree) in _INPUTS:
        # An assertion's message, and what an `if` goes on to raise, decide nothing.
        core = tree.test if isinstance(tree, ast.Assert | ast.If) else tree
        assert isinstance(core, ast.expr)
        verb = {ast.Assert: "assert ", ast.If: "raise if "}.get(type(tree), "")
        lines = range(getattr(tree, "lineno", 0), (core.end_lineno or 0) + 1)
        text = verb + ast.unparse(core)
        node = tree if is_check(tree) else None
        yield Check(text, _blind_equality(core) or text, lines, guards, scope, node)
        if not isinstance(tree, ast.If):
            return
    for field, value in ast.iter_fields(tree):
        guard = guard_of(tree, field)
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield from checks(child, guards | {guard} if guard else guards, scope)


def examples(tree: ast.AST) -> Iterator[Check]:
    """Those of doctests. `>>> a == b` with `True` is `>>> a` with `b`, order aside."""
    for node in ast.walk(tree):
        if isinstance(node, Function | ast.ClassDef | ast.Module) and (
            text := ast.get_docstring(node)
        ):
            scope = node if isinstance(node, Function) else None
            yield from examples_in(text, scope)


def examples_in(text: str, scope: Function | None = None) -> Iterator[Check]:
    with suppress(ValueError):
        for example in doctest.DocTestParser().get_examples(text):
            source, want = example.source.strip(), example.want.strip()
            key = source if want == "True" else f"{source} == {' '.join(want.split())}"
            if want:
                yield Check(f">>> {source} {want}", key, range(0), scope=scope)


def guard_of(node: ast.AST, field: str) -> str | None:
    if isinstance(node, ast.If | ast.While | ast.IfExp) and field != "test":
        return f"{'not ' * (field == 'orelse')}{ast.unparse(node.test)}"
    if isinstance(node, ast.For | ast.AsyncFor) and field != "iter":
        return f"for each of {blind(node.iter)}{_AS_WRITTEN}{ast.unparse(node.iter)}"
    if isinstance(node, ast.Try | ast.TryStar) and node.handlers and field != "finalbody":
        caught = (ast.unparse(h.type) if h.type else "anything" for h in node.handlers)
        return f"{field} of a try for {', '.join(caught)}"
    if isinstance(node, ast.With) and field == "body":
        managers = [item.context_expr for item in node.items]
        return ", ".join(ast.unparse(m) for m in managers if is_check(m) or called(m) == "suppress")
    if isinstance(node, ast.BoolOp | ast.Lambda):
        return type(node).__name__
    return None


def sides(node: ast.AST) -> list[ast.expr]:
    """Of a check for equality."""
    if isinstance(node, ast.Compare) and [type(op) for op in node.ops] == [ast.Eq]:
        return [node.left, *node.comparators]
    if isinstance(node, ast.Call) and called(node) in (*EQUALITIES, "assertCountEqual"):
        return node.args[:2]
    return []


def _blind_equality(node: ast.AST) -> str:
    return " == ".join(map(blind, sides(node)))


def blind(node: ast.expr) -> str:
    """The same for two expressions that differ only in order."""
    while isinstance(node, ast.Call) and called(node) in (*_SORTING, "list") and node.args:
        is_sorted, node = called(node) in _SORTING, node.args[0]
        if is_sorted and isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            node = node.func.value if node.func.attr in ("split", "splitlines") else node
    if isinstance(node, ast.Call) and called(node) in PAIRING and not node.keywords:
        return f"{called(node)}({', '.join(map(blind, node.args))})"
    if isinstance(node, ast.List | ast.Tuple):
        return f"[{', '.join(sorted(map(ast.unparse, node.elts)))}]"
    return ast.unparse(node)
