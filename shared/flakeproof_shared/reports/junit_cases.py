"""The tests of a JUnit report. Nearly all just pass, and are spared a `Case` if they can be."""

from dataclasses import dataclass
from functools import lru_cache

from flakeproof_shared.reports.junit_producers import mark_suites_written_as_tests
from flakeproof_shared.reports.names import may_be_unsteady, settle_names
from flakeproof_shared.reports.report import Case, Report, seconds_in

Attributes = dict[str, str]
Key = tuple[str, str, str, str, str]
"""Suite path, the suite's hostname, file, classname, name."""

_seconds = lru_cache(maxsize=4096)(seconds_in)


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


Element = tuple[Suite, Attributes]


def key_of(suite: Suite, attributes: Attributes) -> Key:
    get = attributes.get
    return suite.path, suite.hostname, get("file", ""), get("classname", ""), get("name", "")


def passing(name: str, attributes: Attributes) -> Case:
    return Case(name, "passed", 0, seconds_in(attributes.get("time", 0)))


class Cases:
    def __init__(self) -> None:
        self.first: dict[str, Element] = {}
        """The first element with each name. A plain pass with a new name need only be put here."""
        self._by_name: dict[str, dict[Key, Case]] = {}

    def first_of(self, case: Case, element: Element) -> Case:
        """The earliest attempt at the same test, which is `case` itself if it is new."""
        if self.first.setdefault(case.name, element) is element:
            self._by_name[case.name] = {key_of(*element): case}
            return case
        return self._named(case.name).setdefault(key_of(*element), case)

    def fill(self, report: Report, producer: str) -> None:
        namesakes = any(len(cases) > 1 for cases in self._by_name.values())
        if namesakes or producer == "vitest" or may_be_unsteady(self.first):
            keyed = [pair for name in self.first for pair in self._named(name).items()]
            report.cases = [case for _, case in keyed]
            mark_suites_written_as_tests(report, producer)
            settle_names(report.cases, (key[:3] for key, _ in keyed))
        else:
            report.cases = [case for cases in self._by_name.values() for case in cases.values()]
            times = [attributes.get("time", 0) for _, attributes in self.first.values()]
            report.roll = dict(zip(self.first, map(_seconds, times), strict=True))

    def _named(self, name: str) -> dict[Key, Case]:
        if name not in self._by_name:
            suite, attributes = self.first[name]
            self._by_name[name] = {key_of(suite, attributes): passing(name, attributes)}
        return self._by_name[name]
