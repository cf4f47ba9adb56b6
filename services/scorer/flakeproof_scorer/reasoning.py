"""The verdict that one test's history gives each of its failures, or the question it leaves."""

from collections.abc import Iterator

import numpy as np

from flakeproof_scorer.bursts import MIXED, OUTAGE, Bursts
from flakeproof_scorer.episodes import RUNNER, Episode, Sighting
from flakeproof_scorer.findings import ENDINGS, Finding, Findings, as_flake, ask, decide, streak_of
from flakeproof_scorer.flakiness import Flakiness
from flakeproof_scorer.history import Times
from flakeproof_scorer.trails import Trail
from flakeproof_shared.documents import counted
from flakeproof_shared.messages.verdicts import Decision
from flakeproof_shared.symptoms import OUTSIDE
from flakeproof_shared.times import DAY
from flakeproof_shared.vocabulary import Verdict

_CLEAN_RECORD = 3
_LONG_OUTAGE_SECONDS = DAY


def findings_of(trail: Trail, flakiness: Flakiness) -> Findings:
    findings, flakes = Findings(trail, flakiness), flakiness.episodes
    notable = [
        episode
        for episode in trail.episodes
        if episode not in flakes
        or episode.in_burst
        or (episode.first is not episode.last and not all(map(flakiness.knows, episode.sightings)))
    ]
    for episode in notable:
        findings.put(episode.sightings, _of_episode(episode, trail, flakiness))
        for sighting in episode.sightings if episode.in_burst or episode in flakes else ():
            if own := _of_sighting(sighting, episode, flakiness, trail.bursts):
                findings.put([sighting], own)
    for outage in trail.outages:
        for sighting, finding in _of_outage(outage, trail, trail.bursts):
            findings.put([sighting], finding)
    _settle_echoes(notable, trail, flakiness, findings)
    _apply_corrections(trail, flakiness, findings)
    return findings


def _settle_echoes(
    episodes: list[Episode], trail: Trail, flakiness: Flakiness, findings: Findings
) -> None:
    """The very failure of a break is that break: on a branch cut from it, or during an outage."""
    breaks: dict[str, Episode] = {}
    lasting = [episode for episode in episodes if len(episode.sightings) > 1]
    for episode in sorted(lasting, key=lambda each: each.ending != "open"):
        if findings.verdict(episode.first.execution) == "defect":
            breaks.setdefault(episode.first.failure.signature, episode)
    for episode in episodes + trail.outages if breaks else ():
        all_defects = not episode.in_burst and findings.verdict(episode.last.execution) == "defect"
        if episode.cleared or all_defects:
            continue
        for sighting in episode.sightings:
            origin = breaks.get(sighting.failure.signature)
            if origin is None:
                continue
            still_broken = origin.ending == "open" and origin.first.at < sighting.at
            excused = flakiness.knows(sighting) and not (still_broken and sighting.burst == OUTAGE)
            if not excused and findings.verdict(sighting.execution) != "defect":
                same = f"it is the same failure as when {streak_of(origin)}"
                findings.put([sighting], decide("defect", sighting, streak_of(episode), same))


def _apply_corrections(trail: Trail, flakiness: Flakiness, findings: Findings) -> None:
    """A defect is one wherever its signature shows. An excuse holds for its own run alone."""
    for sighting in trail.sightings if flakiness.real else ():
        if sighting.failure.signature in flakiness.real:
            reason = "a person has called this failure a defect"
            findings.put([sighting], decide("defect", sighting, reason))
    for sighting, said in trail.corrected():
        decision = decide(said.verdict, sighting, f"{said.by or 'a person'} said so")
        findings.put([sighting], decision.model_copy(update={"decided_by": "person"}))


def _of_sighting(
    sighting: Sighting, episode: Episode, flakiness: Flakiness, bursts: Bursts
) -> Finding | None:
    """What sets this failure apart from the rest of its episode, if anything does."""
    if sighting.burst == RUNNER:
        if episode.cleared and not flakiness.knows(sighting):
            return decide(
                "environment",
                sighting,
                "the job's log shows a fault of the runner",
                ENDINGS[episode.ending],
            )
    elif sighting.burst:
        crowd = f"{len(bursts[sighting.execution].causes)} tests failed together"
        if episode.cleared and episode.first.execution.code == episode.last.execution.code:
            verdict: Verdict = "flaky" if flakiness.knows(sighting) else "environment"
            return decide(verdict, sighting, crowd, ENDINGS[episode.ending])
        alike = sighting.burst != MIXED and sighting.failure.symptom in ("code", "assertion")
        if alike and not episode.cleared and not episode.passed_before:
            return decide("defect", sighting, f"{crowd}, with one error that points at the code")
    if episode in flakiness.episodes and not flakiness.knows(sighting):
        return ask(episode, False, "the test is flaky, but this is a new way for it to fail")
    return None


