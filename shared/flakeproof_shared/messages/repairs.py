"""Asking for a repair, and what came of it."""

from typing import Annotated, Literal

from flakeproof_shared import subjects
from flakeproof_shared.messages.base import Announcement, Digest, Message, Opaque, Record, Verbatim
from flakeproof_shared.messages.baselines import Baseline
from flakeproof_shared.vocabulary import Cause, RepairOutcome


class RepairRequested(Message):
    """A test failed at random at this commit."""

    PREFIX = subjects.REPAIRS

    test_id: Digest
    name: str
    signature: Digest
    commit: str
    asked: bool = False
    """A person wants it, so it is done even if it was tried lately."""


class Merits(Record):
    """What a patch's score is made of."""

    proof: float
    """From 0 to 1."""
    lines: int
    smells: list[str]
    """Those that the patch adds."""
    changes_product: bool
    fate: Literal["merged", "closed"] | None = None
    """Of its pull request."""
    recurred: bool = False
    """The test flaked again with the patch in place."""


class Repair(Record):
    outcome: RepairOutcome
    reason: str
    """Why it ended with this outcome, in a sentence."""
    id: Annotated[Digest | None, Opaque] = None
    """Under which it is remembered."""
    test: str | None = None
    """As its runner names it."""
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
    evidence: list[str] = []
    failure: str | None = None
    """The start of what the test says when it fails."""
    suggestion: str | None = None
    """What would remove the cause."""
    patch: Annotated[str | None, Verbatim] = None
    """A unified diff."""
    proof: list[str] = []
    """Each check that was run, and what it showed."""
    baselines: list[Baseline] = []
    """Proposals for review. They are no fix, and never part of `patch`."""
    author: Literal["recipe", "model"] | None = None
    remembered: bool = False
    """The patch was written for an earlier failure, and has been proven again."""
    score: float | None = None
    """How far the patch can be trusted, from 0 to 1."""
    merits: Merits | None = None
    model: str | None = None
    model_result: Literal["fixed", "failed", "skipped", "unavailable"] | None = None
    """None if no model was needed."""
    model_note: str | None = None
    """How its work ended and what it said, or why it was not asked."""
    odds: float | None = None
    """The chance that it would fix the test, as predicted beforehand."""
    attempts: int = 0
    dollars: float = 0


class RepairFinished(Repair, Announcement):
    """The healer is done with a test."""

    KIND = "repair"

    test_id: Digest
    name: str
    commit: str
    sandbox: str
    held: list[str] = []
    """Each field that the gate kept back, with the reason."""


class Odds(Record):
    """How a model has fared lately with one kind of failure, over all repositories."""

    model: str
    cause: Cause
    error: str
    tries: int
    fixed: int
    chance: float
    skipped: int
    """Since the last try."""
    asks_next: bool
    revision: int


class OddsChanged(Odds, Announcement):
    """For each model, cause and error, the one with the highest `revision` holds."""

    KIND = "odds"
