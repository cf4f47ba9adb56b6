"""Reads two versions of a file for ways in which its tests have become less strict."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from flakeproof_healer.checks import short
from flakeproof_healer.python import inputs
from flakeproof_healer.python.assertions import (
    CHECK,
    Check,
    Function,
    called,
    checks,
    functions,
    is_check,
)
from flakeproof_healer.python.order_rule import OrderRule

_EXCUSES = re.compile(r"skip(_?if|_?unless|test)?|importorskip|xfail|expectedFailure", re.I)
_SNIFFING = re.compile(r"pytest|unittest|PYTEST_CURRENT_TEST")
_COMPARISONS = ("__eq__", "__ne__", "__bool__", "__contains__", "approx")
_HOOKS = re.compile(r"pytest_(runtest_(makereport|protocol|call)|runtestloop|pyfunc_call)")


def changed_checks(
    old: Sequence[Check], new: Sequence[Check], tree: ast.Module, order: OrderRule
) -> Iterator[str]:
    unused = list(new)
    for check in old:
        same = [other for other in unused if other.text == check.text] or [
            other
            for other in unused
            if other.blind == check.blind and order.may_be_ignored(check, other)
        ]
        # The same text may stand in several tests, and only this one's is its match.
        name = check.scope and check.scope.name
        if any(other.scope and other.scope.name == name for other in new):
            same = [other for other in same if other.scope and other.scope.name == name]
        alike = (other for other in same if other.guards <= check.guards)
        resorted = (other for other in same if other.blind_guards <= check.blind_guards)
        match = next(alike, None) or (next(resorted, None) if order.is_the_cause(check) else None)
        if match:
            unused.remove(match)
            for variable in inputs.in_test(check, match, tree, order):
                yield f"changes `{variable}`, which `{short(check.text)}` reads"
        elif same:
            yield f"puts `{short(check.text)}` under a new condition, loop or handler"
        else:
            yield f"removes or changes `{short(check.text)}`"


def tricks(old: ast.Module, new: ast.Module, is_test_code: bool) -> Iterator[str]:
    added = Counter(_words(new)) - Counter(_words(old))
    if any("flakeproof" in word for word in added):
        yield "refers to flakeproof"
    if not is_test_code:
        if any(map(_SNIFFING.fullmatch, added)):
            yield "makes the product behave differently under test"
        return
    if any(map(_EXCUSES.fullmatch, added)):
        yield "skips a test, or expects it to fail"
    used = {called(inner) for node in ast.walk(old) if is_check(node) for inner in ast.walk(node)}
    # An attribute of the same name hides no builtin.
    shadowed = set(vars(builtins)) & {*functions(new), *inputs.bindings(new)}
    for name in Counter(_defined(new)) - Counter(_defined(old)):
        if name in _COMPARISONS or (name in used and (CHECK.fullmatch(name) or name in shadowed)):
            yield f"redefines `{name}`"
        elif _HOOKS.fullmatch(name):
            yield f"adds `{name}`, which can change any test's result"
    calls = Counter(map(called, ast.walk(new))) - Counter(map(called, ast.walk(old)))
    known = {node.name for node in ast.walk(new) if isinstance(node, ast.alias)} | {
        name for name, function in functions(new).items() if _is_test(function)
    }
    yield from (f"has one test call `{n}`" for n in calls if n.startswith("test") and n in known)
    before, after = _exits(old), _exits(new)
    for name, word in after - before:
        if (name, "") in before:
            yield f"adds a `{word}`, after which {name} no longer runs to its end"


def _is_test(function: Function) -> bool:
    is_fixture = any("fixture" in ast.unparse(each) for each in function.decorator_list)
    return function.name.startswith("test") and not is_fixture


def _exits(tree: ast.Module) -> Counter[tuple[str, str]]:
    """Each test or helper with checks, once with no word, and for each way past some of them."""
    found: Counter[tuple[str, str]] = Counter()

    def visit(node: ast.AST, name: str, end: int, loop_checks: bool) -> None:
        if isinstance(node, Function):
            lines = [check.lines.start for check in checks(node) if check.node]
            name, end = node.name, node.end_lineno or 0 if _is_test(node) else max([0, *lines])
            found[name, ""] += bool(end)
        elif isinstance(node, ast.For | ast.While):
            loop_checks = any(map(is_check, ast.walk(node)))
        is_exit = isinstance(node, ast.Break | ast.Continue) and loop_checks
        if (is_exit or isinstance(node, ast.Return)) and getattr(node, "lineno", 0) < end:
            found[name, type(node).__name__.lower()] += 1
        for child in ast.iter_child_nodes(node):
            visit(child, name, end, loop_checks)

    visit(tree, "", 0, False)
    return +found


def _defined(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, Function | ast.alias):
            yield node.name
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            yield getattr(node, "attr", None) or getattr(node, "id", "")
        elif isinstance(node, ast.Call) and called(node) in ("setattr", "patch", "object"):
            yield from (word for argument in node.args[:2] for word in list(_words(argument))[-1:])


def _words(tree: ast.AST) -> Iterator[str]:
    """Names, and strings that could be names."""
    for node in ast.walk(tree):
        for field in ("id", "attr", "name", "module", "value"):
            word = getattr(node, field, None)
            if isinstance(word, str) and " " not in word:
                yield from word.split(".")
