"""What the dispatcher tells the healer and the classifier."""

from flakeproof_shared import subjects
from flakeproof_shared.messages.base import Digest, Message, Record
from flakeproof_shared.messages.runs import Label, Moment

HINT = "hint: "
"""Begins a line of evidence that had no part in the verdict."""


class ProofRequested(Message):
    """A patch was proven on files that have changed since, or off the default branch.

    The healer answers with a `RepairFinished` at `commit`, whatever comes of it.
    """

    PREFIX = subjects.PROOFS

    test_id: Digest
    name: str
    commit: Label
    patch: str


class PullRequestEnded(Message):
    """The pull request with a repair's patch was merged, or closed without that."""

    PREFIX = subjects.PULLS

    test_id: Digest
    commit: Label
    """The commit at which the patch was proven, as in its `RepairFinished`."""
    merged: bool
    at: Moment


class PastIncident(Record):
    key: str
    title: str
    root_cause: str
    linked: bool
    """A person linked the test to it. Otherwise it only shares words with the failure."""

    def __str__(self) -> str:
        how = "a person linked it to" if self.linked else "it resembles"
        cause = f", whose root cause was: {self.root_cause}" if self.root_cause else ""
        return f"{how} {self.key} ({self.title}){cause}"


class IncidentsRelated(Message):
    """Past incidents that may explain a failure: a hint, never a verdict. The latest word holds."""

    PREFIX = subjects.HINTS

    test_id: Digest
    signature: Digest
    incidents: list[PastIncident]
    at: Moment
