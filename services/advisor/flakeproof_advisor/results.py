"""A run's results in the compact form that outsiders get."""

from collections.abc import Iterator

import numpy as np

from flakeproof_shared.identity import ID_BYTES
from flakeproof_shared.messages.advice import ResultsRecorded
from flakeproof_shared.messages.runs import RunRecorded

_TESTS_PER_MESSAGE = 10_000
_PLACE = {"run_id", "attempt", "job", "variant", "commit", "branch", "fork"}


def results_of(part: RunRecorded) -> Iterator[ResultsRecorded]:
    roster = part.roster
    letters = bytearray(b"p" * (len(roster) // ID_BYTES))
    failed = np.frombuffer(bytes.fromhex("".join([each.test_id for each in part.failures])), ">u8")
    for at, each in zip(
        np.frombuffer(roster, ">u8").searchsorted(failed), part.failures, strict=True
    ):
        letters[at] = ord("r" if each.passed_on_retry else "f")
    for offset in range(0, len(letters), _TESTS_PER_MESSAGE):
        end = offset + _TESTS_PER_MESSAGE
        yield ResultsRecorded(
            repo=part.repo,
            part_id=part.part_id,
            offset=offset,
            started=part.details.timestamp,
            test_ids=roster[offset * ID_BYTES : end * ID_BYTES].hex(" ", ID_BYTES),
            outcomes=letters[offset:end].decode(),
            seconds=part.seconds[offset:end],
            **part.details.model_dump(include=_PLACE),
        )
