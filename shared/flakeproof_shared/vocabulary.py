"""The words flakeproof answers in. docs/verdicts.md defines each."""

from typing import Literal

Status = Literal["healthy", "suspect", "flaky", "broken"]
Verdict = Literal["defect", "flaky", "environment", "unknown"]
GRAVEST_FIRST: tuple[Verdict, ...] = ("defect", "unknown", "environment", "flaky")
Category = Literal["regression", "broken_test", "data", "timeout", "flaky", "environment", "infra"]
Cause = Literal[
    "polluted",
    "brittle",
    "non_idempotent",
    "iteration_order",
    "random",
    "clock",
    "timing",
    "selector",
    "network",
    "unknown",
]
BY_STATE: tuple[Cause, ...] = ("polluted", "brittle", "non_idempotent")
"""The causes that lie in what an earlier test, or an earlier run of this one, left behind."""
RepairOutcome = Literal[
    "fixed", "mitigated", "diagnosed", "not_reproduced", "always_fails", "error"
]
Autonomy = Literal["manual", "gated", "supervised", "autonomous"]
