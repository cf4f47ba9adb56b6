"""A scan as sections of rows, ready for any rendering."""

from collections import Counter
from itertools import pairwise

from flakeproof import rows
from flakeproof.rows import MARKS, Row
from flakeproof.scan.backtest import Backtest
from flakeproof.scan.judging import STATUSES, Scan
from flakeproof_scorer.runs import JudgedRun
from flakeproof_shared.documents import counted
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.verdicts import Standing

_CELLS = 50


class Section(Record):
    title: str
    rows: list[Row]


class Summary(Record):
    headline: str
    sections: list[Section]
    notes: list[str]


def summarise(result: Scan, replay: Backtest | None, most: int | None) -> Summary:
    """At most `most` rows a section."""
    sections = []

    def add(title: str, shown: list[Row], total: int) -> None:
        count = total if total <= len(shown[:most]) else f"the first {most} of {total}; see --all"
        if total:
            sections.append(Section(title=f"{title} ({count})", rows=shown[:most]))

    for status in STATUSES[:-1]:
        tests = [test for test in result.tests if test.status == status]
        add(
            f"{status.capitalize()} tests",
            [row_of(test, result) for test in tests[:most]],
            len(tests),
        )
    incidents = sorted(result.incidents, key=lambda each: -each.tests)
    add("Incidents", [*map(rows.of_incident, incidents)], len(incidents))
    add(
        "Proposed for quarantine",
        [rows.of_entry(e, "flaky") for e in result.quarantine],
        len(result.quarantine),
    )
    run_ids = result.judge.timeline.run_ids()
    latest = [
        Row("incomplete", problem)
        for problem in JudgedRun(result.judge, run_ids[-1]).counted().unreadable
    ]
    latest += rows.of_failures([failure for run, failure in result.failures if run == run_ids[-1]])
    add(f"The latest run, {run_ids[-1]}", latest, len(latest))
    if replay:
        sections.append(_replayed(replay))

    verdicts = Counter(failure.verdict for _, failure in result.failures)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    return Summary(
        headline=f"{counted(len(run_ids), 'run')}, {counted(len(result.failures), 'failure')}"
        + (f": {tally}" if tally else ""),
        sections=sections,
        notes=[*(f"{name}: {reason}" for name, reason in result.unreadable), *result.notes],
    )


def row_of(test: Standing, result: Scan) -> Row:
    record = result.record_of(test)
    marks = [failure.verdict if failure else "passed" for _, failure in record]
    cells = min(len(marks), _CELLS)
    cuts = [cell * len(marks) // cells for cell in range(cells + 1)]
    strip = tuple(max(marks[start:end], key=list(MARKS).index) for start, end in pairwise(cuts))
    telling = next(
        each for _, each in reversed(record) if each and each.signature == test.signature
    )
    return rows.of_test(test)._replace(message=rows.first_line(telling.message), strip=strip)


def _replayed(replay: Backtest) -> Section:
    hidden, unsettled = replay.real_failures_hidden, replay.unsettled_failures_hidden
    totals = [
        Row(
            "saved",
            f"{replay.builds_saved} of {replay.red_builds} red builds, in {replay.builds} builds",
        ),
        Row("hidden", f"{len(hidden)} real failures, and {unsettled} that are still unknown"),
    ]
    listed = [Row("defect", each["name"], f"hidden in run {each['run']}") for each in hidden]
    return Section(title="Quarantine, replayed with no hindsight", rows=totals + listed)
