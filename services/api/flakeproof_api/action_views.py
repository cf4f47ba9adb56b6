"""An action as the API gives it."""

from flakeproof_shared.messages.actions import ActionChanged, Step
from flakeproof_shared.messages.base import Record


class Summary(Step):
    repo: str
    title: str
    escalated: bool


class Page(Record):
    items: list[Summary]
    """Newest first."""
    next: int | None
    """Give it as `before` for the next page."""


class Detail(ActionChanged):
    body: str
    """The content's blocks as Markdown."""
    history: list[Summary]
    """Its lines of the audit ledger, oldest first."""
