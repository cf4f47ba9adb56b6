"""Mends a test's assertions one by one, for as long as the failure moves on to another."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from flakeproof_healer.java.explanation import Site, Situation, sites
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.results import Result
from flakeproof_healer.runner import Edits

_MOST_ASSERTIONS = 8
_MORE_SEEDS = 4
Mend = Callable[[Project, Site], Iterator[Edits]]


def one_by_one(situation: Situation, mend: Mend) -> Iterator[Edits]:
    """`mend` yields patches for the statement that fails."""
    project, failure = situation.project, situation.failure
    for _ in range(_MOST_ASSERTIONS):
        for site in sites(project, failure.places)[:3]:
            if step := _first_that_helps(situation, project, site, mend):
                break
        else:
            return
        edits, remaining = step
        if not remaining:
            yield edits
            return
        project, failure = situation.probing.version(edits), remaining


def _first_that_helps(
    situation: Situation, project: Project, site: Site, mend: Mend
) -> tuple[Edits, Result | None] | None:
    for edits in mend(project, site):
        if situation.probing.complaint(edits):
            continue
        failure = _failure(situation, edits)
        after = situation.probing.version(edits)
        added = after.read(site.source.path).count(b"\n") - site.source.content.count(b"\n")
        lines = range(site.statement.start_point[0], site.statement.end_point[0] + added + 1)
        later = sites(after, failure.places) if failure else []
        is_there = (
            s.source.path == site.source.path and s.statement.end_point[0] in lines for s in later
        )
        if not failure or (later and not any(is_there)):
            return edits, failure
    return None


def _failure(situation: Situation, edits: Edits) -> Result | None:
    """Under the longest delay, or under a few more seeds."""
    run, condition = situation.finding.failing, situation.finding.condition
    runs = [run]
    if condition:
        values = condition.values[-_MORE_SEEDS:] if condition.is_chance else condition.values[-1:]
        runs += [replace(run, settings={**run.settings, condition: value}) for value in values]
    results = (situation.probing.ask(each, edits).last for each in runs)
    return next((result for result in results if result.outcome != "passed"), None)
