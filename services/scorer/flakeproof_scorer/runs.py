"""What a judge says of one run."""

from collections.abc import Iterator
from typing import Any

from flakeproof_scorer.history import Execution
from flakeproof_scorer.judge import Judge
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.verdicts import RunCounted, RunScored, ScoredFailure
from flakeproof_shared.times import moment


class JudgedRun:
    def __init__(self, judge: Judge, run_id: str) -> None:
        self._judge = judge
        executions = sorted(judge.history.runs[run_id], key=judge.timeline.position.__getitem__)
        self._executions = executions
        problems = sorted({text for each in executions for text in each.unreadable})
        empty = not any(len(each.roster.ids) for each in executions)
        started = min(each.time for each in executions)
        self._summary: dict[str, Any] = {
            "repo": judge.repo,
            "run_id": run_id,
            "commit": executions[0].place.commit,
            "branch": executions[0].place.branch,
            "unreadable": problems or ["no test ran"] * empty,
            "started": moment(started) if started > 0 else None,
            "attempt": max(each.place.attempt for each in executions),
            "pull_request": max(each.pull_request for each in executions),
            "fork": executions[0].from_fork,
            "backfill": all(each.backfill for each in executions),
        }
        self._changed_files = sorted({path for each in executions for path in each.changed_files})

    def counted(self, revision: int = 1) -> RunCounted:
        failures = [failure for each in self._executions for failure in each.failures.values()]
        retried = sum(failure.passed_on_retry for failure in failures)
        failed = len(failures) - retried
        return RunCounted(
            **self._summary,
            revision=revision,
            passed=sum(len(execution.roster.ids) for execution in self._executions) - failed,
            failed=failed,
            skipped=sum(execution.skipped for execution in self._executions),
            passed_on_retry=retried,
        )

    def scored(self, revision: int = 1) -> RunScored:
        return RunScored(
            **self._summary,
            revision=revision,
            changed_files=self._changed_files,
            commit_message=self._executions[0].commit_message,
            failures=[failure for each in self._executions for failure in self._scored(each)],
        )

    def gist(self) -> str:
        """Changes when `scored` is worth a new revision, and needs no failure's text."""
        assessments, faults = self._judge.assessments, self._judge.history.runner_faults
        facts = [str(self._summary), self._executions[0].commit_message, *self._changed_files]
        for execution in (each for each in self._executions if each.failures):
            facts.append(f"{execution.place} {faults.get(execution.place[:4])}")
            facts += sorted(
                f"{test_id} {mark.signature} {mark.passed_on_retry} {mark.failed_attempts} "
                f"{mark.changed_file} {assessments[test_id].findings.gist(execution)}"
                for test_id, mark in execution.failures.items()
            )
        return digest(*facts)

    def _scored(self, execution: Execution) -> Iterator[ScoredFailure]:
        _, attempt, job, variant, commit, _ = execution.place
        runner_fault = self._judge.history.runner_faults.get(execution.place[:4])
        for failure in sorted(execution.told().values(), key=lambda f: (f.name, f.test_id)):
            assessment = self._judge.assessments[failure.test_id]
            yield ScoredFailure(
                commit=commit,
                attempt=attempt,
                job=job,
                variant=variant,
                status=assessment.shared.status,
                flake_probability=assessment.shared.flake_probability,
                owners=failure.owners,
                failure=failure,
                finding=assessment.findings[execution],
                runner_fault=runner_fault,
            )
