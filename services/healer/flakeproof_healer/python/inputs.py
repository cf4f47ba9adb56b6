"""An assertion that keeps its words is still weaker if what it reads has changed."""

import ast
import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from flakeproof_healer.python.assertions import (
    Check,
    Function,
    blind,
    called,
    functions,
    is_check,
    shape,
    sides,
)
from flakeproof_healer.python.order_rule import OrderRule
from flakeproof_shared.vocabulary import BY_STATE

_COPIES = ("copy", "deepcopy", "list", "tuple", "dict")
_MUTATORS = re.compile(
    r"add|append|clear|discard|extend|insert|pop\w*|remove|reverse|setdefault|sort|update"
)
_TOLERANCE = re.compile(
    r"(^|_)([ar]?tol|tolerance|eps|epsilon|delta|margin|threshold|precision|places)(_|$)", re.I
)

_dump = functools.lru_cache(maxsize=4)(ast.dump)  # A function's checks come in a row.


def in_test(old: Check, new: Check, tree: ast.Module, order: OrderRule) -> Iterator[str]:
    """The variables of the check that the test now overwrites, doctors or retunes."""
    if not (old.scope and new.scope and old.node) or _dump(old.scope) == _dump(new.scope):
        return
    before, after = bindings(old.scope), bindings(new.scope)
    compared = _compared(old)
    newly_used = _names(new.scope) - _names(old.scope)
    # What the patch may route a value through.
    detours = {name: values for name, values in after.items() if name not in before} | {
        name: [n.value for n in ast.walk(f) if isinstance(n, ast.Return) and n.value]
        for name, f in functions(tree).items()
        if name in newly_used
    }
    for name in sorted(_sources(old.node, before) & set(after)):
        may_sort = order.may_be_ignored(old, new) if name in compared else order.is_the_cause(old)
        spell = blind if may_sort else ast.unparse
        was = before.get(name, [])
        known = set(map(spell, was))
        now = [value for value in after[name] if value.lineno <= new.lines.start]
        edits = [_last_edits(name, check, may_sort) for check in (old, new)]
        if was and edits[1] > edits[0]:
            yield name
        if not now:
            continue
        last = _uncopied(now[-1])
        if known & {spell(last), spell(now[-1])} or (was and spell(last) == name):
            continue
        overwrites = any(spell(value) in known for value in now)
        retunes = any(_is_expectation(value, name in compared) for value in was or [last])
        if retunes and order.cause in BY_STATE and _is_a_name(name, was, last, old.scope):
            continue
        is_resized = _is_constant(last) and shape(spell(last)) in map(shape, known)
        results = {ast.unparse(v) for v in was if not isinstance(v, ast.Name | ast.Constant)}
        is_bound = (retunes or is_resized) and name in _names(old.node)
        if overwrites or is_bound or _is_doctored(last, results, detours, may_sort):
            yield name


def constants(old: ast.Module, new: ast.Module, checks: Sequence[Check]) -> Iterator[str]:
    """Numbers and expected values that a check reads from its module or class."""
    read = {word for check in checks for word in re.findall(r"\w+", check.code)}
    compared = {side for check in checks for side in _compared(check)}
    before, after = bindings(old), bindings(new)
    for name in sorted(read & set(before) & set(after)):
        was, now = ([ast.unparse(v) for v in values[name]] for values in (before, after))
        if was != now and any(_is_expectation(v, name in compared) for v in before[name]):
            yield f"changes `{name}`, which an assertion reads"


def tolerances(old: ast.Module, new: ast.Module, checks: Sequence[Check]) -> Iterator[str]:
    """Numbers that reach a check through a helper's parameters, or go by a tolerance's name."""
    helpers = {check.scope.name for check in checks if check.node and check.scope}
    before, after = (Counter(_numbers(tree, helpers)) for tree in (old, new))
    for name in sorted({name for name, _ in after - before} & {name for name, _ in before - after}):
        yield f"changes a number for `{name}`, on which an assertion depends"


def _numbers(tree: ast.Module, helpers: set[str]) -> Iterator[tuple[str, str]]:
    for node in ast.walk(tree):
        named: list[tuple[str, ast.AST]] = []
        if called(node) in helpers:
            named = [(called(node), node)]
        elif isinstance(node, Function) and node.name in helpers:
            named = [(node.name, node.args)]
        elif isinstance(node, Function):
            named = [(node.name, node)]
        elif isinstance(node, ast.keyword):
            named = [(node.arg or "", node)]
        elif isinstance(node, ast.Assign):
            named = [(ast.unparse(target).rpartition(".")[2], node) for target in node.targets]
        for name, holder in named:
            is_tolerance = _TOLERANCE.search(name) and not name.startswith("test")
            if name in helpers or is_tolerance:
                values = (n.value for n in ast.walk(holder) if isinstance(n, ast.Constant))
                yield name, repr([value for value in values if type(value) in (int, float)])


