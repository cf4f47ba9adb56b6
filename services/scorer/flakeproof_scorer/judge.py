"""Keeps every judgement in step with a growing history.

The judgements are a function of the history alone, so the order of arrival cannot matter. For
speed, only the tests that new runs can affect are assessed again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from flakeproof_scorer.assessment import Assessment, assess
from flakeproof_scorer.bursts import BurstFinder, Bursts
from flakeproof_scorer.episodes import Trail, trail_of
from flakeproof_scorer.findings import Finding, verdict_of
from flakeproof_scorer.history import Execution, History, Timeline, moment, pack
from flakeproof_scorer.incidents import IncidentFinder
from flakeproof_scorer.quarantine_list import listed
from flakeproof_shared.messages.feedback import Feedback, RunnerFaulted
from flakeproof_shared.messages.quarantine import QuarantineEntry
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.messages.verdicts import (
    Decision,
    Incident,
    RunCounted,
    RunScored,
    ScoredFailure,
)
from flakeproof_shared.settings import Settings


@dataclass
class Changes:
    """What may differ since the last update."""

    runs: set[str] = field(default_factory=set)
    tests: set[str] = field(default_factory=set)
    incidents: bool = False


def gist(finding: Finding | None) -> str:
    """What of a finding is worth a new revision. Its wording shifts with every run."""
    if isinstance(finding, Decision):
        return f"{finding.verdict} {finding.category} {finding.decided_by}"
    return f"open {finding.excusable} {finding.passed_since}" if finding else ""


class Judge:
    def __init__(self, repo: str, settings: Settings) -> None:
        self.repo = repo
        self.settings = settings
        self.history = History(settings.default_branches)
        self.timeline = Timeline(self.history)
        self.assessments: dict[str, Assessment] = {}
        self._finder = BurstFinder()
        self._bursts: Bursts = {}
        self._incidents = IncidentFinder()
        self._touched: set[Execution] = set()
        self._noted: set[str] = set()
        self._due: dict[str, int] = {}

    def add(self, part: RunRecorded, packed_ids: bytes | None = None) -> None:
        execution = self.history.add(part, packed_ids or pack(part.test_ids))
        self._finder.add(execution)
        self._touched.add(execution)

    def note(self, feedback: Feedback) -> None:
        self.history.note(feedback)
        if isinstance(feedback, RunnerFaulted):
            self._touched.update(self.history.runs.get(feedback.run_id, ()))
        elif feedback.test_id in self.history.failed_in:
            self._noted.add(feedback.test_id)

    def update(self) -> Changes:
        touched, self._touched = self._touched, set()
        self.timeline = Timeline(self.history)
        before, self._bursts = self._bursts, self._finder.find()
        reshaped = {
            execution
            for execution in {*before, *self._bursts}
            for old, new in [(before.get(execution), self._bursts.get(execution))]
            if old is not new and old != new
        }
        changes = Changes({execution.place.run_id for execution in touched}, self._stale(touched))
        changes.tests.update(test for each in touched | reshaped for test in each.failures)
        changes.incidents = bool(reshaped) or any(each in self._bursts for each in touched)
        changes.tests.update(self._noted)
        self._noted.clear()
        for trail in self.trails(sorted(changes.tests)):
            test_id = trail.test_id
            old = self.assessments[test_id].findings if test_id in self.assessments else {}
            new = self.assessments[test_id] = assess(trail, self.settings.quarantine)
            if new.quiet_in is None:
                self._due.pop(test_id, None)
            else:
                self._due[test_id] = len(self.history.executions) + new.quiet_in
            for execution, finding in new.findings.items():
                if gist(finding) != gist(old.get(execution)):
                    changes.runs.add(execution.place.run_id)
                    was_or_is = verdict_of(finding), verdict_of(old.get(execution, finding))
                    changes.incidents |= execution in self._bursts or "defect" in was_or_is
        # A late pass can split an incident in two, and change no verdict.
        earliest = min((execution.time for execution in touched), default=np.inf)
        changes.incidents |= bool(np.any(self.timeline.times > earliest))
        return changes

    def _stale(self, touched: set[Execution]) -> set[str]:
        """The tests whose assessment a pass in one of these executions could change."""
        if not touched:
            return set()
        earliest = min(self.timeline.first_seen[execution.code][0] for execution in touched)
        latest = max(execution.time for execution in touched)
        branches = {execution.place.branch for execution in touched}
        size = len(self.history.executions)
        return {test_id for test_id, due in self._due.items() if due <= size} | {
            test_id
            for test_id, known in self.assessments.items()
            if known.horizon >= earliest
            or not branches.isdisjoint(known.waiting_on)
            or (known.nomination and known.nomination.quiet_from <= latest)
        }

    def trails(self, test_ids: list[str]) -> Iterator[Trail]:
        for test_id, ran in zip(test_ids, self.timeline.ran(test_ids), strict=True):
            yield trail_of(test_id, ran, self.timeline, self._bursts)

    def quarantine(self, now: float) -> list[QuarantineEntry]:
        nominations = (
            (each.nomination, self.history.decisions.get(test_id))
            for test_id, each in self.assessments.items()
            if each.nomination
        )
        return listed(nominations, self.settings, now)

    def incidents(self) -> list[Incident]:
        return self._incidents.find(self.timeline, self._bursts, self.assessments)

    def scored(self, run_id: str) -> RunScored:
        executions = self._executions(run_id)
        return RunScored(
            **self._summary(executions),
            changed_files=sorted({path for each in executions for path in each.changed_files}),
            commit_message=executions[0].commit_message,
            failures=[
                ScoredFailure(
                    commit=execution.place.commit,
                    attempt=execution.place.attempt,
                    job=execution.place.job,
                    variant=execution.place.variant,
                    status=self.assessments[failure.test_id].standing.status,
                    flake_probability=self.assessments[failure.test_id].standing.flake_probability,
                    owners=failure.owners,
                    failure=failure,
                    finding=self.assessments[failure.test_id].findings[execution],
                    runner_fault=self.history.runner_faults.get(execution.place[:4]),
                )
                for execution in executions
                for failure in sorted(execution.failures.values(), key=lambda each: each.name)
            ],
        )

    def counted(self, run_id: str) -> RunCounted:
        executions = self._executions(run_id)
        failures = [failure for each in executions for failure in each.failures.values()]
        retried = sum(failure.passed_on_retry for failure in failures)
        failed = len(failures) - retried
        return RunCounted(
            **self._summary(executions),
            passed=sum(len(execution.roster.ids) for execution in executions) - failed,
            failed=failed,
            skipped=sum(execution.skipped for execution in executions),
            passed_on_retry=retried,
        )

    def _executions(self, run_id: str) -> list[Execution]:
        return sorted(self.history.runs[run_id], key=self.timeline.position.__getitem__)

    def _summary(self, executions: list[Execution]) -> dict[str, Any]:
        place = executions[0].place
        problems = sorted({text for each in executions for text in each.unreadable})
        empty = not any(len(each.roster.ids) for each in executions)
        started = min(each.time for each in executions)
        return {
            "repo": self.repo,
            "run_id": place.run_id,
            "revision": 1,
            "commit": place.commit,
            "branch": place.branch,
            "unreadable": problems or ["no test ran"] * empty,
            "started": moment(started) if started > 0 else None,
            "attempt": max(each.place.attempt for each in executions),
            "pull_request": max(each.pull_request for each in executions),
            "fork": executions[0].from_fork,
            "backfill": all(each.backfill for each in executions),
        }
