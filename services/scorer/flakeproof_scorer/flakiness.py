"""Which of a test's episodes are chance, and which signatures chance gives it."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from statistics import median_low

import numpy as np
import scipy

from flakeproof_scorer.bursts import MIXED
from flakeproof_scorer.episodes import RUNNER, Episode, Sighting
from flakeproof_scorer.history import Mark
from flakeproof_scorer.trails import Trail

_LUCK_ENDED = 0.01
# A streak that lasts still may be a break, so it gets less benefit of the doubt.
LUCK_OPEN = 0.02
_RERUNS_TO_PASS = 3
# A branch cut while the default one was broken stays broken for a while after the fix.
_ECHO_RUNS = 3


@dataclass
class Flakiness:
    episodes: set[Episode] = field(default_factory=set)
    proven: bool = False
    """One of them saw one commit both fail and pass."""
    failures: int = 0
    passes: int = 0
    signatures: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By shape."""
    real: set[str] = field(default_factory=set)
    """Signatures that a person has called a defect."""
    known: set[Mark] = field(default_factory=set)

    @property
    def record(self) -> tuple[int, int, bool]:
        return self.failures, self.passes, self.proven

    def knows(self, sighting: Sighting) -> bool:
        return sighting.failure in self.known

    def chance_of(self, episode: Episode) -> float:
        """The chance that a flake at this rate, having failed once, fails that often in a row."""
        rate = self.failures / max(self.failures + self.passes, 1)
        return float(rate ** (episode.row - 1))

    @property
    def rarest(self) -> float:
        """The least chance at which an ended streak is luck. Many episodes bring a long one."""
        return min(_LUCK_ENDED, 0.1 / max(len(self.episodes), 1))

    def explains(self, episode: Episode) -> bool:
        least = LUCK_OPEN if episode.ending == "open" else self.rarest
        return all(map(self.knows, episode.sightings)) and self.chance_of(episode) >= least

    def admit(self, episodes: Collection[Episode]) -> None:
        new = set(episodes) - self.episodes
        self.episodes |= new
        self.failures += sum([episode.attempts for episode in new])

    def learn(self, shown: Iterable[Mark], trail: Trail) -> None:
        """New numbers in a message are a new failure, unless this flake's numbers vary anyway."""
        for mark in shown:
            self.signatures[mark.shape].add(mark.signature)
        self.known = {
            mark
            for mark in trail.marks
            for alike in [self.signatures.get(mark.shape, ())]
            if mark.signature in alike or (len(alike) > 1 and mark.signature not in self.real)
        }


def flakiness_of(trail: Trail) -> Flakiness:
    corrected = list(trail.corrected())
    real = {each.failure.signature for each, said in corrected if said.verdict == "defect"}
    found = Flakiness(real=real)
    eligible = [episode for episode in trail.episodes if not episode.from_fork]
    if corrected or trail.too_regular:
        outside = {each.at for each, said in corrected if said.verdict == "environment"}
        eligible = [
            episode
            for episode in eligible
            if episode not in trail.too_regular
            and not any(e.at in outside or e.failure.signature in real for e in episode.sightings)
        ]
    candidates = [episode for episode in eligible if not episode.in_burst]
    if proofs := [e for e in candidates if (e.cleared or e.passed_before) and _proves(e)]:
        found.proven = True
        found.admit(proofs)
        shown = {
            each.failure
            for episode in proofs
            for each in episode.sightings
            if each is episode.last or each.execution.code == episode.last.execution.code
        }
        found.learn(shown, trail)
    unproven = {mark for mark in trail.marks if not mark.points_at_code} - found.known
    by_shape: dict[str, list[Episode]] = defaultdict(list)
    for episode in candidates if unproven else ():
        if (failure := episode.first.failure) in unproven:
            by_shape[failure.shape].append(episode)
    if scattered := [each for alike in by_shape.values() for each in _scattered(alike, trail)]:
        found.admit(scattered)
        found.learn({episode.first.failure for episode in scattered}, trail)
    if found.episodes:
        _admit_lookalikes(found, eligible, trail)
    return found


def _proves(episode: Episode) -> bool:
    """One commit both failed and passed, and not because something was broken for a while."""
    if episode.first is not episode.last and (
        episode.first.execution.code != episode.last.execution.code
    ):
        return len(episode.sightings) == 2 and episode.cleared and _one_signature(episode)
    if episode.cleared:
        return len(episode.sightings) <= _RERUNS_TO_PASS
    # Passing and then failing for good is a break too: a date went by, or a dependency moved.
    return episode.passed_before and episode.ending == "later" and episode.row == 1


def _one_signature(episode: Episode) -> bool:
    return len({sighting.failure.signature for sighting in episode.sightings}) == 1