def _sources(node: ast.AST, assigned: dict[str, list[ast.expr]]) -> set[str]:
    """The names that it reads, and those that they are plainly computed from."""
    found = list(_names(node))
    for name in found:
        for value in assigned.get(name, []):
            if not isinstance(value, ast.Call) or called(value) in ("len", "sum", *_COPIES):
                found += _names(value) - set(found)
    return set(found)


def _is_doctored(
    value: ast.expr, results: set[str], detours: dict[str, list[ast.expr]], may_sort: bool
) -> bool:
    """It is computed from one of the old results, and is more than a copy of it."""
    pending = [(value, True)]
    seen: set[str] = set()
    for node, is_whole in pending:
        if ast.unparse(node) in results:
            if not is_whole:
                return True
        elif (inner := _uncopied(node, may_sort)) is not node:
            pending.append((inner, is_whole))
        elif (name := getattr(getattr(node, "func", node), "id", "")) in detours.keys() - seen:
            seen.add(name)
            pending += [(each, is_whole) for each in detours[name]]
            pending += [(argument, False) for argument in getattr(node, "args", [])]
        else:
            pending += [(n, False) for n in ast.iter_child_nodes(node)]  # type: ignore[misc]
    return False


def _last_edits(name: str, check: Check, may_sort: bool) -> int:
    """How many statements in a row change what the check sees of the variable, just before it."""
    uses = [
        node
        for node in ast.walk(check.scope or ast.Pass())
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Delete | ast.Expr)
        and node.lineno < check.lines.start
        and name in _names(node)
        and not any(map(is_check, ast.walk(node)))
    ]

    def is_edit(statement: ast.AST) -> bool:
        parts = (re.escape(_edited(node, may_sort)) for node in ast.walk(statement))
        own = (part for part in parts if re.match(rf"{name}\b", part))
        return any(re.search(rf"\b{part}(?![\w.])", check.code) for part in own)

    return len(list(takewhile(is_edit, sorted(uses, key=lambda node: -node.lineno))))


def _edited(node: ast.AST, may_sort: bool) -> str:
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return ast.unparse(node if isinstance(node, ast.Attribute) else node.value)
    if isinstance(node, ast.Call) and _MUTATORS.fullmatch(called(node)):
        is_free = may_sort and called(node) == "sort"
        return "" if is_free else ast.unparse(node.func).rpartition(".")[0]
    return ""


def _is_a_name(name: str, was: list[ast.expr], now: ast.expr, test: Function) -> bool:
    """Text that the test hands to the product, where it may collide with another test's."""
    calls = (node for node in ast.walk(test) if isinstance(node, ast.Call) and not is_check(node))
    is_text = all(
        isinstance(value, ast.JoinedStr) or isinstance(getattr(value, "value", None), str)
        for value in [*was, now]
    )
    return bool(was) and is_text and any(name in _names(call) for call in calls)


def _uncopied(value: ast.expr, or_sorted: bool = False) -> ast.expr:
    wrappers = (*_COPIES, "sorted") if or_sorted else _COPIES
    if isinstance(value, ast.Call) and called(value) in wrappers:
        if len(value.args) == 1 and (called(value) == "sorted" or not value.keywords):
            return value.args[0]
        if called(value) == "copy" and isinstance(value.func, ast.Attribute):
            return value.func.value
    return value


def _names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _compared(check: Check) -> set[str]:
    nodes = ast.walk(check.node or ast.Pass())
    return {ast.unparse(side) for node in nodes for side in sides(node)}


def _is_constant(value: ast.expr) -> bool:
    """Such as `2 * 60` or `timedelta(seconds=1)`."""
    calls = set(map(called, ast.walk(value))) - {""}
    return calls <= {"timedelta", "Decimal", "Fraction", "approx", "float"}


def _is_expectation(value: ast.expr, is_compared: bool) -> bool:
    """A literal that is not empty. Text may be a mere path, unless it is compared."""
    try:
        literal = ast.literal_eval(value)
    except (ValueError, TypeError):
        return False
    return is_compared if isinstance(literal, str) or not literal else True


def bindings(scope: ast.AST) -> dict[str, list[ast.expr]]:
    """The values assigned to each name, in order. Functions within are scopes of their own."""
    found: dict[str, list[ast.expr]] = {}
    pending = list(ast.iter_child_nodes(scope))[::-1]
    while pending:
        node = pending.pop()
        if (
            isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.NamedExpr)
            and node.value
        ):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for name in getattr(target, "elts", [target]):
                    if isinstance(name, ast.Name):
                        found.setdefault(name.id, []).append(node.value)
        if not isinstance(node, Function):
            pending += list(ast.iter_child_nodes(node))[::-1]
    return found
