"""What pytest allows besides: its own account of the run, retries, and repeats of new tests."""

from pathlib import Path
from typing import Any

from flakeproof.ci.github import Note
from flakeproof.run.job import Job, say
from flakeproof.run.new_tests import base_commit, new_among
from flakeproof.run.pytest_command import PytestCommand
from flakeproof.run.repeats import Repeats
from flakeproof.run.ruling import NO_REPORT, Facts, Ruling
from flakeproof.run_folders import read_reports
from flakeproof_shared.documents import counted
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.runs import PytestOrder


def conclude(job: Job, pytest: PytestCommand, facts: Facts, reports: list[Path]) -> int:
    record, args = pytest.record(), job.args
    if record is None:
        facts.doubts.append("pytest did not reach its end")
        return job.conclude(facts, reports)
    facts.doubts += ["the run was stopped early"] * record["stopped"]
    facts.doubts += ["a check besides the tests failed"] * record["other_failures"]
    facts.doubts += ["a subtest failed, and the report does not say which"] * record["subtests"]
    # A test can fail in its teardown too, and has a signature for one failure only.
    if len(record["failed"]) != len(facts.failures):
        facts.doubts.append(
            "pytest counted more failures, or fewer, than the report has failed tests"
        )
    order = (
        PytestOrder(workers=record["workers"], seeds=record["seeds"]) if record["failed"] else None
    )
    if facts.report_problems or (facts.exit_code and (facts.doubts or facts.exit_code != 1)):
        return job.conclude(facts, reports, order)

    repeats = Repeats(pytest, record["coverage"], args.repeat_seconds, say)
    failing = set(record["failed"])
    for number in range(1, args.retries + 1):
        what = f"retry {number} of {args.retries}, for {counted(len(failing), 'failed test')}"
        still = repeats.run(failing, what) if failing else None
        if still is None:
            break
        failing = still
    retried = bool(repeats.attempts)
    ruling = _check_new(job, repeats, record) if args.check_new else None
    if repeats.attempts:
        reports = [repeats.merged_into(report) for report in reports]
    if retried:
        before, facts.failures = facts.failures, job.failures_in(read_reports(reports))
        facts.confirmed = {failure.test_id for failure in facts.failures}
        facts.recovered = [failure for failure in before if failure.test_id not in facts.confirmed]
    return job.conclude(facts, reports, order, ruling)


def _check_new(job: Job, repeats: Repeats, record: dict[str, Any]) -> Ruling | None:
    """A new test must pass every time. Neither a retry nor quarantine excuses it."""
    try:
        base = base_commit(job.args.base, job.settings.default_branches)
    except BadInput as error:
        return Ruling(1 if record["failed"] else NO_REPORT, str(error))
    new = new_among([*record["passed"], *record["failed"]], Path(record["root"]), base)
    failed, times = set(new) & set(record["failed"]), job.args.check_new
    these = counted(len(new), "new test")
    for number in range(1, times + 1):
        if failed or not new:
            break
        result = repeats.run(new, f"repeat {number} of {times}, for {these}")
        if result is None:
            return Ruling(1, f"the new tests got through only {number - 1} of {times} repeats")
        failed = result
    if not failed:
        say(f"{these} passed {counted(times, 'more time')}" if new else "there are no new tests")
        return None
    notes = [
        Note(name, False, "it is new, and does not always pass", name.partition("::")[0], None)
        for name in sorted(failed)
    ]
    return Ruling(1, f"{counted(len(failed), 'new test')} did not always pass", notes)
