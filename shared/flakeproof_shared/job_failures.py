"""Tells a job that failed by itself from one that its run's failed tests account for."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

from flakeproof_shared.messages.logs import LogJudged

Place = tuple[int, str, str]
"""An attempt, a job and a variant."""

_OF_TESTS = re.compile(r"\b(?:test|assertion)\b")
_OF_THE_BUILD = re.compile(r"does not compile|\blint\b|dependency version")
_BEFORE_OWN_NAME = re.compile(r".*(?:::|[.›>] *)")  # noqa: RUF001


class FailedTest(Protocol):
    @property
    def attempt(self) -> int: ...
    @property
    def job(self) -> str: ...
    @property
    def variant(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def verdict(self) -> str: ...
    @property
    def passed_on_retry(self) -> bool: ...


def place_of(each: FailedTest | LogJudged) -> Place:
    return each.attempt, each.job, each.variant


def reason_in(evidence: str) -> str:
    """Triage's own words, without the line that it quotes."""
    return evidence.partition(" (line ")[0]


def own_failures(logs: Sequence[LogJudged], failures: Iterable[FailedTest]) -> list[LogJudged]:
    """For the other logs, history knows better why the job failed. In doubt, it is the job's."""
    red: dict[Place, list[FailedTest]] = {}
    for each in failures if logs else ():
        if not each.passed_on_retry:
            red.setdefault(place_of(each), []).append(each)
    # A fetched log names its job otherwise than that job's own report does.
    without_log = red.keys() - map(place_of, logs)
    renamed = [
        log
        for log in logs
        if place_of(log) not in red and any(_may_be_of(log, red[place]) for place in without_log)
    ]
    # One job has one log. With more logs than jobs, some failure is in no report.
    spare = Counter(log.attempt for log in renamed if log.verdict != "environment")
    spare.subtract(attempt for attempt, _, _ in without_log)

    def is_its_own(log: LogJudged) -> bool:
        if tests := red.get(place_of(log)):
            is_shown = any(each.verdict == "defect" for each in tests)
            return log.verdict == "defect" and not is_shown and not _blames_tests(log)
        return log not in renamed or spare[log.attempt] > 0

    return list(filter(is_its_own, logs))


def may_be_one_job(one: Place, other: Place) -> bool:
    return all(a == b or not (a and b) for a, b in zip(one[1:], other[1:], strict=True))


def _may_be_of(log: LogJudged, tests: Sequence[FailedTest]) -> bool:
    """Whether the log may be that of the job in which these tests failed."""
    attempt, job, variant = place_of(tests[0])
    if attempt != log.attempt or not may_be_one_job(place_of(log), (attempt, "", variant)):
        return False
    if log.verdict == "defect":
        quoted = "\n".join([*log.evidence, log.excerpt])
        return _blames_tests(log) and any(_names(quoted, each.name) for each in tests)
    return log.verdict == "environment" or may_be_one_job(place_of(log), (attempt, job, variant))


def _blames_tests(log: LogJudged) -> bool:
    reasons = "\n".join(map(reason_in, log.evidence))
    return bool(_OF_TESTS.search(reasons)) and not _OF_THE_BUILD.search(reasons)


def _names(text: str, test: str) -> bool:
    """A log spells a test's module otherwise than a report does, but not its own name."""
    whole = re.split(r"[\[(]", test)[0]
    lead = _BEFORE_OWN_NAME.match(whole)
    own = whole[lead.end() if lead else 0 :].strip()
    return bool(own and own in text and re.search(rf"(?<!\w){re.escape(own)}(?!\w)", text))
