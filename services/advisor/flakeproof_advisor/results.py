"""A run's results in the compact form that outsiders get."""

from collections.abc import Iterator

from flakeproof_shared.messages.advice import ResultsRecorded
from flakeproof_shared.messages.runs import RunRecorded

_TESTS_PER_MESSAGE = 10_000
_PLACE = {"run_id", "attempt", "job", "variant", "commit", "branch", "fork"}


def results_of(part: RunRecorded) -> Iterator[ResultsRecorded]:
    letters = {each.test_id: "r" if each.passed_on_retry else "f" for each in part.failures}
    for offset in range(0, len(part.test_ids), _TESTS_PER_MESSAGE):
        span = slice(offset, offset + _TESTS_PER_MESSAGE)
        yield ResultsRecorded(
            repo=part.repo,
            part_id=part.part_id,
            offset=offset,
            started=part.details.timestamp,
            test_ids=part.test_ids[span],
            outcomes="".join([letters.get(test_id, "p") for test_id in part.test_ids[span]]),
            seconds=part.seconds[span],
            **part.details.model_dump(include=_PLACE),
        )
