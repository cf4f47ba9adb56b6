"""One test's episodes, seen beside each other and beside its passes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from flakeproof_scorer.bursts import Bursts
from flakeproof_scorer.episodes import Episode, Episodes, Sighting
from flakeproof_scorer.history import Mask, Times
from flakeproof_scorer.timeline import Timeline
from flakeproof_shared.messages.feedback import VerdictCorrected

_TOO_REGULAR = 12


class Trail:
    """One test's way through the timeline as it now is."""

    def __init__(self, cut: Episodes, ran: Mask, timeline: Timeline, bursts: Bursts) -> None:
        cut.catch_up(ran, timeline, bursts)
        self.test_id, self.timeline, self.bursts, self.ran = cut.test_id, timeline, bursts, ran
        self.sightings, self.episodes, self.outages = cut.sightings, cut.ordinary, cut.outages
        self.episode_of, self._by_job = cut.of, cut.by_job
        self.failed_at, self.attempts, self.retried, _ = cut.columns
        self.marks = timeline.history.marks[cut.test_id].values()
        self.passed = ran & ~timeline.from_fork
        """Where it passed at the first try, forks aside."""
        self.passed[self.failed_at] = False
        everything = self.episodes + self.outages
        self.unended = [episode for episode in everything if episode.passed_at is None]
        ends = [episode.passed_at for episode in everything if episode.passed_at]
        telling = np.concatenate([self.failed_at, np.array(ends, dtype=np.intp)])
        self.horizon = float(timeline.times[telling].max())
        """The time of its last failure, or of the pass that followed. No later run bears on a
        verdict, so that a quiet test need not be judged again after every run."""
        self.passed_in_time = self.passed & (timeline.times <= self.horizon)
        self.too_regular = self._too_regular(cut)
        for episode in everything:
            episode.tries = episode.row = episode.attempts
        if timeline.has_variants or cut.by_job:
            self._count_other_variants()
        self._count_other_branches()

    @cached_property
    def failed_on_default(self) -> bool:
        return any(episode.on_default for episode in self.episodes)

    def passes(self, where: Mask) -> int:
        return int(np.count_nonzero(self.passed_in_time & where))

    def corrected(self) -> Iterator[tuple[Sighting, VerdictCorrected]]:
        """The failures that a person has given a verdict."""
        if corrections := self.timeline.history.corrections.get(self.test_id):
            for sighting in self.sightings:
                if said := corrections.get(sighting.execution.place.run_id):
                    yield sighting, said

    def variants_of(self, episodes: Collection[Episode]) -> Mask:
        """Where it ran on any variant that these episodes were seen on."""
        if not self.timeline.has_variants:
            return self.ran
        seen = np.zeros(len(self.ran), dtype=bool)
        seen[list({episode.variant for episode in episodes})] = True
        where: Mask = seen.take(self.timeline.variants) & self.ran
        return where

    def has_passed_since(self, episode: Episode) -> bool:
        """On any branch, but on its own variant, which may be told only by the job's name."""
        at, jobs = episode.last.at, self.timeline.jobs
        passed = self.passed[at:] & self.variants_of([episode])[at:]
        return bool((passed & (jobs[at:] == jobs[at]) if self._by_job else passed).any())

    def _too_regular(self, cut: Episodes) -> set[Episode]:
        """Those in a long row of commits that each seem to fail once and pass once.

        Nothing says for sure that a repeated name is a retry, or that a second run is a rerun.
        """
        timeline = self.timeline
        repeats = {mark for mark in self.marks if mark.repeated and mark.passed_on_retry}
        if len(self.sightings) < _TOO_REGULAR or not (repeats or timeline.has_repeats):
            return set()
        lanes = timeline.lanes(cut.by_job)
        ran = lanes.order[cut.undisturbed(self.ran).take(lanes.order)]
        failed, repeated = np.zeros((2, len(self.ran)), dtype=bool)
        failed[self.failed_at] = True
        if repeats:
            repeated[self.failed_at] = [each.failure in repeats for each in self.sightings]
        # Commits are numbered on through each lane, with a gap before the next.
        codes, numbers = timeline.codes[ran], lanes.numbers[ran]
        commit_of = np.zeros(len(ran), dtype=np.intp)
        commit_of[1:] = np.cumsum((codes[1:] != codes[:-1]) + 2 * (numbers[1:] != numbers[:-1]))
        at, commits = ran[failed[ran]], commit_of[failed[ran]]
        runs, failures = np.bincount(commit_of)[commits], np.bincount(commits)[commits]
        unlabelled = np.bincount(commit_of, timeline.attempts[ran] > 1)[commits] == 0
        regular = (repeated[at] & (runs == failures)) | (unlabelled & (runs == 2) & (failures == 1))
        if np.count_nonzero(regular) < _TOO_REGULAR:
            return set()
        row = np.cumsum(np.diff(commits[regular], prepend=0) > 1)
        in_long_row = at[regular][np.bincount(row)[row] >= _TOO_REGULAR]
        return {self.episode_of[timeline.executions[each]] for each in in_long_row.tolist()}

    def _count_other_variants(self) -> None:
        """Failing on every variant of a commit is failing that many times in a row."""
        spared = np.zeros(len(self.ran), dtype=bool)
        spared[self.timeline.codes[self.passed]] = True
        spared[[episode.code for episode in self.episodes if episode.cleared]] = True
        stricken = [episode for episode in self.episodes if not spared.item(episode.code)]
        tries: Counter[int] = Counter()
        for episode in stricken:
            tries[episode.code] += episode.first.failure.failed_attempts
        for episode in stricken:
            episode.tries = episode.row = max(episode.tries, tries[episode.code])

    def _count_other_branches(self) -> None:
        """A test that now fails every time does so once on each of many branches."""
        timeline, by_job = self.timeline, self._by_job
        own = [each for each in self.episodes if not each.cleared and not each.from_fork]
        elsewhere = [episode for episode in own if not episode.on_default]
        if not elsewhere:
            return
        passed = self.passed.copy()
        passed[[e.last.at for e in self.episodes if e.ending == "retry" and not e.from_fork]] = True
        _count_between(own, timeline.times[passed])
        if timeline.has_variants or by_job:
            # It may fail every time on one variant, and go on passing on the others.
            kinds = timeline.variants * len(passed) + timeline.jobs * by_job
            by_kind: dict[int, list[Episode]] = defaultdict(list)
            for episode in own:
                by_kind[kinds.item(episode.last.at)].append(episode)
            for kind, episodes in by_kind.items():
                _count_between(episodes, timeline.times[passed & (kinds == kind)])
        # A branch that was cut while the default one was failing may have inherited that.
        lasting = [each for each in own if each.on_default and each.tries > 1]
        if not lasting:
            return
        begins = np.array([each.first.execution.time for each in lasting])
        ends = np.array([timeline.times[e.passed_at] if e.passed_at else np.inf for e in lasting])
        starts = [episode.first.execution for episode in elsewhere]
        moments = np.array([(timeline.branch_began[e.place.branch], e.time) for e in starts]).T
        during = ((begins <= moments[..., None]) & (moments[..., None] <= ends)).any(axis=0)
        inherited = (during * np.array([each.tries for each in lasting])).max(axis=1)
        for episode, row in zip(elsewhere, inherited.tolist(), strict=True):
            if row > episode.row:
                episode.row = row


def _count_between(episodes: list[Episode], pass_times: Times) -> None:
    """Episodes with no pass between them are one row."""
    gaps = np.sort(pass_times).searchsorted([each.last.execution.time for each in episodes])
    rows = np.bincount(gaps, [each.last.failure.failed_attempts for each in episodes])
    for episode, row in zip(episodes, rows.astype(int)[gaps].tolist(), strict=True):
        if row > episode.row:
            episode.row = row