def _of_episode(episode: Episode, trail: Trail, flakiness: Flakiness) -> Finding:
    first, runs = episode.first, len(episode.sightings)
    if episode.from_fork and episode.cleared and runs == 1:
        return decide(
            "flaky", first, ENDINGS[episode.ending], "a fork's results are no evidence for others"
        )
    if episode in flakiness.episodes or (episode.from_fork and flakiness.explains(episode)):
        return as_flake(episode.ending, *flakiness.record)
    if episode in trail.too_regular:
        doubt = "that is no chance: two tests, or two variants, may share its name"
        return decide("unknown", first, "it both fails and passes on commit after commit", doubt)
    streak = streak_of(episode)
    if episode.cleared:
        return ask(episode, True, streak, f"{ENDINGS[episode.ending]}, after too long to be luck")
    known = all(map(flakiness.knows, episode.sightings))
    if known and episode.row > 1 and flakiness.chance_of(episode) >= flakiness.rarest / 50:
        return ask(episode, False, streak, "the test is flaky, but rarely fails so often in a row")
    may_be_outside = first.failure.symptom in OUTSIDE or first.failure.symptom == "timeout"
    if known and episode.row > episode.tries:
        return decide(
            "defect",
            first,
            streak,
            f"it has failed {episode.row} times in a row, on several branches",
        )
    if runs >= 3 or (episode.tries > 1 and not may_be_outside):
        return _lasting_break(episode, trail, streak)
    if flakiness.episodes and not known:
        return ask(
            episode, False, streak, "the test is flaky, but this is a new way for it to fail"
        )
    if episode.passed_before:
        return ask(episode, runs == 1, streak, "the same commit passed before")
    variant = trail.variants_of([episode])
    passes = trail.passes(variant & trail.timeline.on_default)
    clean = passes >= _CLEAN_RECORD and not trail.failed_on_default
    if clean and not may_be_outside:
        record = f"on the default branch it passed all {passes} of its runs"
        return decide("defect", first, streak, record)
    record = f"it has passed {counted(trail.passes(variant), 'time')}"
    others = len(trail.episodes) - 1
    also = f", and failed on {counted(others, 'other occasion')}" if others else ""
    return ask(episode, runs == 1, streak, record + also)


def _lasting_break(episode: Episode, trail: Trail, streak: str) -> Decision:
    if trail.passes(trail.variants_of([episode])):
        return decide("defect", episode.first, streak, ENDINGS[episode.ending])
    variant = episode.first.execution.place.variant
    never = f"it has never passed on {variant}" if variant else "it has never passed"
    decision = decide("defect", episode.first, streak, never)
    return decision.model_copy(update={"category": "broken_test"})


def _of_outage(outage: Episode, trail: Trail, bursts: Bursts) -> Iterator[tuple[Sighting, Finding]]:
    verdict, reason = _weigh_outage(outage, trail)
    for sighting in outage.sightings:
        burst = bursts[sighting.execution]
        crowd = f"{burst.sizes[OUTAGE]} tests failed together, with network or machine errors"
        if verdict == "environment" and not outage.cleared and not burst.is_wide(OUTAGE):
            doubt = "so few could as well be one commit's doing"
            yield sighting, decide("unknown", sighting, crowd, doubt)
        else:
            yield sighting, decide(verdict, sighting, crowd, reason)


def _weigh_outage(outage: Episode, trail: Trail) -> tuple[Verdict, str]:
    """The words of an outage are believed until history speaks against them."""
    if not outage.cleared and (changed := outage.first.failure.changed_file):
        return "unknown", f"the commit changed {changed}, which is in the failure's trace"
    if outage.cleared or len(outage.sightings) == 1:
        return "environment", ENDINGS[outage.ending]
    timeline = trail.timeline
    times = timeline.times[[sighting.at for sighting in outage.sightings]]
    elsewhere = timeline.branches != timeline.branches[outage.first.at]
    meanwhile = elsewhere & (timeline.times > times.min()) & (timeline.times < times.max())
    unchanged = outage.first.failure.error == outage.last.failure.error
    if unchanged and np.any(meanwhile & trail.passed & trail.variants_of([outage])):
        return "defect", f"{streak_of(outage)}, while it passed on another branch"
    runs = len(outage.sightings)
    days_long = np.ptp(times) > _LONG_OUTAGE_SECONDS
    witnessed = _witnessed(outage, trail) if runs >= 3 else []
    unconfirmed = runs >= (4 if outage.ending == "open" else 5) and not meanwhile[witnessed].any()
    # A pull request that breaks a setting fails in this way for as long as it is not mended.
    settable = unchanged and not outage.on_default and outage.first.failure.symptom == "network"
    if settable and runs >= 3 and not _in_one_row(times, timeline.times[witnessed], trail):
        return "unknown", f"{streak_of(outage)}, and no other branch did"
    if unconfirmed or (days_long and runs >= 3):
        return "unknown", f"{streak_of(outage)}, which is long for an outage"
    return "environment", ENDINGS[outage.ending]


def _witnessed(outage: Episode, trail: Trail) -> list[int]:
    """Where other branches had an outage. A fork's word counts for nothing."""
    branch = outage.first.execution.place.branch
    return [
        each.at
        for other in trail.outages
        if not other.from_fork and other.first.execution.place.branch != branch
        for each in other.sightings
    ]


def _in_one_row(times: Times, others: Times, trail: Trail) -> bool:
    """Whether any of the one and any of the other have no pass between them."""
    passes = np.sort(trail.timeline.times[trail.passed])
    return bool(np.isin(passes.searchsorted(times), passes.searchsorted(others)).any())
