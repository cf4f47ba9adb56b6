"""What the dispatcher would do or has done, and what people decide about it."""

from datetime import datetime
from hashlib import sha256
from typing import Annotated, Literal

from pydantic import Field

from flakeproof_shared import subjects
from flakeproof_shared.documents import Block
from flakeproof_shared.messages.base import Announcement, Digest, Message, Opaque, Record, Verbatim
from flakeproof_shared.messages.baselines import Baseline
from flakeproof_shared.messages.runs import Label, Moment

Kind = Literal[
    "quarantine",
    "pull_request",
    "baseline",
    "ticket",
    "duplicate",
    "correction",
    "comment",
    "rerun",
    "notification",
]
State = Literal[
    "waiting",
    "approved",
    "rejected",
    "withdrawn",
    "superseded",
    "failed",
    "ready",
    "done",
    "merged",
    "closed",
]
Via = Literal["nowhere", "scorer", "github", "jira", "slack", "webhook"]
ContentHash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$"), Opaque]
Person = Annotated[str, Field(pattern=r"^\w[\w .'-]{0,63}$")]
Reason = Annotated[Label, Field(max_length=1000)]

DECIDABLE: dict[str, tuple[State, ...]] = {
    "approve": ("waiting", "rejected", "failed"),
    "reject": ("waiting", "approved", "failed"),
}
"""The states in which each decision can be taken."""


class Content(Record):
    """All that would be sent, and where."""

    via: Via
    target: Annotated[str, Verbatim] = ""
    """A repository, project, ticket, pull request, channel, or the name of a webhook."""
    title: str
    blocks: list[Block]
    details: dict[str, str] = {}
    """What a program needs of it: `test_id`, `commit`, `run_id` and the like."""
    signatures: Annotated[list[Digest], Opaque] = []
    """The ways of failing that a quarantine would forgive."""
    patch: Annotated[str | None, Verbatim] = None
    baselines: list[Baseline] = []

    @property
    def hash(self) -> str:
        return sha256(self.model_dump_json().encode()).hexdigest()


class Step(Record):
    """One line of the audit ledger."""

    action_id: Digest
    revision: int
    kind: Kind
    state: State
    """What the action became."""
    at: datetime
    by: str | None = None
    """The person who decided. Otherwise the step was flakeproof's."""
    note: str = ""
    content_hash: ContentHash
    url: str | None = None
    """Of the ticket, pull request or comment."""


class ActionChanged(Step, Announcement):
    """An action was proposed, decided on, done or taken back. The highest revision holds."""

    KIND = "action"

    content: Content
    owners: list[str] = []
    escalated: bool = False
    """It has waited too long for a person."""


class Review(Record):
    content_hash: ContentHash
    """Of the content that the person saw. The decision holds for no other."""
    by: Person
    reason: Reason = ""


class ActionReviewed(Review, Message):
    """A person approved or rejected an action. The latest word holds until it is carried out."""

    PREFIX = subjects.REVIEWS

    action_id: Digest
    decision: Literal["approve", "reject"]
    at: Moment


class Listing(Record):
    test_id: Digest
    action: Literal["add", "release"]
    by: Person
    reason: Reason = ""


class ListingRequested(Listing, Message):
    """A person adds a test to quarantine that is not proposed, or releases one."""

    PREFIX = subjects.LISTINGS

    at: Moment


class TicketDrafted(Message):
    """Someone, or their agent, wrote a ticket. It waits for a person in every mode."""

    PREFIX = subjects.DRAFTS

    title: str = Field(min_length=1, max_length=1000)
    blocks: list[Block] = Field(min_length=1, max_length=200)
    by: Person
