"""The tests of a JUnit report. Nearly all just pass, and are spared a `Case` if they can be."""

from dataclasses import dataclass
from functools import lru_cache

from flakeproof_shared.reports.junit_producers import mark_suites_written_as_tests
from flakeproof_shared.reports.names import may_be_unsteady, settle_names
from flakeproof_shared.reports.report import Case, Report, seconds_in

Attributes = dict[str, str]
Key = tuple[str, str, str, str, str]
"""Suite path, the suite's hostname, file, classname, name."""

seconds_of = lru_cache(maxsize=4096)(seconds_in)


@dataclass(slots=True)
class Suite:
    path: str = ""
    hostname: str = ""
    project: str = ""
    """Playwright writes its project, such as the browser, where others write the machine."""
    pytest_total: int | None = None
    elements: int = 0
    file: str = ""
    claimed: int = 0
    """How many failures the report should have shown by the end of this suite."""


def key_of(suite: Suite, attributes: Attributes) -> Key:
    get = attributes.get
    return suite.path, suite.hostname, get("file", ""), get("classname", ""), get("name", "")


class Cases:
    def __init__(self) -> None:
        self.roll: dict[str, float] = {}
        """Every name, in order, with the seconds of its first element."""
        self.spared: dict[str, tuple[Suite, str, str]] = {}
        """The suite, file and classname of each name that was first a plain pass."""
        self._by_name: dict[str, dict[Key, Case]] = {}

    def first_of(self, case: Case, key: Key) -> Case:
        """The earliest attempt at the same test, which is `case` itself if it is new."""
        if case.name in self.roll:
            return self._named(case.name).setdefault(key, case)
        self.roll[case.name], self._by_name[case.name] = case.seconds, {key: case}
        return case

    def fill(self, report: Report, producer: str) -> None:
        namesakes = any(len(cases) > 1 for cases in self._by_name.values())
        if namesakes or producer == "vitest" or may_be_unsteady(tuple(self.roll)):
            keyed = [pair for name in self.roll for pair in self._named(name).items()]
            report.cases = [case for _, case in keyed]
            mark_suites_written_as_tests(report, producer)
            settle_names(report.cases, (key[:3] for key, _ in keyed))
        else:
            report.cases = [case for cases in self._by_name.values() for case in cases.values()]
            report.roll = self.roll

    def _named(self, name: str) -> dict[Key, Case]:
        if name not in self._by_name:
            suite, file, owner = self.spared[name]
            key = suite.path, suite.hostname, file, owner, name.removeprefix(f"{owner}::")
            self._by_name[name] = {key: Case(name, "passed", 0, self.roll[name])}
        return self._by_name[name]
