"""Reads two versions of a file for changes that hide a cause and leave it in place."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from flakeproof_healer.python.assertions import called
from flakeproof_shared.vocabulary import Cause

_SEEDING = re.compile(r"(\w+_)?seed|Random|RandomState|default_rng|derandomize|random_state")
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
    added = Counter(_features(new)) - Counter(_features(old))
    kinds = {kind for kind, _ in added}
    if "seed" in kinds:
        yield "fixes a random seed"
    if "sleep" in kinds:
        yield "adds or changes a sleep"
    if "loop" in kinds and is_test_code and cause in ("random", "iteration_order", "unknown"):
        yield "retries"
    if cause in ("timing", "clock", "unknown"):
        gone = Counter(_features(old)) - Counter(_features(new))
        shapes = [{_shape(text) for kind, text in f if kind == "number"} for f in (added, gone)]
        if shapes[0] & shapes[1]:
            yield "changes a delay or a time limit"


def _features(node: ast.AST, in_loop: bool = False) -> Iterator[tuple[str, str]]:
    if isinstance(node, ast.Call):
        seeds = node.args and _SEEDING.fullmatch(called(node))
        if seeds or any(_SEEDING.fullmatch(keyword.arg or "") for keyword in node.keywords):
            yield "seed", ast.unparse(node)
        if called(node) == "sleep" and not in_loop:
            yield "sleep", ast.unparse(node)
    pauses = in_loop and any(called(inner) == "sleep" for inner in ast.walk(node))
    if isinstance(node, ast.Assign | ast.Expr | ast.arguments) and not pauses:
        yield "number", ast.unparse(node)
    is_polling = isinstance(node, ast.While) or (
        isinstance(node, ast.For)
        and any(isinstance(n, ast.Break | ast.Return) for n in ast.walk(node))
    )
    if is_polling:
        yield "loop", ""
    for child in ast.iter_child_nodes(node):
        yield from _features(child, in_loop or is_polling)


def _shape(text: str) -> str:
    return re.sub(r"\b\d[\d._e]*", "0", text)
