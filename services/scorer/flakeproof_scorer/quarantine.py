"""Which flaky tests to propose for quarantine, and when to let them go."""

import numpy as np

from flakeproof_scorer.episodes import Sighting, Trail
from flakeproof_scorer.findings import Finding, verdict_of
from flakeproof_scorer.flakiness import LUCK_OPEN, Flakiness
from flakeproof_scorer.history import Execution, moment
from flakeproof_scorer.probability import Trials
from flakeproof_scorer.quarantine_list import Nomination
from flakeproof_shared.messages.feedback import QuarantineDecided
from flakeproof_shared.messages.quarantine import QuarantineEntry
from flakeproof_shared.probability import running_mean
from flakeproof_shared.settings import QuarantinePolicy

DAY = 86_400
_QUIET_PASSES = 10
_MOST_IN_A_ROW = 5
_STREAKS = 20


def nominate(
    trail: Trail,
    flakiness: Flakiness,
    findings: dict[Execution, Finding],
    trials: Trials,
    policy: QuarantinePolicy,
) -> Nomination | None:
    """For a test that is not failing for another reason just now."""
    history = trail.timeline.history
    flakes = sorted(sighting for episode in flakiness.episodes for sighting in episode.sightings)
    decision, fix = history.decisions.get(trail.test_id), history.fixes.get(trail.test_id)
    if decision and decision.action == "add" and not (fix and fix.at > decision.at):
        return _added(decision, trail, flakiness, findings, trials)
    released = decision.at.timestamp() if decision and decision.action == "release" else -np.inf
    times = trail.timeline.times
    fixed_at = fix.at.timestamp() if fix else -np.inf
    grace_ends = fixed_at + policy.grace_days * DAY
    # After a fix only new evidence counts, and at first only from branches sure to have the fix.
    after_fix = times > np.where(trail.timeline.on_default, fixed_at, grace_ends)
    for counts, fixed_in in ((after_fix, None), (times <= fixed_at, fix and (fix.commit or "?"))):
        counts &= times > released
        held = _held(
            [each for each in flakes if counts[each.at]], trials.where(counts), trail, policy
        )
        if held:
            reason, triggered, builds = held
            expires = grace_ends if fixed_in else triggered + policy.expiry_days * DAY
            entry = _entry(flakes, trail, flakiness, trials, reason, expires)
            quiet_from = flakes[-1].execution.time + policy.quiet_days * DAY
            return Nomination(entry.model_copy(update={"fixed_in": fixed_in}), builds, quiet_from)
    return None


def _added(
    decision: QuarantineDecided,
    trail: Trail,
    flakiness: Flakiness,
    findings: dict[Execution, Finding],
    trials: Trials,
) -> Nomination | None:
    """A person's entry covers the ways in which the test had failed by then, defects aside."""
    seen = [
        sighting
        for episode in trail.episodes
        for sighting in episode.sightings
        if not episode.from_fork
        and sighting.execution.time <= decision.at.timestamp()
        and verdict_of(findings[sighting.execution]) in ("flaky", "unknown")
    ]
    if not seen:
        return None
    reason, expires = decision.reason or "a person added it", decision.expires.timestamp()
    return Nomination(_entry(seen, trail, flakiness, trials, reason, expires), 0, np.inf)


def _entry(
    flakes: list[Sighting],
    trail: Trail,
    flakiness: Flakiness,
    trials: Trials,
    reason: str,
    expires: float,
) -> QuarantineEntry:
    owned = [each for each in flakes if trail.timeline.on_default[each.at] and each.failure.owners]
    latest = (owned or flakes)[-1].failure
    varying = {shape for shape, known in flakiness.signatures.items() if len(known) > 1}
    shapes = set() if flakiness.real else varying & {each.failure.shape for each in flakes}
    probability = trials.estimate().mean
    last_pass = np.flatnonzero(trail.passed)[-1:]
    lasting = [episode for episode in trail.episodes if episode.ending == "open"][-_STREAKS:]
    return QuarantineEntry(
        test_id=latest.test_id,
        name=latest.name,
        signatures=sorted({e.failure.signature for e in flakes if e.failure.shape not in shapes}),
        shapes=sorted(shapes),
        reason=reason,
        owners=latest.owners,
        flake_probability=probability,
        expires=moment(expires),
        most_in_a_row=sum(probability**more >= LUCK_OPEN for more in range(_MOST_IN_A_ROW)),
        usual_tests=sum(len(trail.timeline.executions[at].roster.ids) for at in last_pass),
        streaks={
            episode.first.execution.place.branch: episode.tries
            for episode in sorted(lasting, key=lambda each: each.tries)
            if not episode.from_fork
        },
    )


def _held(
    flakes: list[Sighting], trials: Trials, trail: Trail, policy: QuarantinePolicy
) -> tuple[str, float, int] | None:
    """Replay the history. If it ends in quarantine: why, since when, and the builds broken."""
    if not flakes:
        return None
    probability = running_mean(trials.failures, trials.passes)
    times = trail.timeline.times[trials.positions]
    index_of = trials.positions.searchsorted([each.at for each in flakes]).tolist()
    red = np.sort(
        list({e.place.run_id: e.time for _, e, f, _ in flakes if not f.passed_on_retry}.values())
    )
    until = len(probability)
    for flake, index in zip(reversed(flakes), reversed(index_of), strict=True):
        now, after = flake.execution.time, slice(index + _QUIET_PASSES, until)
        quiet = times[after] >= now + policy.quiet_days * DAY
        if np.any(quiet & (probability[after] < policy.release_under)):
            return None
        builds = int(np.count_nonzero((red <= now) & (red >= now - policy.window_days * DAY)))
        if builds >= policy.builds:
            return f"it broke {builds} builds in {policy.window_days:g} days", now, builds
        if probability[index] >= policy.propose_at:
            return f"its flake probability reached {probability[index]:.0%}", now, builds
        until = index
    return None
