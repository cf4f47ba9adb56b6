"""A test also checks that what it calls does not raise. Finds patches that get around that."""

import ast
import re
from collections.abc import Iterator

from flakeproof_healer.python.assertions import Function, called, guard_of, is_check
from flakeproof_healer.python.results import Result
from flakeproof_shared.vocabulary import BY_STATE, Cause

_HANDLER = re.compile(r"body of a try|(\w+\.)?suppress\(")
_ABOUT_FILES = re.compile(r"File(Exists|NotFound)Error\)?$")
_TIDYING = re.compile(r"tear_?down|set_?up", re.I)


def in_test(
    old: ast.Module, new: ast.Module, path: str, failure: Result, cause: Cause
) -> Iterator[str]:
    """The call through which the test failed is now caught, avoided or gone."""
    if failure.phase != "call" or path not in dict(failure.places):
        return
    calls = [list(_calls(tree)) for tree in (old, new)]
    for depth, (file, line) in enumerate(failure.places, 1):
        here = [each for each in calls[0] if file == path and each[1].lineno == line]
        for scope, call, guards in here[:1]:
            if _TIDYING.match(scope) or is_check(call):
                continue
            name, went_deeper = called(call), depth < len(failure.places)
            before, now = (
                [g - guards for s, c, g in each if (s, called(c)) == (scope, name)]
                for each in calls
            )
            caught = [sum(_catches(g, cause) for g in each) for each in (before, now)]
            if caught[1] > caught[0]:
                yield f"catches the error that `{name}` raises in {scope}"
            elif went_deeper and cause not in (*BY_STATE, "timing") and all(now):
                yield f"no longer always calls `{name}`, which failed in {scope}"


def in_product(old: ast.Module, new: ast.Module, path: str, failure: Result) -> Iterator[str]:
    """The product refused something, and the patch takes the refusal out."""
    for file, line in failure.places[-1:]:
        before, after = (
            [node for node in ast.walk(tree) if isinstance(node, ast.Raise | ast.Assert)]
            for tree in (old, new)
        )
        for node in before:
            is_it = file == path and node.lineno <= line <= (node.end_lineno or 0)
            if is_it and len(after) < len(before) and ast.dump(node) not in map(ast.dump, after):
                yield f"removes the product's own `{ast.unparse(node)[:80]}`"


def _catches(guards: frozenset[str], cause: Cause) -> bool:
    """Waiting for a server to come up is a loop around a handler."""
    is_waiting = cause == "timing" and any("of a try" not in guard for guard in guards)
    handlers = (guard for guard in guards if _HANDLER.match(guard))
    return not is_waiting and not all(map(_ABOUT_FILES.search, handlers))


def _calls(
    node: ast.AST, scope: str = "", guards: frozenset[str] = frozenset()
) -> Iterator[tuple[str, ast.Call, frozenset[str]]]:
    """Outermost first, with the function's name and what stands around the call."""
    if isinstance(node, ast.Call):
        yield scope, node, guards
    for field, value in ast.iter_fields(node):
        guard = guard_of(node, field)
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                name = node.name if isinstance(node, Function) else scope
                yield from _calls(child, name, guards | {guard} if guard else guards)
