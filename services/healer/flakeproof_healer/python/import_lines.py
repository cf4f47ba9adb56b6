"""Reads, adds and drops a file's imports, in the usual order."""

import re
import sys
from typing import Any

import libcst as cst
import libcst.matchers as m

IMPORT = m.SimpleStatementLine([m.Import() | m.ImportFrom()])
DOCSTRING = m.SimpleStatementLine([m.Expr(m.SimpleString() | m.ConcatenatedString())])
_WIDTH = 79


def blank_lines(count: int) -> list[cst.EmptyLine]:
    return [cst.EmptyLine(indent=False)] * count


def imported_names(block: Any) -> dict[str, str]:
    """Each name that a module or a body imports, with a statement that imports just that."""
    found = {}
    for line in filter(_is_import, block.body):
        node = line.body[0]
        start = "import"
        if isinstance(node, cst.ImportFrom):
            module = cst.Module([]).code_for_node(node.module) if node.module else ""
            start = f"from {'.' * len(node.relative)}{module} import"
        for alias in [] if isinstance(node.names, cst.ImportStar) else node.names:
            name, other = alias.evaluated_name, alias.evaluated_alias
            found[other or name.split(".")[0]] = f"{start} {name}" + (
                f" as {other}" if other else ""
            )
    return found


def drop_unused(module: cst.Module, original: cst.Module) -> cst.Module:
    code = module.code
    for name in ("os", "sys"):
        if _mentions(code, name) == 1 < _mentions(original.code, name):
            module = _drop_import(module, name)
    return module


def _is_import(node: cst.CSTNode) -> bool:
    return m.matches(node, IMPORT)


def _mentions(code: str, name: str) -> int:
    return len(re.findall(rf"\b{name}\b", code))


def _drop_import(module: cst.Module, name: str) -> cst.Module:
    """For an import whose last use was rewritten. What stood above it stays."""
    body: list[Any] = list(module.body)
    for index, line in enumerate(body[:-1]):
        if _is_import(line) and module.code_for_node(line.body[0]) == f"import {name}":
            below = body[index + 1]
            above = list(line.leading_lines)
            if not (_is_import(below) and (above or index == 0)):
                above = [empty for empty in above if empty.comment] + list(below.leading_lines)
            else:
                above += [empty for empty in below.leading_lines if empty.comment]
            while index == 0 and above and not above[0].comment:
                above.pop(0)
            body[index : index + 2] = [below.with_changes(leading_lines=above)]
            break
    return module.with_changes(body=body)


def _rank(statement: str) -> tuple[int, bool, str]:
    """The usual order: the future, the standard library, test tools, the rest."""
    form, module = statement.split()[:2]
    top = re.split(r"[.,]", module)[0]
    groups = [top == "__future__", top in sys.stdlib_module_names, top in ("pytest", "mock"), True]
    return groups.index(True), form == "from", module


def _merged(line: Any, statement: str) -> Any:
    """The line with the statement's name in it, if they share their module and it stays short."""
    start, _, name = statement.partition(" import ")
    code = cst.Module([]).code_for_node(line.body[0])
    if found := re.fullmatch(rf"{re.escape(start)} import ([\w, ]+)", code):
        names = found[1].split(", ")
        names.insert(sum(other < name for other in names), name)
        if len(merged := f"{start} import {', '.join(names)}") <= _WIDTH:
            return line.with_changes(body=cst.parse_statement(merged).body)
    return None


def add_import(module: cst.Module, statement: str) -> cst.Module:
    body: list[Any] = list(module.body)
    definitions = (i for i, s in enumerate(body) if isinstance(s, cst.FunctionDef | cst.ClassDef))
    ranks = {
        index: _rank(module.code_for_node(body[index].body[0]))
        for index in range(next(definitions, len(body)))
        if _is_import(body[index])
    }
    rank = _rank(statement)
    # The project's own imports may rely on what comes before them, such as a change to sys.path.
    earlier = [index for index, other in ranks.items() if other <= rank or rank[0] == 3]
    has_docstring = bool(body) and m.matches(body[0], DOCSTRING)
    at = earlier[-1] + 1 if earlier else min(ranks, default=int(has_docstring))
    if earlier and (merged := _merged(body[at - 1], statement)):
        return module.with_changes(body=[*body[: at - 1], merged, *body[at:]])
    new = cst.parse_statement(statement)
    if earlier:
        new = new.with_changes(leading_lines=blank_lines(ranks[at - 1][0] != rank[0]))
    elif ranks:
        new = new.with_changes(leading_lines=body[at].leading_lines)
        body[at] = body[at].with_changes(leading_lines=blank_lines(ranks[at][0] != rank[0]))
    else:
        new = new.with_changes(leading_lines=blank_lines(has_docstring))
        if not body[at].leading_lines:
            body[at] = body[at].with_changes(leading_lines=blank_lines(2))
    return module.with_changes(body=[*body[:at], new, *body[at:]])
