"""Cuts one test's history into episodes: stretches of failures with no pass between them."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from flakeproof_scorer.bursts import OUTAGE, Bursts, cause_in
from flakeproof_scorer.history import Execution, Mark, Mask, Positions
from flakeproof_scorer.timeline import Lanes, Timeline

RUNNER = "runner"
"""In place of a burst's cause, for a failure in a job whose log shows a fault of the runner."""

Ending = Literal[
    "retry",  # passed on a retry within the run
    "rerun",  # passed when the same commit ran again
    "later",  # passed on a later commit
    "open",  # has not passed since
]


class Sighting(NamedTuple):
    at: int
    """Its position in the timeline."""
    execution: Execution
    failure: Mark
    burst: str | None


@dataclass(eq=False, slots=True)
class Episode:
    first: Sighting
    last: Sighting
    code: int
    """The timeline's number for the code on which it began."""
    variant: int
    on_default: bool
    from_fork: bool
    passed_before: bool
    """The same commit had passed just before."""
    sightings: list[Sighting] = field(default_factory=list)
    in_burst: bool = False
    attempts: int = 0
    """How many times in a row the test failed, retries counted."""
    tries: int = 0
    """The same, with other variants counted."""
    row: int = 0
    """The longest row of failures that it is a part of, other branches counted."""
    ending: Ending = "open"
    cleared: bool = False
    """The very code that failed went on to pass."""
    passed_at: int | None = None
    """The position of the pass that ended it."""

    def add(self, sighting: Sighting) -> None:
        self.sightings.append(sighting)
        self.last = sighting
        self.attempts += sighting.failure.failed_attempts
        self.in_burst |= bool(sighting.burst)

    def end(self, ending: Ending, passed_at: int | None) -> None:
        self.ending, self.passed_at = ending, passed_at
        self.cleared = ending in ("retry", "rerun")

    def rewind(self, start: int) -> None:
        """Forget all from that position on."""
        self.end("open", None)
        if self.last.at >= start:
            kept, self.sightings = self.sightings[: _count_before(self.sightings, start)], []
            self.attempts, self.in_burst = 0, False
            for sighting in kept:
                self.add(sighting)