def _scattered(episodes: list[Episode], trail: Trail) -> list[Episode]:
    """Those of one shape that show a flake though no commit ran twice; none, if they do not."""
    if len(episodes) < 3:
        return []
    on_default = [episode for episode in episodes if episode.on_default]
    if frequent := _frequent(on_default, trail):
        return frequent
    brief = list({each.code: each for each in reversed(on_default) if each.row <= 2}.values())
    ended = [episode for episode in brief if episode.ending != "open"]
    if not ended:
        return []
    alike = len(ended) == 3 and len({episode.first.failure.signature for episode in ended}) == 1
    if _two_singles(ended) and (len(ended) >= 4 or alike):
        return ended
    # Other branches help only if this shape never was a lasting break that they could inherit.
    if any(episode.row > 2 for episode in on_default):
        return []
    lone = [e for e in episodes if not e.on_default and e.tries == 1 and e.row <= 2]
    # One a branch, as above one a commit: the others may be the same mistake seen again.
    elsewhere = reversed(_without_echoes(lone, on_default, trail))
    scattered = brief + list({e.first.execution.place.branch: e for e in elsewhere}.values())
    failures = sum(episode.tries for episode in scattered)
    if len(scattered) < 3 or failures < 4 or not _two_singles(scattered):
        return []
    # A flake fails on the default branch as often as anywhere. A test that pull requests keep
    # breaking does not.
    default_share = trail.passes(trail.timeline.on_default) / max(trail.passes(trail.ran), 1)
    on_default_failures = sum(episode.tries for episode in brief)
    chance = scipy.special.bdtr(on_default_failures, failures, default_share)
    return scattered if chance >= 0.05 else []


def _frequent(on_default: list[Episode], trail: Trail) -> list[Episode]:
    """A flake that mostly fails has few lone failures, but streaks that its rate explains."""
    passes = trail.passes(trail.timeline.on_default)
    if 2 * len(trail.sightings) < passes and not trail.timeline.has_variants:
        return []  # Most flakes are nowhere near the rate asked for below.
    one_a_commit = {episode.code: episode for episode in reversed(on_default)}.values()
    ended = [episode for episode in one_a_commit if episode.ending != "open"]
    if len(ended) < 4:
        return []
    usual = median_low(episode.tries for episode in ended)
    typical = [episode for episode in ended if episode.tries <= 3 * usual]
    failures = sum(len(episode.sightings) for episode in typical)
    rate = failures / (
        failures + trail.passes(trail.timeline.on_default & trail.variants_of(ended))
    )
    return typical if rate >= 0.4 and rate ** (usual - 1) >= 0.25 and len(typical) >= 4 else []


def _two_singles(episodes: list[Episode]) -> bool:
    singles = (episode for episode in episodes if episode.tries == 1)
    return len(list(islice(singles, 2))) == 2


def _without_echoes(
    episodes: list[Episode], on_default: list[Episode], trail: Trail
) -> list[Episode]:
    """An echo may be a default-branch break, seen before its merge or inherited after it."""
    timeline = trail.timeline
    passes = np.flatnonzero(trail.passed & timeline.on_default)
    # Passes are counted by commit, since the variants of one commit come all together.
    passes = passes[np.diff(timeline.codes[passes], prepend=-1) != 0]
    breaks = passes.searchsorted([episode.first.at for episode in on_default]).tolist()
    echoing = {count + later for count in breaks for later in range(_ECHO_RUNS)}
    counts = passes.searchsorted([episode.first.at for episode in episodes]).tolist()
    return [each for each, count in zip(episodes, counts, strict=True) if count not in echoing]


def _admit_lookalikes(found: Flakiness, eligible: list[Episode], trail: Trail) -> None:
    """Shortest first, each judged at the rate of those before it: breaks never vouch for breaks."""
    candidates = [
        episode
        for episode in eligible
        if not episode.in_burst
        or all(sighting.burst in (None, MIXED, RUNNER) for sighting in episode.sightings)
    ]
    found.passes = trail.passes(trail.variants_of(candidates))
    found.passes += len([episode for episode in candidates if episode.ending == "retry"])
    passed_on = np.bincount(trail.timeline.variants[trail.passed_in_time]).nonzero()[0].tolist()
    rest = [e for e in candidates if e not in found.episodes and e.variant in passed_on]
    # Any rate explains a lone failure.
    found.admit([each for each in rest if each.row == 1 and each.first.failure in found.known])
    for episode in sorted([each for each in rest if each.row > 1], key=attrgetter("row")):
        if found.explains(episode):
            found.episodes.add(episode)
            found.failures += episode.attempts
