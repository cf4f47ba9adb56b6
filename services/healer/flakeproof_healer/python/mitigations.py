"""Reads two versions of a file for changes that hide a cause and leave it in place."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from flakeproof_healer.python.assertions import called, shape
from flakeproof_shared.vocabulary import Cause

_SEEDING = re.compile(r"(\w+_)?seed|Random|RandomState|default_rng|derandomize|random_state")
_DRAWING = re.compile(r"(\w+\.)*random\.\w+|rand(int|range|om)|choices?|shuffle|uniform")
_CLOCK = re.compile(r"\b(time|monotonic|perf_counter|now|utcnow)(_ns)?\(")
_ANYWHERE = {
    r"PYTHONHASHSEED|randomly[-_]seed": "fixes a seed",
    r"\bflaky\s*(\(|$)|\breruns\b|@[\w.]*retry": "retries",
    r"mark\.(order|run|dependency|first|last|forked|xdist_group)\b|no:random|--forked"
    r"|collection_modifyitems|sortTestMethodsUsing": "fixes the order of tests, or isolates one",
}
_PINS: dict[Cause, tuple[str, str]] = {
    "random": (
        r"(patch|setattr|object)\(.*(rand|uuid|shuffle|choice)|random\.\w+ = ",
        "replaces a source of chance",
    ),
    "iteration_order": (
        r"(patch|setattr|object)\(.*(listdir|scandir|glob|walk)",
        "fixes the order of a listing",
    ),
    "clock": (r"""\bTZ['"=\s]""", "fixes the time zone"),
}


def in_text(old: str, new: str, cause: Cause) -> Iterator[str]:
    """For any kind of file. Comments do not count."""
    lines = [Counter(line.partition("#")[0].strip() for line in t.splitlines()) for t in (old, new)]
    added = "\n".join(lines[1] - lines[0])
    for pattern, what in [*_ANYWHERE.items(), *([_PINS[cause]] if cause in _PINS else [])]:
        if re.search(pattern, added, re.M):
            yield what


def in_code(old: ast.Module, new: ast.Module, cause: Cause, is_test_code: bool) -> Iterator[str]:
    before, after = Counter(_features(old)), Counter(_features(new))
    added, gone = after - before, before - after
    kinds = {kind for kind, _ in added}
    if "seed" in kinds:
        yield "fixes a random seed"
    if "sleep" in kinds:
        yield "adds or changes a sleep"
    if "loop" in kinds and is_test_code and cause in ("random", "iteration_order", "unknown"):
        yield "retries"
    if is_test_code and cause in ("random", "iteration_order") and "mock" in kinds:
        yield "puts a mock in place of what varies"
    if is_test_code and cause == "random" and ("draw", "") in gone:
        yield "replaces a source of chance"
    if cause in ("timing", "clock", "unknown"):
        shapes = [{shape(text) for kind, text in f if kind == "number"} for f in (added, gone)]
        if shapes[0] & shapes[1]:
            yield "changes a delay or a time limit"


def _features(
    node: ast.AST, in_loop: bool = False, repeated: str = ""
) -> Iterator[tuple[str, str]]:
    if isinstance(node, ast.Call):
        seeds = node.args and _SEEDING.fullmatch(called(node))
        if seeds or any(_SEEDING.fullmatch(keyword.arg or "") for keyword in node.keywords):
            yield "seed", ast.unparse(node)
        function = ast.unparse(node.func)
        if (called(node) == "sleep" and not in_loop) or function.endswith("Event().wait"):
            yield "sleep", repeated + ast.unparse(node)
        if _DRAWING.fullmatch(function):
            yield "draw", ""
        if re.search(r"\b(setattr|patch|patch\.object)$", function):
            yield "mock", ""
    pauses = in_loop and any(called(inner) == "sleep" for inner in ast.walk(node))
    if isinstance(node, ast.Assign | ast.Call | ast.arguments) and not pauses:
        yield "number", ast.unparse(node)
    conditions = list(_conditions(node))
    is_polling = not all(map(_CLOCK.search, conditions))
    if is_polling:
        yield "loop", ""
    elif conditions:
        yield "sleep", str(conditions)
    elif isinstance(node, ast.For):
        repeated += ast.unparse(node.iter)
    for child in ast.iter_child_nodes(node):
        yield from _features(child, in_loop or is_polling, repeated)


def _conditions(loop: ast.AST) -> Iterator[str]:
    """What can end a loop early."""
    tests = [loop.test] if isinstance(loop, ast.While) else []
    inside = list(ast.walk(loop)) if isinstance(loop, ast.While | ast.For) else []
    if any(isinstance(node, ast.Break | ast.Return) for node in inside):
        tests += [node.test for node in inside if isinstance(node, ast.If)]
        yield from ("no error" for node in inside if isinstance(node, ast.Try | ast.With))
    for test in tests:
        parts = test.values if isinstance(test, ast.BoolOp) else [test]
        yield from (ast.unparse(part) for part in parts if not isinstance(part, ast.Constant))
