"""All that history says of one test: a finding for each failure, a status and a probability."""

from collections.abc import Collection
from math import ceil
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from flakeproof_scorer.episodes import Episode
from flakeproof_scorer.findings import Findings
from flakeproof_scorer.flakiness import Flakiness, flakiness_of
from flakeproof_scorer.history import Execution, Mask
from flakeproof_scorer.probability import Trials
from flakeproof_scorer.quarantine import nominate
from flakeproof_scorer.quarantine_list import Nomination
from flakeproof_scorer.reasoning import findings_of
from flakeproof_scorer.trails import Trail
from flakeproof_shared.messages.verdicts import OpenQuestion, Standing
from flakeproof_shared.settings import QuarantinePolicy
from flakeproof_shared.vocabulary import Status

# Passes in a row after which a test is healthy again. A rare flake needs more than a frequent one.
_QUIET_SUSPECT = 50
_QUIET_FLAKY = (50, 1000)
_BEGINNING, _END = attrgetter("first.at"), attrgetter("last.at")


class Assessment(NamedTuple):
    test_id: str
    shared: Standing
    """Under the name and signature of this test, or of a twin that failed just as it did."""
    telling: Execution
    """Where it had the failure that its standing quotes."""
    findings: Findings
    nomination: Nomination | None
    horizon: float
    waiting_on: frozenset[str]
    """The branches on which it has not passed since it failed."""
    quiet_in: int | None
    """How many more passes would make it healthy, or change its nomination."""

    @property
    def standing(self) -> Standing:
        if self.shared.test_id == self.test_id:
            return self.shared
        failure = self.telling.failures[self.test_id]
        own = {"test_id": self.test_id, "name": failure.name, "signature": failure.signature}
        return self.shared.model_copy(update=own)


def assess(trail: Trail, policy: QuarantinePolicy) -> Assessment:
    flakiness = flakiness_of(trail)
    findings = findings_of(trail, flakiness)
    everything, unended = trail.episodes + trail.outages, trail.unended
    others = [episode for episode in everything if episode not in flakiness.episodes]
    flaked = np.zeros(len(trail.ran), dtype=bool)
    flaked[trail.failed_at] = True
    flaked[[sighting.at for episode in others for sighting in episode.sightings]] = False
    if len(flakiness.known) < len(trail.marks):
        # A flake's episode may go on with another error.
        flaked[[each.at for each in trail.sightings if each.failure not in flakiness.known]] = False
    status, telling, quiet_in = _status(trail, flakiness, flaked, findings)
    latest = max(telling or everything, key=_END)
    trials = _trials(trail, flakiness, flaked, findings)
    probability = trials.estimate
    began = telling and min(telling, key=_BEGINNING).first.execution.place.commit
    standing = Standing(
        test_id=trail.test_id,
        name=latest.last.failure.name,
        status=status,
        flake_probability=probability.mean,
        interval=probability.interval,
        runs=int(np.count_nonzero(trail.ran)),
        failures=len(trail.sightings),
        since=began or None,
        failing_since=_failing_since(unended, findings) if status != "healthy" else None,
        signature=latest.last.failure.signature,
        evidence=findings[latest.last.execution].evidence,
    )
    decision = trail.timeline.history.decisions.get(trail.test_id)
    added = decision is not None and decision.action == "add"
    # One failure that is still open is what a person adds a test for.
    failing_now = any(
        verdict == "defect" or (verdict == "unknown" and not (added and episode.tries == 1))
        for episode in unended
        if episode.on_default
        for verdict in [findings.verdict(episode.last.execution)]
    )
    spreading = any(
        episode.row > episode.tries
        and episode not in flakiness.episodes
        and flakiness.knows(episode.last)
        and not trail.has_passed_since(episode)
        for episode in unended
        if not episode.from_fork
    )
    wanted = (status == "flaky" or added) and not failing_now and not spreading
    nomination = nominate(trail, flakiness, flaked, findings, trials, policy) if wanted else None
    if nomination:
        quiet_in = min(quiet_in or nomination.steady_for, nomination.steady_for)
    return Assessment(
        trail.test_id,
        standing,
        latest.last.execution,
        findings,
        nomination,
        np.inf if spreading else trail.horizon,  # A pass on any branch would end the spreading.
        frozenset(episode.first.execution.place.branch for episode in unended),
        quiet_in,
    )


def _failing_since(unended: list[Episode], findings: Findings) -> str | None:
    starts = [
        episode.first
        for episode in unended
        if episode.on_default and findings.verdict(episode.last.execution) in ("defect", "unknown")
    ]
    return min(starts, key=lambda first: first.at).execution.code[1] if starts else None


def _status(
    trail: Trail, flakiness: Flakiness, flaked: Mask, findings: Findings
) -> tuple[Status, list[Episode], int | None]:
    """The status, the episodes that give it (or their ends), and the passes that would end it."""
    broken, unsettled = [], []
    for episode in set(map(trail.episode_of.__getitem__, findings.listed)):
        verdict = findings.verdict(episode.last.execution)
        failing_now = episode.on_default and episode.ending == "open"
        # A burst that has passed says nothing of any one test.
        telling = not episode.from_fork and (episode.ending == "open" or not episode.in_burst)
        if verdict == "defect" and failing_now and len(episode.sightings) > 1:
            broken.append(episode)
        elif (verdict == "unknown" and telling) or (verdict == "defect" and failing_now):
            unsettled.append(episode)
    if broken:
        return "broken", broken, None
    if flakiness.episodes:
        first, last = flaked.nonzero()[0][[0, -1]].tolist()
        left = _quiet_needed(flakiness) - _passes_since(last, flakiness.episodes, trail)
        if left > 0:
            ends = [trail.episode_of[trail.timeline.executions[at]] for at in (first, last)]
            return "flaky", ends, left
    if unsettled:
        left = _QUIET_SUSPECT - _passes_since(max(map(_END, unsettled)), unsettled, trail)
        if left > 0:
            return "suspect", unsettled, left
    return "healthy", [], None


def _quiet_needed(flakiness: Flakiness) -> int:
    """So many passes that the flake, as far as its rate is known, has 1 chance in 1,000 of them."""
    needed = ceil(flakiness.passes * (1000 ** (1 / len(flakiness.episodes)) - 1))
    return min(max(needed, _QUIET_FLAKY[0]), _QUIET_FLAKY[1])


def _passes_since(at: int, episodes: Collection[Episode], trail: Trail) -> int:
    return int(np.count_nonzero(trail.passed[at:] & trail.variants_of(episodes)[at:]))


def _trials(trail: Trail, flakiness: Flakiness, flaked: Mask, findings: Findings) -> Trials:
    """Runs in a break or an outage count for nothing, and an open failure for half of one."""
    at, passes, failures = trail.failed_at, trail.passed.astype(float), np.zeros(len(flaked))
    failures[at], passes[at] = trail.attempts * flaked[at], trail.retried * flaked[at]
    halves = [
        trail.timeline.position[execution]
        for execution, finding in findings.listed.items()
        if type(finding) is OpenQuestion and finding.excusable and not execution.from_fork
    ]
    failures[[each for each in halves if not flaked[each]]] = 0.5
    counted = passes + failures > 0
    if flakiness.episodes:
        counted &= trail.variants_of(flakiness.episodes)
    at = counted.nonzero()[0]
    return Trials(at, failures[at], passes[at])
