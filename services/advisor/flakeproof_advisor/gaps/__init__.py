"""Ranks the code that no test runs."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from posixpath import normpath

from flakeproof_advisor.gaps.coverage import Covered
from flakeproof_advisor.gaps.functions import Function, Outline, outline_of
from flakeproof_shared.messages.advice import Gap

_TEST_CODE = re.compile(
    r"(^|/)(tests?/|__tests__/|e2e/|(test_[^/]*|[^/]*_test|conftest|tests)\.(py|go)$)"
    r"|\.(test|spec|d|config)\.[cm]?[jt]sx?$"
)
_PRIVATE = re.compile(r"(^|\.)(_(?!_\w+__$)|#)[^.]*$")
_NAMESAKE = "the reports do not tell its file from another of the same name"
_DEEPEST_PATH = 50


def find_gaps(
    coverage: Iterable[Covered],
    changed: Mapping[str, set[int]],
    paths: Collection[str],
    source_of: Callable[[str], bytes | None],
) -> list[Gap]:
    """Riskiest first. `paths` are the project's files, which reports spell in many ways."""
    known = {*paths, *changed}
    by_ending: dict[str, list[str]] = {}
    for path in known:
        for ending in _endings(path):
            by_ending.setdefault(ending, []).append(path)
    files: dict[str, Covered] = {}
    unplaced = set()
    for covered in coverage:
        spelt = normpath(covered.path.replace("\\", "/"))
        fitting = _paths_of(spelt, covered.roots, known, by_ending)
        path = fitting[0] if len(fitting) == 1 else spelt
        unplaced.update(fitting)
        files.setdefault(path, Covered(path)).absorb(covered)
    gaps = [
        gap
        for path, file in files.items()
        if (file.missed or file.half_run) and not _TEST_CODE.search(path)
        for gap in _gaps_in(file, outline_of(path, source_of(path)), changed.get(path, set()))
    ]
    # Most tools leave out a file that no test loaded, which is the widest gap of all.
    measured = {PurePosixPath(path).suffix for path in files}
    for path in changed.keys() - files.keys():
        if PurePosixPath(path).suffix in measured and changed[path] and not _TEST_CODE.search(path):
            why = _NAMESAKE if path in unplaced else "its file is in no report"
            gaps += _gaps_in_unmeasured(path, outline_of(path, source_of(path)), changed[path], why)
    return sorted(gaps, key=lambda gap: (-gap.risk, gap.file, gap.line))


def _endings(path: str) -> list[str]:
    """`b/c` and `c` for `a/b/c`."""
    parts = path.rsplit("/", _DEEPEST_PATH)
    return ["/".join(parts[start:]) for start in range(1, len(parts))]


def _paths_of(
    spelt: str, roots: list[str], known: set[str], by_ending: Mapping[str, list[str]]
) -> list[str]:
    """Those that share the longest ending with it. Either may lack leading folders."""
    wholes = [normpath(f"/{root}/{spelt}".replace("\\", "/")) for root in roots or [""]]
    within = known.intersection(ending for whole in wholes for ending in _endings(whole))
    longest = max(map(len, within), default=0)
    if longest < len(spelt) and spelt in by_ending:
        return by_ending[spelt]
    return [path for path in within if len(path) == longest]


def _gaps_in(file: Covered, outline: Outline, changed: set[int]) -> Iterator[Gap]:
    starts = [function.first for function in outline.functions]
    unlisted = changed - file.run - file.missed
    changed = changed | {outline.begins.get(line, line) for line in unlisted}
    groups: list[tuple[Function, list[int]]] = []
    is_open = False
    for line in sorted(file.run | file.missed):
        if line not in file.missed and line not in file.half_run:
            is_open = False
            continue
        inside = outline.functions[bisect_right(starts, line) - 1] if starts else None
        if inside and inside.first <= line <= inside.last:
            if not groups or groups[-1][0] != inside:
                groups.append((inside, []))
        elif is_open and not groups[-1][0].name:
            groups[-1] = groups[-1][0]._replace(last=line), groups[-1][1]
        else:
            groups.append((Function("", line, line), []))
        groups[-1][1].append(line)
        is_open = True
    for function, lines in groups:
        is_called = any(n in file.run for n in range(function.body, function.last + 1))
        said = [] if is_called or not function.name else ["no test calls it"]
        yield _gap(file, function, lines, outline, changed, said)


def _gaps_in_unmeasured(path: str, outline: Outline, changed: set[int], why: str) -> Iterator[Gap]:
    whole = Function("", min(changed), max(changed))
    for function in outline.functions or [whole]:
        span = range(function.first, function.last + 1)
        lines = list(span) if function.name else sorted(changed)
        if changed.intersection(lines):
            file = Covered(path, missed=set(lines))
            yield _gap(file, function, lines, outline, changed, [why])


def _gap(
    file: Covered,
    function: Function,
    lines: list[int],
    outline: Outline,
    changed: set[int],
    reasons: list[str],
) -> Gap:
    missed = [line for line in lines if line in file.missed]
    half_run = [line for line in lines if line not in file.missed]
    touched = [line for line in lines if line in changed]
    is_changed = bool(touched) or any(function.first <= n <= function.last for n in changed)
    decisions, errors = (
        len(each.intersection(missed)) for each in (outline.decisions, outline.errors)
    )
    weight = len(missed) + len(half_run) / 2 + 2 * decisions + errors + 3 * len(touched)
    weight *= (1.5 if reasons else 1) * (0.7 if _PRIVATE.search(function.name) else 1)
    # Three bands: changed lines, the rest of a changed function, and old code.
    risk = (bool(touched) + is_changed + 1 - math.exp(-math.sqrt(weight) / 5)) / 3
    counts = {
        "changed line(s) untested": len(touched),
        "line(s) never run": len(missed),
        "decision(s) never made": decisions,
        "line(s) with a branch never taken": len(half_run),
        "error path(s) never taken": errors,
    }
    return Gap(
        file=file.path,
        function=function.name,
        line=lines[0],
        lines=missed,
        half_run_lines=half_run,
        changed_lines=touched,
        risk=round(risk, 3),
        reasons=[
            *(["the diff changes it"] if is_changed and not touched else []),
            *reasons,
            *(f"{count} {what}" for what, count in counts.items() if count),
        ],
    )
