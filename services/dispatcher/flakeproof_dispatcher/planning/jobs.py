"""Tells a job that failed by itself from one that its run's failed tests account for."""

import re
from collections.abc import Sequence

from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.verdicts import FailureVerdict

_OF_TESTS = re.compile(r"\b(?:test|assertion)\b")


def red_in(attempt: int, failures: Sequence[FailureVerdict]) -> list[FailureVerdict]:
    return [each for each in failures if each.attempt == attempt and not each.passed_on_retry]


def reason_in(evidence: str) -> str:
    """Triage's own words, without the line that it quotes."""
    return evidence.partition(" (line ")[0]


def own_failures(logs: Sequence[LogJudged], failures: Sequence[FailureVerdict]) -> list[LogJudged]:
    """For the other logs, history knows better why the job failed."""

    def is_its_own(log: LogJudged) -> bool:
        if any(_OF_TESTS.search(reason_in(line)) for line in log.evidence):
            return all(each.attempt != log.attempt for each in failures)
        failed = red_in(log.attempt, failures)
        red = {each.job for each in failed}
        variants = {each.variant for each in failed if each.job == log.job}
        # A test that failed on another variant of the job accounts for no defect on this one.
        if log.job and variants and (log.verdict != "defect" or log.variant in variants):
            return False
        # A fetched log names its job otherwise than that job's own report does.
        named = {each.job for each in logs if each.job and each.attempt == log.attempt}
        return log.verdict == "defect" or red <= named

    return list(filter(is_its_own, logs))
