"""Keeps every judgement in step with a growing history.

The judgements are a function of the history alone, so the order of arrival cannot matter. For
speed, only the tests that new runs can affect are assessed again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from flakeproof_scorer.assessment import Assessment, assess
from flakeproof_scorer.bursts import BurstFinder, Bursts, cause_in
from flakeproof_scorer.episodes import Episodes
from flakeproof_scorer.findings import Findings
from flakeproof_scorer.history import Execution, History, Source, ids_of
from flakeproof_scorer.incidents import IncidentFinder
from flakeproof_scorer.quarantine_list import listed
from flakeproof_scorer.timeline import Timeline
from flakeproof_scorer.trails import Trail
from flakeproof_shared.messages.feedback import Feedback, RunnerFaulted
from flakeproof_shared.messages.quarantine import QuarantineEntry
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.messages.verdicts import Incident
from flakeproof_shared.settings import Settings


@dataclass
class Changes:
    """What may differ since the last update."""

    runs: set[str]
    tests: set[str]
    incidents: bool


class Judge:
    def __init__(self, repo: str, settings: Settings) -> None:
        self.repo = repo
        self.settings = settings
        self.history = History(settings.default_branches)
        self.assessments: dict[str, Assessment] = {}
        self._start_over()

    def _start_over(self) -> None:
        self.timeline = Timeline(self.history)
        self._finder = BurstFinder()
        self._bursts: Bursts = {}
        self._incidents = IncidentFinder(self.timeline)
        self._episodes: dict[str, Episodes] = {}
        self._unplaced = list(self.history.executions.values())
        self._touched: set[Execution] = set()
        self._noted: set[str] = set()
        self._touches = 0
        """Each could have brought a test one pass."""
        self._due: dict[str, int] = {}

    def add(self, part: RunRecorded, source: Source | None = None) -> None:
        """With a `source` to ask for the text of its failures, that is not kept."""
        self._touched.add(self.history.add(part, source))

    def note(self, feedback: Feedback) -> None:
        self.history.note(feedback)
        if isinstance(feedback, RunnerFaulted):
            self._touched.update(self.history.runs.get(feedback.run_id, ()))
        elif feedback.test_id in self.history.failed_in:
            self._noted.add(feedback.test_id)

    def forget(self, run_ids: Collection[str]) -> None:
        """Call it just after an update. The next one says what has changed without these runs."""
        self.history.forget(run_ids)
        for test_id in self.assessments.keys() - self.history.failed_in.keys():
            del self.assessments[test_id]
        self._start_over()

    def update(self) -> Changes:
        touched, self._touched = self._touched, set()
        runs = {execution.place.run_id for execution in touched}
        touched.update(self._unplaced)
        self._unplaced = []
        self._touches += len(touched)
        self.history.merge_rosters()
        before, self._bursts = self._bursts, self._finder.find(touched)
        reshaped = {
            execution
            for execution in {*before, *self._bursts}
            for old, new in [(before.get(execution), self._bursts.get(execution))]
            if old is not new and old != new
        }
        moved = self.timeline.update(touched)
        self.timeline.disturb(reshaped)
        tests = self._stale(moved) | self._noted
        tests.update(*(execution.failures for execution in touched | reshaped))
        self._noted = set()

        revised = self._reassess(sorted(tests))
        runs.update(execution.place.run_id for execution, _ in revised)
        grave = {each for each, gist in revised if each in self._bursts or "defect" in gist}
        self._incidents.note(grave | moved | reshaped)
        # A late pass can split an incident in two, and change no verdict.
        earliest = min((execution.time for execution in touched), default=np.inf)
        late = bool(np.any(self.timeline.times > earliest))
        in_burst = not touched.isdisjoint(self._bursts)
        return Changes(runs, tests, bool(grave or reshaped or in_burst or late))

    def _stale(self, moved: set[Execution]) -> set[str]:
        """The tests whose assessment a pass in one of these executions could change."""
        if not moved:
            return set()
        earliest = min(self.timeline.first_seen[execution.code][0] for execution in moved)
        latest = max(execution.time for execution in moved)
        branches = {execution.place.branch for execution in moved}
        waiting = [
            test_id
            for test_id, known in self.assessments.items()
            if known.horizon >= earliest
            or not branches.isdisjoint(known.waiting_on)
            or (known.nomination and known.nomination.quiet_from <= latest)
        ]
        wanted, ran = ids_of(waiting), np.zeros(len(waiting), dtype=bool)
        for roster in {execution.roster for execution in moved}:
            ran |= roster.holds(wanted)
        due = (test_id for test_id, due in self._due.items() if due <= self._touches)
        return {*due, *compress(waiting, ran.tolist()), *self._resized(moved)}

    def _resized(self, moved: set[Execution]) -> Iterator[str]:
        """The nominated tests that ran in a job of another size than their entries give."""
        usual = {
            test_id: known.nomination.entry.usual_tests
            for test_id, known in self.assessments.items()
            if known.nomination
        }
        wanted, sizes = ids_of(usual), np.array(list(usual.values()))
        for roster in {execution.roster for execution in moved}:
            yield from compress(usual, (roster.holds(wanted) & (sizes != len(roster.ids))).tolist())

    def _reassess(self, test_ids: list[str]) -> set[tuple[Execution, str]]:
        """Return where findings changed, with their gists before and after."""
        compared: set[tuple[Findings | None, Findings]] = set()
        revised: set[tuple[Execution, str]] = set()
        for new in self._assessed(test_ids):
            test_id = new.test_id
            old, self.assessments[test_id] = self.assessments.get(test_id), new
            if new.quiet_in is None:
                self._due.pop(test_id, None)
            else:
                self._due[test_id] = self._touches + new.quiet_in
            if (pair := (old.findings if old else None, new.findings)) not in compared:
                compared.add(pair)
                revised |= (old.findings.gists if old else {}).items() ^ new.findings.gists.items()
        return {pair for pair in revised if pair[0] in self.timeline.position}

    def _assessed(self, test_ids: list[str]) -> Iterator[Assessment]:
        """Tests with one history, as an outage leaves thousands, are assessed as one."""
        twins: dict[tuple[bytes, object], list[str]] = defaultdict(list)
        for test_id, attendance in zip(test_ids, self.timeline.attendance(test_ids), strict=True):
            twins[attendance, self._course(test_id)].append(test_id)
        for (attendance, _), alike in twins.items():
            ran, shared = self.timeline.ran(attendance), None
            for test_id in alike:
                if shared and not shared.nomination:
                    yield Assessment(test_id, *shared[1:])
                    continue
                episodes = self._episodes.get(test_id) or Episodes(test_id)
                trail = Trail(episodes, ran, self.timeline, self._bursts)
                shared = assess(trail, self.settings.quarantine)
                if len(alike) == 1 or shared.nomination:
                    self._episodes[test_id] = episodes
                yield shared

    def _course(self, test_id: str) -> object:
        """Equal only for tests whose failures no rule could tell apart."""
        history = self.history
        has_feedback = test_id in history.corrections or test_id in history.decisions
        if has_feedback or test_id in history.fixes or test_id in self._episodes:
            return test_id
        # Hashes are only ever compared with the same test's, so their pattern is all that counts.
        seen: dict[str, int] = {}
        return tuple(
            (
                execution,
                cause_in(self._bursts, execution, test_id),
                (mark.symptom, mark.changed_file),
                (mark.failed_attempts, mark.passed_on_retry, mark.repeated),
                seen.setdefault(mark.signature, len(seen)),
                seen.setdefault(mark.shape, len(seen)),
                seen.setdefault(mark.error, len(seen)),
            )
            for execution in history.failed_in[test_id]
            for mark in [execution.failures[test_id]]
        )

    def quarantine(self, now: float) -> list[QuarantineEntry]:
        nominations = (
            (each.nomination, self.history.decisions.get(test_id))
            for test_id, each in self.assessments.items()
            if each.nomination
        )
        return listed(nominations, self.settings, now)

    def incidents(self) -> list[Incident]:
        return self._incidents.find(self._bursts, self.assessments)
