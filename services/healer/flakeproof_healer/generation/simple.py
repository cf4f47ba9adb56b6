"""Whether a function is safe to call with made-up arguments: it computes, and does no more."""

import ast
import builtins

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
_HARMFUL = {"open", "eval", "exec", "getattr", "globals", "vars", "__import__"}
_NOT_SIMPLE = (ast.Global, ast.Yield, ast.YieldFrom, ast.Await, ast.Import, ast.ImportFrom)


def require_simple(target: Target) -> None:
    node = target.node
    if node not in target.tree.body or isinstance(node, ast.AsyncFunctionDef):
        raise Unfit("a template takes only plain functions at the top of a module")
    defined: dict[str, list[ast.AST]] = {}
    for statement in target.tree.body:
        is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
        if is_call or isinstance(statement, ast.For | ast.While | ast.With):
            raise Unfit("importing its module runs code")
        for name in _names_bound(statement):
            defined.setdefault(name, []).append(statement)
    waiting, seen = [node.name], {node.name}
    while waiting:
        name = waiting.pop()
        if name not in defined and name not in _BUILTINS:
            raise Unfit(f"it uses `{name}`, so it may do more than compute")
        for definition in defined.get(name, []):
            needed = _needs(name, definition) - seen
            seen |= needed
            waiting += sorted(needed)


def _names_bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    inside = list(ast.walk(statement))
    imported = {n.asname or n.name.partition(".")[0] for n in inside if isinstance(n, ast.alias)}
    return imported | _stored(inside)


def _stored(nodes: list[ast.AST]) -> set[str]:
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def _needs(name: str, definition: ast.AST) -> set[str]:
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
    own = _stored(nodes) | {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.name for node in nodes if isinstance(node, ast.ExceptHandler) and node.name}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    # A name that is its own in one scope may still be a built-in in another.
    return used - (own - _HARMFUL)


def _running(definition: ast.AST) -> list[ast.AST]:
    """Its nodes, without those of annotations."""
    nodes = list(ast.walk(definition))
    annotations = (getattr(n, key, None) for n in nodes for key in ("annotation", "returns"))
    idle = {inner for annotation in filter(None, annotations) for inner in ast.walk(annotation)}
    return [node for node in nodes if node not in idle]
