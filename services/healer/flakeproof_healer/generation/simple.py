"""Whether a function is safe to call with made-up arguments: it computes, and does no more."""

import __future__

import ast
import builtins
import dis
from collections.abc import Iterator
from types import CodeType

from flakeproof_healer.generation.target import Target, Unfit

_MODULES = {
    *("math", "re", "string", "textwrap", "itertools", "functools", "collections", "decimal"),
    *("fractions", "statistics", "bisect", "heapq", "unicodedata", "json", "base64", "typing"),
}
_BUILTINS = {
    *("abs", "all", "any", "bin", "bool", "bytes", "chr", "dict", "divmod", "enumerate", "filter"),
    *("float", "format", "frozenset", "hex", "int", "isinstance", "iter", "len", "list", "map"),
    *("max", "min", "next", "oct", "ord", "pow", "range", "repr", "reversed", "round", "set"),
    *("sorted", "str", "sum", "tuple", "type", "zip"),
    *(name for name in vars(builtins) if name.endswith(("Error", "Exception", "StopIteration"))),
}
_FILLING = {"append", "add", "extend", "insert", "update", "setdefault"}
_MAIN = "__name__ == '__main__'"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_NOT_SIMPLE = (ast.Global, ast.Yield, ast.YieldFrom, ast.Await, ast.Import, ast.ImportFrom)


def require_simple(target: Target) -> None:
    node = target.node
    if node not in target.tree.body or isinstance(node, ast.AsyncFunctionDef):
        raise Unfit("a template takes only plain functions at the top of a module")
    defined: dict[str, list[ast.stmt]] = {}
    waiting, changed = [node.name], set[str]()
    # If even its `def` is untested, no test imports the module. It may be a script.
    is_imported = node.lineno not in target.gap.lines
    for statement in target.tree.body:
        is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
        if is_call or isinstance(statement, ast.For | ast.While | ast.With):
            raise Unfit("importing its module runs code")
        if not is_imported and _calls_on_import(statement):
            waiting += sorted(_needs("its module", statement))
        if statement is not node:
            changed.update(_names_changed(statement))
        for name in _names_bound(statement):
            defined.setdefault(name, []).append(statement)
    seen = set(waiting)
    while waiting:
        name = waiting.pop()
        if name in changed or (name not in defined and name not in _BUILTINS):
            raise Unfit(f"it uses `{name}`, so it may do more than compute")
        for definition in defined.get(name, []):
            needed = _needs(name, definition) - seen
            seen |= needed
            waiting += sorted(needed)


def _calls_on_import(statement: ast.stmt) -> bool:
    is_main = isinstance(statement, ast.If) and ast.unparse(statement.test) == _MAIN
    if is_main or isinstance(statement, _DEFINITIONS):
        return False
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    return any(not ast.unparse(call.func).endswith("getLogger") for call in calls)


def _names_changed(statement: ast.stmt) -> Iterator[str]:
    """Such as a registry or a client: its definition does not show what it will hold."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Global):
            yield from node.names
        elif isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.value, ast.Name):
            is_filled = isinstance(node, ast.Attribute) and node.attr in _FILLING
            if is_filled or isinstance(node.ctx, ast.Store):
                yield node.value.id


def _names_bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    inside = list(ast.walk(statement))
    imported = {n.asname or n.name.partition(".")[0] for n in inside if isinstance(n, ast.alias)}
    stored = {n.id for n in inside if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return imported | stored | {n.name for n in inside if isinstance(n, _DEFINITIONS)}


def _needs(name: str, definition: ast.stmt) -> set[str]:
    """The module's names and the built-ins that a definition uses."""
    if isinstance(definition, ast.Import | ast.ImportFrom):
        if isinstance(definition, ast.ImportFrom):
            modules = ["." * definition.level + (definition.module or "")]
        else:
            modules = [a.name for a in definition.names if (a.asname or a.name).startswith(name)]
        if not _MODULES.issuperset(modules):
            raise Unfit(f"it uses `{name}`, so it may do more than compute")
        return set()
    nodes = _running(definition)
    for node in nodes:
        is_dunder = isinstance(node, ast.Attribute) and node.attr.startswith("__")
        if is_dunder or isinstance(node, _NOT_SIMPLE):
            raise Unfit(f"`{name}` may do more than compute")
    # The compiler knows in which scope each name is local.
    module, lazily = ast.Module([definition], []), __future__.annotations.compiler_flag
    try:
        code = compile(module, "", "exec", lazily)
    except (SyntaxError, RecursionError):
        raise Unfit("its file cannot be compiled") from None
    return {node.id for node in nodes if isinstance(node, ast.Name)}.intersection(_globals(code))


def _globals(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _globals(instruction.argval)


def _running(definition: ast.AST) -> list[ast.AST]:
    """Its nodes, without those of annotations."""
    nodes = list(ast.walk(definition))
    annotations = (getattr(n, key, None) for n in nodes for key in ("annotation", "returns"))
    idle = {inner for annotation in filter(None, annotations) for inner in ast.walk(annotation)}
    return [node for node in nodes if node not in idle]