class Episodes:
    """One test's. As the timeline changes, only what comes after the change is cut again."""

    def __init__(self, test_id: str) -> None:
        self.test_id = test_id
        self.sightings: list[Sighting] = []
        self.columns: Positions = np.zeros((4, 0), dtype=np.intp)
        """Of each sighting: its position, failed attempts, pass on retry, and being an outage."""
        self.ordinary: list[Episode] = []
        """To these, it is as if the test had not run in an outage."""
        self.outages: list[Episode] = []
        self.of: dict[Execution, Episode] = {}
        self.by_job = False
        self._version = 0

    def catch_up(self, ran: Mask, timeline: Timeline, bursts: Bursts) -> None:
        start, self._version = timeline.unchanged_since(self._version), timeline.version
        self._sight(start, timeline, bursts)
        if self.by_job != _jobs_are_variants(self.columns[0], ran, timeline):
            self.by_job, start = not self.by_job, 0
        new = self.sightings[_count_before(self.sightings, start) :]
        for episodes, in_outage in ((self.ordinary, False), (self.outages, True)):
            del episodes[bisect_left(episodes, start, key=lambda each: each.first.at) :]
            unended = [e for e in episodes if e.passed_at is None or e.passed_at >= start]
            for episode in unended:
                episode.rewind(start)
            own = [each for each in new if (each.burst == OUTAGE) == in_outage]
            if own or unended:
                counted = ran if in_outage else self.undisturbed(ran)
                episodes += self._cut(unended, own, counted, timeline)

    def undisturbed(self, ran: Mask) -> Mask:
        at, _, _, in_outage = self.columns
        outside_outages = ran.copy()
        outside_outages[at[in_outage > 0]] = False
        return outside_outages

    def _sight(self, start: int, timeline: Timeline, bursts: Bursts) -> None:
        test_id, history = self.test_id, timeline.history
        kept = _count_before(self.sightings, start)
        executions = [sighting.execution for sighting in self.sightings[kept:]]
        executions += history.failed_in[test_id][len(self.sightings) :]
        faults = history.runner_faults
        new = self.sightings[kept:] = [
            Sighting(
                at,
                each,
                each.failures[test_id],
                cause_in(bursts, each, test_id) or (RUNNER if each.place[:4] in faults else None),
            )
            for at in sorted(map(timeline.position.__getitem__, executions))
            for each in [timeline.executions[at]]
        ]
        if new:
            rows = [(at, f.failed_attempts, f.passed_on_retry, b == OUTAGE) for at, _, f, b in new]
            self.columns = np.concatenate([self.columns[:, :kept], np.array(rows).T], axis=1)

    def _cut(
        self, unended: list[Episode], new: list[Sighting], ran: Mask, timeline: Timeline
    ) -> list[Episode]:
        """Each new sighting goes on with an episode, or begins one. Return those begun."""

        def same_code(at: int, sighting: Sighting) -> bool:
            return timeline.executions[at].code == sighting.execution.code

        lanes, passed = timeline.lanes(self.by_job), ran.copy()
        passed[self.columns[0]] &= self.columns[2] > 0
        begun = []
        for sighting, before in zip(new, _nearest(new, ran, lanes, later=False), strict=True):
            at = sighting.at
            after_pass = before != at and passed.item(before)
            follows = before != at and not after_pass and not sighting.failure.passed_on_retry
            episode = self.of[timeline.executions[before]] if follows else None
            if not episode or (episode.last.burst == OUTAGE) != (sighting.burst == OUTAGE):
                episode = Episode(
                    sighting,
                    sighting,
                    timeline.codes.item(at),
                    timeline.variants.item(at),
                    timeline.on_default.item(at),
                    timeline.from_fork.item(at),
                    after_pass and same_code(before, sighting),
                )
                begun.append(episode)
            episode.add(sighting)
            self.of[sighting.execution] = episode
        lasts = [episode.last for episode in unended + begun]
        passes = _nearest(lasts, passed, lanes, later=True)
        for episode, last, at in zip(unended + begun, lasts, passes, strict=True):
            if last.failure.passed_on_retry:
                episode.end("retry", last.at)
            elif at != last.at:
                episode.end("rerun" if same_code(at, last) else "later", at)
        return begun


def _count_before(sightings: list[Sighting], position: int) -> int:
    return bisect_left(sightings, position, key=lambda each: each.at)


def _nearest(sightings: list[Sighting], among: Mask, lanes: Lanes, later: bool) -> list[int]:
    """For each, the position in `among` that is next in its lane; or else its own."""
    positions = [each.at for each in sightings]
    ranks = among.take(lanes.order).nonzero()[0]
    if not len(ranks):
        return positions
    own = lanes.rank.take(positions)
    found = ranks.take(ranks.searchsorted(own + later) - (not later), mode="clip")
    beyond = found > own if later else found < own
    at = lanes.order[found]
    in_lane = lanes.numbers[at] == lanes.numbers.take(positions)
    nearest: list[int] = np.where(beyond & in_lane, at, positions).tolist()
    return nearest


def _jobs_are_variants(failed_at: Positions, ran: Mask, timeline: Timeline) -> bool:
    """Shards share tests out. Jobs that each run this test on one commit differ in some way."""
    if not timeline.has_jobs:
        return False
    failed_on = np.zeros(len(ran), dtype=bool)
    failed_on[timeline.codes[failed_at]] = True
    at = ran.nonzero()[0]
    at = at[failed_on[timeline.codes[at]]]
    builds, jobs = timeline.builds[at], timeline.jobs[at]
    one_job = np.empty(len(ran), dtype=np.intp)
    one_job[builds] = jobs
    return bool((one_job[builds] != jobs).any())
