"""flakeproof run --report GLOB -- CMD...

The tests start first. Everything else is imported while they run.
"""

import argparse
import sys
import threading
from concurrent.futures import Future
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from flakeproof.run.flags import add_shared_flags
from flakeproof.run.process import run_command, tests_environment
from flakeproof.run.pytest_command import PytestCommand
from flakeproof.run.reports import find_reports, written_from_now
from flakeproof.run.runners import TROUBLE, left_undone, runner_of
from flakeproof_shared.errors import BadInput

if TYPE_CHECKING:
    from flakeproof.run.job import Job


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --report GLOB [OPTION ...] -- CMD ..."
    parser.add_argument(
        "--report",
        action="append",
        required=True,
        metavar="GLOB",
        help="the reports that CMD writes",
    )
    parser.add_argument("command", metavar="CMD", nargs="+", help="the test command, after --")
    pytest = parser.add_argument_group("under pytest")
    pytest.add_argument("--retries", type=int, default=0, metavar="N", help="rerun failed tests")
    pytest.add_argument("--check-new", type=int, default=0, metavar="N", help="repeat new tests")
    pytest.add_argument("--base", metavar="REF", help="what new tests are new against")
    pytest.add_argument(
        "--repeat-seconds", type=float, default=300, metavar="S", help="for both (default: 300)"
    )
    add_shared_flags(parser)


def run(args: argparse.Namespace) -> int:
    with TemporaryDirectory(prefix="flakeproof-run-") as scratch:
        pytest = PytestCommand.of(args.command, Path(scratch))
        if (args.retries or args.check_new) and not pytest:
            raise BadInput("--retries and --check-new need a command that runs pytest directly")
        is_fresh = written_from_now(args.report)
        preparing: Future[Job] = Future()
        threading.Thread(target=_prepare, args=(args, preparing), daemon=True).start()
        try:
            command = pytest.command if pytest else args.command
            finished = run_command(
                command, pytest.environment() if pytest else tests_environment(), TROUBLE
            )
        except OSError as error:
            print(f"flakeproof: cannot run {args.command[0]}: {error.strerror}", file=sys.stderr)
            return 127 if isinstance(error, FileNotFoundError) else 126
        try:
            job = preparing.result()
        except BadInput as error:
            print(f"flakeproof: {error}", file=sys.stderr)
            return finished.exit_code or 2
        found, codes = find_reports(args.report, is_fresh), runner_of(args.command)[0].failure_codes
        facts, reports = job.facts(found, finished.exit_code, codes)
        interrupted = ["the run was interrupted"] * finished.interrupted
        facts.doubts[:0] = [
            *interrupted,
            *sorted(finished.signs),
            *filter(None, [left_undone(args.command)]),
        ]
        if pytest is None:
            return job.conclude(facts, reports)
        from flakeproof.run.pytest_job import conclude

        return conclude(job, pytest, facts, reports)


def _prepare(args: argparse.Namespace, preparing: "Future[Job]") -> None:
    try:
        from flakeproof.run.job import Job

        job = Job(args)
    except BaseException as error:
        preparing.set_exception(error)
        return
    preparing.set_result(job)
    if job.server:
        job.server.catch_up()
