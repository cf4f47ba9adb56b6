"""Ranks the tests of a history by how likely a change is to fail them."""

from collections.abc import Collection, Sequence

import numpy as np

from flakeproof_advisor.history import History
from flakeproof_advisor.selection.nearness import nearness, tidy
from flakeproof_advisor.selection.record import TrackRecord
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.advice import RankedTest

GONE = "it has stopped running"
_NEW_RUNS = 3


def rank(history: History, changed_files: Collection[str] = ()) -> list[RankedTest]:
    """Every test, riskiest first. Of two that are as risky, the quicker comes first."""
    changed = {tidy(path) for path in changed_files}
    record = TrackRecord(history, changed)
    near, near_reasons = nearness(history.names, changed)
    gone = record.gone()
    safe = (1 - record.risk()) * (1 - record.coupling) * (1 - np.array(near))
    risks = np.where(gone, 0, 1 - safe).round(3).tolist()
    seconds = record.seconds.round(4).tolist()

    def reasons(test: int) -> list[str]:
        if gone[test]:
            return [GONE]
        runs, real, flakes = record.runs[test], record.real[test], record.flakes[test]
        last = runs - record.last_real[test]
        said = [
            real and f"failed in {real} of {runs} runs, last {f'{last} ago' if last else 'time'}",
            flakes and f"flaked in {flakes} of {runs} runs",
            record.coupled_to.get(test),
            near_reasons[test],
            runs <= _NEW_RUNS < record.runs_in_all and "it is new",
        ]
        return [reason for reason in said if isinstance(reason, str) and reason]

    order = sorted(range(len(risks)), key=lambda t: (-risks[t], seconds[t], history.names[t]))
    return [
        RankedTest(
            test_id=history.ids[test],
            name=history.names[test],
            risk=risks[test],
            seconds=seconds[test],
            reasons=reasons(test),
        )
        for test in order
    ]


def choose(ranked: Sequence[RankedTest], top: int | None, budget: float | None) -> list[RankedTest]:
    """At most `top` tests, that take at most `budget` seconds, still riskiest first."""
    if budget is None:
        return list(ranked[:top])
    if not any(test.seconds for test in ranked):
        raise BadInput("no report gives a duration, so no time budget can be kept")

    def worth(test: RankedTest) -> float:
        # Squared, or a crowd of quick tests that never fail would push out a likely failure.
        return test.risk**2 / max(test.seconds, budget / 100)

    chosen, left = set(), budget
    for test in sorted(ranked, key=worth, reverse=True):
        if test.risk and test.seconds <= left + 1e-9:
            chosen.add(test.test_id)
            left -= test.seconds
    return [test for test in ranked if test.test_id in chosen][:top]
