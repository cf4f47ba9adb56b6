"""Which flaky tests to propose for quarantine, and when to let them go."""

from itertools import compress

import numpy as np

from flakeproof_scorer.bursts import OUTAGE
from flakeproof_scorer.episodes import Sighting
from flakeproof_scorer.findings import Findings
from flakeproof_scorer.flakiness import LUCK_OPEN, Flakiness
from flakeproof_scorer.history import Mask
from flakeproof_scorer.probability import Trials
from flakeproof_scorer.quarantine_list import Nomination
from flakeproof_scorer.trails import Trail
from flakeproof_shared.messages.feedback import QuarantineDecided
from flakeproof_shared.messages.quarantine import QuarantineEntry
from flakeproof_shared.probability import running_mean
from flakeproof_shared.settings import QuarantinePolicy
from flakeproof_shared.times import DAY, moment

_QUIET_PASSES = 10
_MOST_IN_A_ROW = 5
_STREAKS = 20
_LOOK_AHEAD = 200
_ROUNDING = 0.0001


def nominate(
    trail: Trail,
    flakiness: Flakiness,
    flaked: Mask,
    findings: Findings,
    trials: Trials,
    policy: QuarantinePolicy,
) -> Nomination | None:
    """For a test that is not failing for another reason just now."""
    history = trail.timeline.history
    decision, fix = history.decisions.get(trail.test_id), history.fixes.get(trail.test_id)
    times, added = trail.timeline.times, None
    if decision and decision.action == "add":
        added = _added(decision, trail, flakiness, findings, trials)
        outlived = np.any(times[flaked] > decision.expires.timestamp())
        if added and not outlived and not (fix and fix.at > decision.at):
            return added
    released = decision.at.timestamp() if decision and decision.action == "release" else -np.inf
    fixed_at = fix.at.timestamp() if fix else -np.inf
    grace_ends = fixed_at + policy.grace_days * DAY
    # After a fix only new evidence counts, and at first only from branches sure to have the fix.
    after_fix = times > np.where(trail.timeline.on_default, fixed_at, grace_ends)
    fixing_commit = (fix.commit or "?") if fix else None
    for counts, fixed_in in ((after_fix, None), (times <= fixed_at, fixing_commit)):
        counts &= times > released
        counted = flaked & counts
        if held := _held(counted, trials.where(counts), trail, policy):
            reason, triggered, harm = held
            if fixed_in and fix and fix.by:
                reason += f"; {fix.by} reported a fix"
            expires = grace_ends if fixed_in else triggered + policy.expiry_days * DAY
            flakes = list(compress(trail.sightings, counted[trail.failed_at].tolist()))
            entry = _entry(flakes, trail, flakiness, trials, reason, expires, fixed_in)
            quiet_from = flakes[-1].execution.time + policy.quiet_days * DAY
            covered = added.added if added else frozenset()
            return Nomination(entry, harm, quiet_from, _steady_for(entry, trials), covered)
    return None


def _added(
    decision: QuarantineDecided,
    trail: Trail,
    flakiness: Flakiness,
    findings: Findings,
    trials: Trials,
) -> Nomination | None:
    """A person's entry covers the ways in which the test had failed by then, defects aside."""
    seen = [
        sighting
        for episode in trail.episodes
        for sighting in episode.sightings
        if not episode.from_fork and sighting.execution.time <= decision.at.timestamp()
        for verdict in [findings.verdict(sighting.execution)]
        if verdict == "flaky" or (verdict == "unknown" and not sighting.failure.points_at_code)
    ]
    if not seen:
        return None
    reason, expires = decision.reason or "a person added it", decision.expires.timestamp()
    entry = _entry(seen, trail, flakiness, trials, reason, expires)
    covered = frozenset(entry.signatures + entry.shapes)
    return Nomination(entry, (0, 1), np.inf, _steady_for(entry, trials), covered)


def _steady_for(entry: QuarantineEntry, trials: Trials) -> int:
    """The passes after which a lower probability may allow fewer failures in a row."""
    lower = trials.after_passes(_LOOK_AHEAD) - _ROUNDING
    return 1 + int(np.count_nonzero(lower ** (entry.most_in_a_row - 1) >= LUCK_OPEN))


def _entry(
    flakes: list[Sighting],
    trail: Trail,
    flakiness: Flakiness,
    trials: Trials,
    reason: str,
    expires: float,
    fixed_in: str | None = None,
) -> QuarantineEntry:
    marks = {each.failure for each in flakes}
    owned = (
        each
        for each in (reversed(flakes) if any(mark.owners for mark in marks) else ())
        if each.failure.owners and trail.timeline.on_default[each.at]
    )
    latest = next(owned, flakes[-1]).failure
    varying = {shape for shape, known in flakiness.signatures.items() if len(known) > 1}
    shapes = set() if flakiness.real else varying & {mark.shape for mark in marks}
    probability = trials.estimate.mean
    last_pass = trail.passed.nonzero()[0][-1:].tolist()
    lasting = [episode for episode in trail.unended if episode.first.burst != OUTAGE][-_STREAKS:]
    return QuarantineEntry(
        test_id=latest.test_id,
        name=latest.name,
        signatures=sorted({mark.signature for mark in marks if mark.shape not in shapes}),
        shapes=sorted(shapes),
        reason=reason,
        owners=list(latest.owners),
        flake_probability=probability,
        expires=moment(expires),
        most_in_a_row=sum(probability**more >= LUCK_OPEN for more in range(_MOST_IN_A_ROW)),
        usual_tests=sum(len(trail.timeline.executions[at].roster.ids) for at in last_pass),
        fixed_in=fixed_in,
        streaks={
            episode.first.execution.place.branch: episode.tries
            for episode in sorted(lasting, key=lambda each: each.tries)
            if not episode.from_fork
        },
    )


def _held(
    flaked: Mask, trials: Trials, trail: Trail, policy: QuarantinePolicy
) -> tuple[str, float, tuple[int, float]] | None:
    """Replay the history. If it ends in quarantine: why, since when, and the harm done."""
    timeline, counted = trail.timeline, flaked[trail.failed_at]
    flakes = trail.failed_at[counted]
    if not len(flakes):
        return None
    probability = running_mean(trials.failures, trials.passes)
    times = timeline.times[trials.positions]
    # A run is one red build, at the time of its last job to fail.
    red_at = trail.failed_at[counted & (trail.retried == 0)]
    last_of_run = np.zeros(len(flaked), dtype=np.intp)
    np.maximum.at(last_of_run, timeline.runs[red_at], red_at)
    red = timeline.times[red_at[last_of_run[timeline.runs[red_at]] == red_at]]
    until = len(probability)
    for at, index in zip(flakes[::-1], trials.positions.searchsorted(flakes)[::-1], strict=True):
        now, after = timeline.times.item(at), slice(index + _QUIET_PASSES, until)
        quiet = times[after] >= now + policy.quiet_days * DAY
        if (quiet & (probability[after] < policy.release_under)).any():
            return None
        builds = int(np.count_nonzero((red <= now) & (red >= now - policy.window_days * DAY)))
        harm = builds, round(probability.item(index), 4)
        if builds >= policy.builds:
            return f"it broke {builds} builds in {policy.window_days:g} days", now, harm
        if probability[index] >= policy.propose_at:
            return f"its flake probability reached {probability[index]:.0%}", now, harm
        until = index
    return None
