"""All that history says of one test: a finding for each failure, a status and a probability."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from flakeproof_scorer.episodes import Episode, Trail
from flakeproof_scorer.findings import Finding, findings_of, verdict_of
from flakeproof_scorer.flakiness import Flakiness, flakiness_of
from flakeproof_scorer.history import Execution
from flakeproof_scorer.probability import Trials
from flakeproof_scorer.quarantine import nominate
from flakeproof_scorer.quarantine_list import Nomination
from flakeproof_shared.messages.verdicts import OpenQuestion, Standing
from flakeproof_shared.settings import QuarantinePolicy
from flakeproof_shared.vocabulary import Status

# Passes in a row after which a test is healthy again. A rare flake needs more than a frequent one.
_QUIET_SUSPECT = 50
_QUIET_FLAKY = (50, 1000)


@dataclass(frozen=True)
class Assessment:
    standing: Standing
    findings: dict[Execution, Finding]
    nomination: Nomination | None
    horizon: float
    waiting_on: frozenset[str]
    """The branches on which it has not passed since it failed."""
    quiet_in: int | None
    """How many more passes would make it healthy."""


def assess(trail: Trail, policy: QuarantinePolicy) -> Assessment:
    flakiness = flakiness_of(trail)
    findings = findings_of(trail, flakiness)
    everything = trail.episodes + trail.outages
    status, telling, quiet_in = _status(trail, flakiness, findings)
    telling = telling or [max(everything, key=lambda episode: episode.last.at)]
    latest = max(telling, key=lambda episode: episode.last.at)
    trials = _trials(trail, flakiness, findings)
    probability = trials.estimate()
    began = min(telling, key=lambda episode: episode.first.at).first.execution.place.commit
    unended = [episode for episode in everything if episode.ending == "open"]
    standing = Standing(
        test_id=trail.test_id,
        name=latest.last.failure.name,
        status=status,
        flake_probability=probability.mean,
        interval=probability.interval,
        runs=int(np.count_nonzero(trail.ran)),
        failures=len(findings),
        since=began if began and status != "healthy" else None,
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
        for verdict in [verdict_of(findings[episode.last.execution])]
    )
    failing_now |= any(
        episode.row > episode.tries
        and episode not in flakiness.episodes
        and flakiness.knows(episode.last)
        and not _passes_since([episode], trail)
        for episode in unended
        if not episode.from_fork
    )
    wanted = (status == "flaky" or added) and not failing_now
    nomination = nominate(trail, flakiness, findings, trials, policy) if wanted else None
    waiting_on = frozenset(episode.first.execution.place.branch for episode in unended)
    return Assessment(standing, findings, nomination, trail.horizon, waiting_on, quiet_in)


def _failing_since(unended: list[Episode], findings: dict[Execution, Finding]) -> str | None:
    starts = [
        episode.first
        for episode in unended
        if episode.on_default
        and verdict_of(findings[episode.last.execution]) in ("defect", "unknown")
    ]
    return min(starts, key=lambda first: first.at).execution.code[1] if starts else None


def _status(
    trail: Trail, flakiness: Flakiness, findings: dict[Execution, Finding]
) -> tuple[Status, list[Episode], int | None]:
    """The status, the episodes that give it, and the passes that would end it."""
    broken, unsettled = [], []
    for episode in trail.episodes + trail.outages:
        verdict = verdict_of(findings[episode.last.execution])
        failing_now = episode.on_default and episode.ending == "open"
        # A burst that has passed says nothing of any one test.
        telling = not episode.from_fork and (episode.ending == "open" or not episode.in_burst)
        if verdict == "defect" and failing_now and len(episode.sightings) > 1:
            broken.append(episode)
        elif (verdict == "unknown" and telling) or (verdict == "defect" and failing_now):
            unsettled.append(episode)
    if broken:
        return "broken", broken, None
    flakes = list(flakiness.episodes)
    if flakes and (left := _quiet_needed(flakiness) - _passes_since(flakes, trail)) > 0:
        return "flaky", flakes, left
    if unsettled and (left := _QUIET_SUSPECT - _passes_since(unsettled, trail)) > 0:
        return "suspect", unsettled, left
    return "healthy", [], None


def _quiet_needed(flakiness: Flakiness) -> int:
    """So many passes that the flake, as far as its rate is known, has 1 chance in 1,000 of them."""
    needed = ceil(flakiness.passes * (1000 ** (1 / len(flakiness.episodes)) - 1))
    return min(max(needed, _QUIET_FLAKY[0]), _QUIET_FLAKY[1])


def _passes_since(episodes: list[Episode], trail: Trail) -> int:
    last = max(episode.last.at for episode in episodes)
    return int(np.count_nonzero((trail.passed & trail.variants_of(episodes))[last:]))


def _trials(trail: Trail, flakiness: Flakiness, findings: dict[Execution, Finding]) -> Trials:
    """Runs in a break or an outage count for nothing, and an open failure for half of one."""
    passes = trail.passed.astype(float)
    failures = np.zeros(len(passes))
    for episode in trail.episodes:
        for at, execution, failure, _ in episode.sightings:
            if episode in flakiness.episodes:
                failures[at], passes[at] = failure.failed_attempts, failure.passed_on_retry
            elif isinstance(finding := findings[execution], OpenQuestion) and not episode.from_fork:
                failures[at] = 0.5 * finding.excusable
    counted = passes + failures > 0
    if flakiness.episodes:
        counted &= trail.variants_of(list(flakiness.episodes))
    return Trials(np.flatnonzero(counted), failures[counted], passes[counted])
