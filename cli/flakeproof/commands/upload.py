"""flakeproof upload PATH..."""

import argparse
import os
import threading
from pathlib import Path

from flakeproof.context import context_of
from flakeproof.run.flags import add_shared_flags
from flakeproof.run.job import Job
from flakeproof.run.process import signs_in
from flakeproof.run.reports import find_reports, written_lately
from flakeproof.run.runners import TROUBLE
from flakeproof.run_folders import RunFiles, codeowners_in, find_runs
from flakeproof.terminal import complain, print_json, progress, say
from flakeproof.uploading import Client
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.runs import RunDetails


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="reports, logs, folders or globs")
    parser.add_argument(
        "--test-exit-code",
        type=int,
        metavar="N",
        help="the tests' exit code: rule on it as `run` does",
    )
    parser.add_argument("--test-output", type=Path, metavar="FILE", help="what the tests printed")
    parser.add_argument(
        "--backfill",
        action="store_true",
        default=None,
        help="this is past history: open no ticket, rerun nothing and tell no one",
    )
    add_shared_flags(parser)
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    if args.test_exit_code is not None:
        return _rule(args)
    for flag in ("quarantine", "shadow", "failure_code", "test_output"):
        if vars(args)[flag]:
            raise BadInput(f"--{flag.replace('_', '-')} needs --test-exit-code, to rule on")
    settings, repo, flags, found = context = context_of(args)
    runs = find_runs(args.paths)
    # In CI the files are this job's. Elsewhere they may be any history, of which git knows nothing.
    detected = context.detected() if found.system else RunDetails(codeowners=codeowners_in(Path()))
    if flags.run_id or flags.commit or detected.run_id:
        runs = _with_loose_files_joined(runs)
    client = Client.of(settings, repo)
    hinted: set[str] = set()
    sent: list[dict[str, object]] = []
    unreadable: list[tuple[str, str]] = []

    def note(path: Path, what: str, correlation_id: str) -> None:
        sent.append({"path": str(path), "sent": what, "correlation_id": correlation_id})
        if not args.json:
            say(f"{path}: {what} sent to {repo}")

    for files in runs:
        try:
            bundle = files.read()
        except (BadInput, OSError) as error:
            unreadable.append((str(files.path), str(error)))
            continue
        unreadable += bundle.unreadable
        # A run.json may describe any run, so none of this job's details is mixed into it.
        base = RunDetails(codeowners=detected.codeowners) if files.described else detected
        details = base.overridden_by(bundle.details).overridden_by(flags)
        for hint in set(bundle.hints) - hinted:
            progress(hint)
            hinted.add(hint)
        # A damaged file goes too, so that its run's verdict says that it is incomplete.
        if bundle.reports or (bundle.unreadable and details.run_id):
            reports = [each for each in files.reports if str(each) not in bundle.ignored]
            tests = sum(case.counted for report in bundle.reports for case in report.cases)
            note(files.path, f"{tests} tests", client.send_reports(details, reports))
        for log in files.logs:
            note(log, "a log", client.send_log(details, log))
    for name, reason in unreadable:
        complain(f"{name}: {reason}")
    if not sent and not unreadable:
        raise BadInput("none of the files is a test report")
    if args.json:
        problems = [{"file": name, "reason": reason} for name, reason in unreadable]
        print_json({"repo": repo, "uploads": sent, "unreadable": problems})
    return 2 if unreadable else 0


def _rule(args: argparse.Namespace) -> int:
    job = Job(args)
    if job.server:
        threading.Thread(target=job.server.catch_up, daemon=True).start()
    found = find_reports(args.paths, written_lately())
    facts, reports = job.facts(found, args.test_exit_code, {1}, watched=False)
    if args.test_output:
        facts.doubts += sorted(signs_in(args.test_output.read_bytes(), TROUBLE))
    code = job.conclude(facts, reports)
    if args.json:
        print_json({"repo": job.repo, "exit_code": code})
    return code


def _with_loose_files_joined(runs: list[RunFiles]) -> list[RunFiles]:
    loose = [each for each in runs if not each.described]
    if len(loose) < 2:
        return runs
    joined = RunFiles(
        Path(os.path.commonpath([each.path.absolute() for each in loose])),
        reports=[report for each in loose for report in each.reports],
        logs=[log for each in loose for log in each.logs],
    )
    return [*(each for each in runs if each.described), joined]
