"""Has a test take back the set-up that it borrowed, so that the patch makes no new polluter."""

from collections.abc import Iterator
from contextlib import suppress

from libcst import SimpleStatementLine

from flakeproof_healer.python.changes import Change, Site
from flakeproof_healer.python.recipes import Bench, Patch
from flakeproof_healer.python.restoring import Target, add_cleanup, fixture, monkeypatch
from flakeproof_healer.python.source import UNSUITED, Source, body_of, start_of

_PROCESS_WIDE = ("env", "cwd", "setting", "logger")
_SCALARS = ("bool", "int", "float", "str")


def with_undoing(bench: Bench, patch: Patch, count: int) -> Iterator[Patch]:
    """`patch` has put `count` statements at the start of the test."""
    if bench.situation.earlier:
        return  # This test only lived on another's leftovers, and the next may live on its own.
    # Whether it is a unittest shows in which way works.
    for way in (monkeypatch.apply, add_cleanup.apply, fixture.apply):
        with suppress(*UNSUITED):
            source = Source(patch[bench.file])
            if made := list(_made(bench, source, count, way is add_cleanup.apply)):
                way(Target(source, made))
                yield {bench.file: source.render()}


def _made(
    bench: Bench, source: Source, count: int, is_unittest: bool
) -> Iterator[tuple[Change, Site]]:
    """What they assign outright, the product's plain settings, and what is the whole process's."""
    test = source.test(bench.test)
    start = start_of(bench.open(bench.file).test(bench.test))
    lines = [
        line for line in body_of(test)[start:][:count] if isinstance(line, SimpleStatementLine)
    ]
    for change in bench.situation.changes:
        is_tests_own = change.fixture or bench.situation.layout.is_test_code(change.home or "")
        line = next((each for each in lines if monkeypatch.as_call(each, change, source)), None)
        is_simple = line or (change.kind == "attr" and change.was in _SCALARS)
        is_wide = change.kind in _PROCESS_WIDE or change.holder.module == "sys"
        if is_wide or (is_simple and not is_tests_own):
            yield (
                change,
                Site(
                    file=bench.file,
                    function=test.name.value,
                    first_line=source.line_of(test),
                    line=source.line_of(line) if line else None,
                    role="test",
                    is_unittest=is_unittest,
                    holder=change.holder,
                ),
            )
