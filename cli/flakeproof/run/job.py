"""What follows the tests: read the reports, rule on the exit code, upload, and say so."""

import argparse
import os
import subprocess
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from flakeproof.ci.github import announce
from flakeproof.connection import has_server
from flakeproof.context import context_of
from flakeproof.run.reports import Found
from flakeproof.run.ruling import Facts, Ruling, rule
from flakeproof.run.server import Server
from flakeproof.run_folders import read_reports
from flakeproof.terminal import err, plain, word
from flakeproof.uploading import Client
from flakeproof_ingest.recording import record
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import is_commit_hash
from flakeproof_shared.messages.quarantine import QuarantineEntry, QuarantineList
from flakeproof_shared.messages.runs import Failure, PytestOrder, RunDetails
from flakeproof_shared.reports.bundle import Bundle

# A green job waits this long for the server, at most. A red one is not in a hurry.
_GREEN_SECONDS, _RED_SECONDS = 1.5, 5
_LISTED = 50


def say(text: str) -> None:
    err.print(plain(f"flakeproof: {text}"))


class Job:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.began = args, RunDetails(timestamp=datetime.now(UTC))
        self.context = context_of(args)
        self.settings, self.repo, *_ = self.context
        self.server: Server | None = None
        if has_server(self.settings):
            try:
                client = replace(Client.of(self.settings, self.repo), pauses=())
                self.server = Server(client, self.settings.data_dir)
            except (BadInput, OSError) as error:
                # A fork's pull request gets no secrets, and its tests must still be able to pass.
                say(f"the server is left out: {error}")

    def facts(
        self, found: Found, exit_code: int, codes: Collection[int] | None, watched: bool = True
    ) -> tuple[Facts, list[Path]]:
        """Also the files that are reports. With no `codes`, the exit code counts the failures."""
        detected = self.context.detected(found.fresh + found.stale)
        self.details = self.began.overridden_by(detected).overridden_by(self.context.flags)
        bundle = read_reports(found.fresh)
        reports = [path for path in found.fresh if str(path) not in bundle.ignored]
        cases = [case for report in bundle.reports for case in report.cases]
        failed = [case for case in cases if case.outcome == "failed"]
        facts = Facts(
            exit_code,
            self.args.failure_code or codes or {min(len(failed), 255)},
            self.details.branch,
            self.failures_in(bundle) if failed else [],
            [*found.problems, *(f"{name}: {reason}" for name, reason in bundle.unreadable)],
        )
        if not watched:
            facts.unwatched_tests = len({case.name for case in cases if case.outcome != "skipped"})
        if not cases and not facts.report_problems:
            facts.report_problems.append("the report is empty: it holds no tests")
        facts.doubts += [report.incomplete for report in bundle.reports if report.incomplete]
        facts.doubts += [
            f"{case.name} is no test's own failure" for case in failed if case.not_a_test
        ]
        facts.doubts += [
            f"{case.name} both failed and passed, and may be two tests"
            for case in cases
            if case.repeated and case.message and case.outcome == "passed"
        ]
        if len({case.name for case in failed}) < len(failed):
            facts.doubts.append("a test failed in several reports")
        if exit_code or failed:
            stale = read_reports(found.stale)
            left = [path for path in found.stale if str(path) not in stale.ignored]
            facts.doubts += [
                f"this run did not write {path}, whose tests may not have run" for path in left
            ]
            for hint in bundle.hints:
                say(hint)
        return facts, reports

    def failures_in(self, bundle: Bundle) -> list[Failure]:
        """Those that never passed, with the signatures that the server would give them."""
        return [each for each in record(self.repo, bundle, "").failures if not each.passed_on_retry]

    def conclude(
        self,
        facts: Facts,
        reports: Sequence[Path],
        order: PytestOrder | None = None,
        ruling: Ruling | None = None,
    ) -> int:
        started = time.monotonic()
        # Ruled before the upload, so that the list does not count this run's failure twice.
        ruling = ruling or rule(facts, self._quarantine)
        if self.server and reports:
            details = self.details.overridden_by(RunDetails(order=order))
            deadline = started + (_RED_SECONDS if facts.exit_code else _GREEN_SECONDS)
            try:
                say(self.server.upload(details, reports, deadline))
            except OSError as error:
                say(f"not uploaded: {error}")
        shadowed = self.args.shadow and bool(ruling.notes) and ruling.exit_code == 0
        self._tell(ruling, shadowed)
        return facts.exit_code or 1 if shadowed else ruling.exit_code

    def _quarantine(self) -> list[QuarantineEntry]:
        entries = []
        if file := self.args.quarantine:
            try:
                entries = QuarantineList.parse(file.read_text(encoding="utf-8-sig")).entries
            except (BadInput, OSError, UnicodeError) as error:
                say(f"no quarantine list: {file}: {error}")
        elif self.server:
            entries = self.server.quarantine(say)
        now = datetime.now(UTC)
        return [e for e in entries if e.expires > now and not self._has_fix(e)]

    def _has_fix(self, entry: QuarantineEntry) -> bool:
        """Unless git shows that this branch lacks it, it is taken to have it."""
        if not entry.fixed_in:
            return False
        if self.details.branch in ("", *self.settings.default_branches):
            return True
        if not is_commit_hash(entry.fixed_in):  # A name such as origin/main moves on.
            return True
        command = ["git", "merge-base", "--is-ancestor", "--end-of-options", entry.fixed_in, "HEAD"]
        return subprocess.run(command, capture_output=True, check=False).returncode != 1

    def _tell(self, ruling: Ruling, shadowed: bool) -> None:
        for note in sorted(ruling.notes, key=lambda each: each.forgiven)[:_LISTED]:
            would = "would forgive" if self.args.shadow else "forgiven"
            err.print(word(would if note.forgiven else "failed"), plain(f"{note.name}: {note.why}"))
        headline = (
            f"--shadow: {ruling.headline.replace('forgave', 'would forgive')}"
            if shadowed
            else ruling.headline
        )
        say(headline)
        # The reason after a colon may quote a report, and stays in the log.
        announce(
            os.environ,
            headline.partition(": ")[0] if not ruling.notes else headline,
            ruling.notes,
            self._redact,
        )

    def _redact(self, texts: list[str]) -> list[str]:
        from flakeproof_pii_gate.redactor import redactor_for

        return redactor_for(self.settings).redact(texts)
