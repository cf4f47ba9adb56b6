"""JUnit XML, in the dialects of its many producers."""

import re
from typing import IO

from flakeproof_shared.errors import BadInput
from flakeproof_shared.reports import xml
from flakeproof_shared.reports.junit_cases import Attributes, Cases, Suite, key_of, seconds_of
from flakeproof_shared.reports.junit_producers import HINTS, PRODUCERS, add_teardown_error
from flakeproof_shared.reports.names import joined
from flakeproof_shared.reports.report import (
    MAX_DEPTH,
    MAX_OTHER_FAILURES,
    MAX_TEXT_CHARS,
    Case,
    NotAReport,
    Report,
    count_in,
    moment_in,
)

_FINAL = {"failure", "error"}
_RETRIED = {"flakyFailure", "flakyError", "rerunFailure", "rerunError"}
_OUTPUT = {"system-out", "system-err"}
_NOT_RUN = {"notrun", "disabled", "skipped", "pending", "ignored"}
_FAILED = {"fail", "failed", "failure", "error"}
_ATTACHMENT = re.compile(r"\[\[ATTACHMENT\|([^\]\n|]{1,1000})")
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")


def read(stream: IO[bytes]) -> Report:
    return _Reader().read(stream)


class _Reader:
    def __init__(self) -> None:
        self.parser = xml.new_parser()
        self.report = Report("junit")
        self.cases = Cases()
        self.suites = [Suite()]
        self.depth = 0
        self.producer = ""
        self.shown = 0
        self.root_has_id = self.shows_retries = self.unexplained_skip = False
        self.annotated: Case | None = None
        self.attributes: Attributes = {}
        self.output = ""
        self.case: Case | None = None
        self.unopened: Attributes | None = None
        """A test case that has begun, and so far holds nothing."""
        self.failures: list[tuple[str, Attributes, list[str]]] = []
        self.room = 0
        self.silent_repeats: list[Case] = []

    def read(self, stream: IO[bytes]) -> Report:
        self.parser.StartElementHandler = self.open_root
        self.parser.EndElementHandler = self.close
        xml.feed(self.parser, stream)
        del self.parser  # It points back here, which would keep everything until a collection.
        self.report.expect_failures(self.suites[0].claimed, self.shown)
        self.cases.fill(self.report, self.producer)
        # Playwright notes why it skips a test, unless the run ended before the test's turn.
        if self.producer == "playwright" and self.unexplained_skip and self.shown:
            self.report.doubt("a test did not run, because something failed before it")
        if self.producer in HINTS and not self.shows_retries:
            self.report.hints.append(HINTS[self.producer])
        return self.report

    def open_root(self, tag: str, attributes: Attributes) -> None:
        if tag not in ("testsuites", "testsuite"):
            raise NotAReport
        self.producer = PRODUCERS.get(attributes.get("name", ""), "")
        self.root_has_id = tag == "testsuites" and "id" in attributes
        self.suites[0].claimed = _claimed(attributes)
        self.parser.StartElementHandler = self.open
        self.open(tag, attributes)

    def open(self, tag: str, attributes: Attributes) -> None:
        if self.unopened is not None:
            self.open_case(self.unopened)
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise BadInput(xml.TOO_DEEP)
        if tag == "testcase":
            if self.case or self.failures:
                self.close_case()
            self.unopened = attributes
        elif tag == "testsuite":
            if self.case or self.failures:
                self.close_case()
            self.open_suite(attributes)
        elif tag in _FINAL or tag in _RETRIED:
            self.failures.append((tag, attributes, []))
            self.room = MAX_TEXT_CHARS
            self.parser.CharacterDataHandler = self.keep_text
        elif tag in _OUTPUT:
            self.output = ""
            self.parser.CharacterDataHandler = self.find_attachments if self.case else None
        elif tag == "skipped" and self.case and self.case.outcome == "passed":
            self.case.outcome = "skipped"
            self.unexplained_skip |= self.annotated is not self.case
        elif tag == "property" and self.case:
            name = attributes.get("name", "")
            if name.startswith("attachment"):
                self.case.attach([attributes.get("value", "")])
            elif name in ("skip", "fixme"):
                self.annotated = self.case

    def close(self, tag: str) -> None:
        self.depth -= 1
        if (attributes := self.unopened) is not None:
            # Nearly every element ends here, so this way is kept short.
            suite, cases = self.suites[-1], self.cases
            owner, own = attributes.get("classname"), attributes.get("name")
            is_plain = owner and own and not suite.project and "status" not in attributes
            if is_plain and (name := f"{owner}::{own}") not in cases.roll:
                cases.roll[name] = seconds_of(attributes.get("time", 0))
                cases.spared[name] = suite, attributes.get("file", ""), owner or ""
                suite.elements += 1
                self.unopened = None
                return
            self.open_case(attributes)
        if tag in ("testcase", "testsuite", "testsuites"):
            if self.case or self.failures:
                self.close_case()
            if tag == "testsuite":
                self.close_suite()
        elif tag in _FINAL or tag in _RETRIED or tag in _OUTPUT:
            self.parser.CharacterDataHandler = None

    def keep_text(self, text: str) -> None:
        if self.room > 0 and self.failures:
            self.failures[-1][2].append(text[: self.room])
            self.room -= len(text)

    def find_attachments(self, text: str) -> None:
        """`output` holds the end of the last piece, in case a mark lies across two."""
        ended, _, rest = (self.output + text).rpartition("]]")
        self.output = rest[-1100:]
        if self.case and "[[ATTACHMENT|" in ended:
            self.case.attach(_ATTACHMENT.findall(ended))

    def open_suite(self, attributes: Attributes) -> None:
        name, parent = attributes.get("name", ""), self.suites[-1]
        suite = Suite(joined(parent.path, name), attributes.get("hostname", parent.hostname))
        if self.root_has_id and _SCRIPT.search(name):
            self.producer, suite.project = "playwright", suite.hostname
        if name == "pytest" and attributes.get("tests", "").isdecimal():
            suite.pytest_total = int(attributes["tests"][:9])
        self.suites.append(suite)
        suite.file = attributes.get("file") or attributes.get("filepath") or parent.file
        suite.claimed = self.shown + _claimed(attributes)
        self.report.started = self.report.started or moment_in(attributes.get("timestamp", ""))
        if name == "vitest unhandled errors":
            self.report.doubt("there were errors outside any test")

    def close_suite(self) -> None:
        suite = self.suites.pop()
        self.report.expect_failures(suite.claimed, self.shown)
        # pytest-rerunfailures writes a failed attempt as an empty element, which the total omits.
        if suite.pytest_total is not None and suite.elements > suite.pytest_total:
            for case in self.silent_repeats:
                case.failed_attempts += 1
        self.silent_repeats = []

    def open_case(self, attributes: Attributes) -> None:
        suite = self.suites[-1]
        suite.elements += 1
        owner, name = attributes.get("classname", ""), attributes.get("name", "")
        self.attributes, self.unopened = attributes, None
        seconds = seconds_of(attributes.get("time", 0))
        self.case = Case(joined(suite.project, owner or suite.path, name), "passed", 0, seconds)
        if not name and attributes and suite.pytest_total is not None:
            self.report.doubt("pytest was interrupted")
            self.case.outcome = "skipped"  # The test that was running, which did not pass.
        if "status" in attributes:
            status = attributes["status"].lower()
            if status in _FAILED:
                self.case.outcome, self.case.failed_attempts = "failed", 1
                self.shown += 1
            elif status in _NOT_RUN:
                self.case.outcome = "skipped"

    def close_case(self) -> None:
        if self.case is None:  # An error outside any test case: the suite itself could not run.
            self.open_case({})
        case, self.case = self.case, None
        assert case
        key = key_of(self.suites[-1], self.attributes)
        if self.failures:
            self.apply_failures(case, *key[2:])
        first = self.cases.first_of(case, key)
        if first is not case and not add_teardown_error(first, case):
            if first.outcome == "passed" and not first.message:
                self.silent_repeats.append(first)
            failed = "failed" in (first.outcome, case.outcome)
            first.absorb(case)
            first.repeated = True
            if failed and self.producer in ("jest", "vitest", "mocha"):  # These write no retries.
                first.outcome, first.failed_attempts = "failed", 1

    def apply_failures(self, case: Case, file: str, owner: str, name: str) -> None:
        failures, self.failures = self.failures, []
        self.shown += len(failures) - case.failed_attempts
        # Only `flaky…` elements say that the test passed in the end.
        lasting = [failure for failure in failures if not failure[0].startswith("flaky")]
        final = [failure for failure in lasting if failure[0] in _FINAL]
        if lasting:
            case.outcome = "failed"
        case.failed_attempts = len(failures) - len(final) + bool(final)
        main = (final or failures)[0]
        case.message, case.trace = _text_of(*main[1:])
        if len(failures) > 1:
            others = (each for each in failures[:MAX_OTHER_FAILURES] if each is not main)
            case.also = tuple(filter(any, (_text_of(*each[1:]) for each in others)))
        self.shows_retries |= len(final) < len(failures)
        suite = self.suites[-1]
        by_pytest = suite.pytest_total is not None
        case.file = file or suite.file or (owner if _SCRIPT.search(owner) else "")
        if line := self.attributes.get("line") or self.attributes.get("lineno"):
            case.line = count_in(line) + by_pytest or None  # pytest counts lines from 0.
        # Surefire names a class that failed to set up after itself, or not at all.
        case.not_a_test = not name or (name == owner and "." in name and " " not in name)
        if by_pytest and (owner, name) == ("pytest", "internal"):
            self.report.doubt("pytest stopped on an internal error")


def _text_of(attributes: Attributes, text: list[str]) -> tuple[str, str]:
    kind, message = attributes.get("type", ""), attributes.get("message", "")
    if message and kind.rpartition(".")[2].lower() not in f"failure {message.lower()}":
        message = f"{kind}: {message}"
    trace = "".join(text).strip()
    return message[:MAX_TEXT_CHARS] if message or trace else kind, trace


def _claimed(attributes: Attributes) -> int:
    return count_in(attributes.get("failures")) + count_in(attributes.get("errors"))
