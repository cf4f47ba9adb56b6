"""Asking for a repair, and what came of it."""

from typing import Annotated

from flakeproof_shared import subjects
from flakeproof_shared.messages.base import Announcement, Digest, Message, Record, Verbatim
from flakeproof_shared.messages.baselines import Baseline
from flakeproof_shared.vocabulary import Cause, RepairOutcome


class RepairRequested(Message):
    """A test failed at random at this commit."""

    PREFIX = subjects.REPAIRS

    test_id: Digest
    name: str
    signature: Digest
    commit: str


class Repair(Record):
    outcome: RepairOutcome
    reason: str
    """Why it ended with this outcome, in a sentence."""
    cause: Cause = "unknown"
    related_test: str | None = None
    """The polluter, or the test whose leftovers this one needs."""
    state: str | None = None
    """The shared state that carries the trouble from one test to the other."""
    changed_at: str | None = None
    """The line that changes that state, or else the line that fails."""
    product_fault: str | None = None
    """Why the product's own code, and not a test, has to change."""
    reproduce: str | None = None
    """A command that fails every time."""
    patch: Annotated[str | None, Verbatim] = None
    """A unified diff."""
    proof: list[str] = []
    """Each check that was run, and what it showed."""
    baselines: list[Baseline] = []
    """Proposals for review. They are no fix, and never part of `patch`."""


class RepairFinished(Repair, Announcement):
    """The healer is done with a test."""

    KIND = "repair"

    test_id: Digest
    name: str
    commit: str
    sandbox: str
    held: list[str] = []
    """Each field that the gate kept back, with the reason."""
