"""Reads two versions of a file for ways in which its tests have become less strict."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from flakeproof_healer.python.assertions import CHECK, Check, Function, called, is_check, sides
from flakeproof_healer.python.order_rule import OrderRule

_EXCUSES = re.compile(r"skip(_?if|_?unless|test)?|importorskip|xfail|expectedFailure", re.I)
_SNIFFING = re.compile(r"pytest|unittest|PYTEST_CURRENT_TEST")
_COMPARISONS = ("__eq__", "__ne__", "__bool__", "__contains__", "approx")


def changed_checks(old: Sequence[Check], new: Sequence[Check], order: OrderRule) -> Iterator[str]:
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
            yield from _changed_inputs(check, match, order.may_be_ignored(check, match))
        elif same:
            yield f"puts `{_short(check.text)}` under a new condition, loop or handler"
        else:
            yield f"removes or changes `{_short(check.text)}`"


def changed_constants(old: ast.Module, new: ast.Module, checks: Sequence[Check]) -> Iterator[str]:
    """Numbers and expected values that a check reads from its module or class."""
    read = {word for check in checks if check.node for word in _words(check.node)}
    compared = {ast.unparse(side) for check in checks for side in _compared(check)}
    before, after = _bindings(old), _bindings(new)
    for name in sorted(read & set(before)):
        literals = [v for v in before[name] if _is_expectation(v, name in compared)]
        if literals and name in after and _texts(before[name]) != _texts(after[name]):
            yield f"changes `{name}`, which an assertion reads"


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
    used = {called(node) for node in ast.walk(old) if is_check(node)}
    for name in Counter(_defined(new)) - Counter(_defined(old)):
        if name in _COMPARISONS or (CHECK.fullmatch(name) and name in used):
            yield f"redefines `{name}`"
    calls = Counter(map(called, ast.walk(new))) - Counter(map(called, ast.walk(old)))
    known = set(_defined(new))
    yield from (f"has one test call `{n}`" for n in calls if n.startswith("test") and n in known)


def _changed_inputs(old: Check, new: Check, order_is_free: bool) -> Iterator[str]:
    """A check is also weaker when the test overwrites the result, or widens a tolerance."""
    if not (old.scope and new.scope and old.node):
        return
    before, after = _bindings(old.scope), _bindings(new.scope)
    compared = set(map(ast.unparse, _compared(old)))
    for name in {node.id for node in ast.walk(old.node) if isinstance(node, ast.Name)} & set(after):
        was = _texts(before.get(name, []))
        now = [value for value in after[name] if value.lineno <= new.lines.start]
        extra = [value for value in now if ast.unparse(value) not in was]
        if order_is_free:
            extra = [value for value in extra if called(value) != "sorted"]
        if not extra:
            continue
        is_last = extra[-1] is now[-1]
        overwrites = is_last and any(ast.unparse(value) in was for value in now)
        retunes = is_last and any(
            _is_expectation(v, name in compared) for v in before.get(name, [])
        )
        shadows = not was and _is_expectation(extra[-1], name in compared) and is_last
        if overwrites or retunes or shadows:
            yield f"changes `{name}`, which `{_short(old.text)}` reads"


def _compared(check: Check) -> list[ast.expr]:
    return [side for node in ast.walk(check.node or ast.Pass()) for side in sides(node)]


def _is_expectation(value: ast.expr, is_compared: bool) -> bool:
    """A literal that is not empty. Text may be a mere path, unless it is compared."""
    try:
        literal = ast.literal_eval(value)
    except (ValueError, TypeError):
        return False
    return is_compared if isinstance(literal, str) or not literal else True


def _bindings(scope: ast.AST) -> dict[str, list[ast.expr]]:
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


def _texts(values: Sequence[ast.expr]) -> list[str]:
    return list(map(ast.unparse, values))


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 100 else f"{line[:97]}..."
