"""What quarantine would have done, knowing at each build only the builds before it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from flakeproof.scan.judging import Scan
from flakeproof.scan.reading import REPO
from flakeproof.terminal import tracked
from flakeproof_scorer.history import Execution
from flakeproof_scorer.judge import Judge
from flakeproof_shared.messages.runs import Failure, RunRecorded
from flakeproof_shared.settings import Settings


@dataclass
class Backtest:
    builds: int = 0
    red_builds: int = 0
    builds_saved: int = 0
    """Red only through failures that the list of the day covered."""
    real_failures_hidden: list[dict[str, str]] = field(default_factory=list)
    """Failures in those builds that the whole history shows to be defects."""
    unsettled_failures_hidden: int = 0
    """Failures in those builds that are still `unknown`."""


def backtest(parts: Sequence[RunRecorded], hindsight: Scan, settings: Settings) -> Backtest:
    final = {(run, each.attempt, each.test_id): each.verdict for run, each in hindsight.failures}
    builds: dict[tuple[str, int], dict[str, RunRecorded]] = defaultdict(dict)
    for part in parts:
        builds[part.details.run_id, part.details.attempt][part.part_id] = part
    executions = _executions_by_build(hindsight.judge)
    judge, result = Judge(REPO, settings), Backtest(len(executions))
    for (run_id, attempt), jobs in tracked(executions.items(), "Replaying", len(executions)):
        red = [each for job in jobs for each in job.told().values() if not each.passed_on_retry]
        result.red_builds += bool(red)
        complete = not any(job.unreadable for job in jobs)
        if red and complete and all(_is_familiar(each, judge) for each in red):
            judge.update()
            listed = {entry.test_id: entry for entry in judge.quarantine(jobs[0].time)}
            if all(
                each.test_id in listed
                and not listed[each.test_id].objection(each, jobs[0].place.branch)
                for each in red
            ):
                result.builds_saved += 1
                for failure in red:
                    verdict = final[run_id, attempt, failure.test_id]
                    result.unsettled_failures_hidden += verdict == "unknown"
                    if verdict == "defect":
                        result.real_failures_hidden.append({"run": run_id, "name": failure.name})
        for part in builds[run_id, attempt].values():
            judge.add(part)
    return result


def _is_familiar(failure: Failure, judge: Judge) -> bool:
    """No list covers a new way of failing, so that needs no judging."""
    marks = judge.history.marks.get(failure.test_id, {}).values()
    return any(failure.signature == each.signature or failure.shape == each.shape for each in marks)


def _executions_by_build(judge: Judge) -> dict[tuple[str, int], list[Execution]]:
    """In the order in which they ran."""
    builds: dict[tuple[str, int], list[Execution]] = defaultdict(list)
    for execution in sorted(judge.timeline.executions, key=lambda each: each.time):
        builds[execution.place[:2]].append(execution)
    return builds
