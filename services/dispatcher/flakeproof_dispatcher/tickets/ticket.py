"""A bug report, and how severe its fault is."""

from typing import Literal

from flakeproof_shared.documents import Block, blocks, section, shortened
from flakeproof_shared.messages.base import Record

Severity = Literal["critical", "high", "medium", "low"]


class Ticket(Record):
    """What is not known is left empty, and named in `missing`."""

    title: str
    summary: str
    steps: list[str] = []
    expected: str = ""
    actual: str = ""
    excerpt: str = ""
    """Output, as it was printed."""
    severity: Severity
    severity_reason: str
    environment: list[str] = []
    evidence: list[str] = []
    related: list[str] = []
    missing: list[str] = []

    def as_blocks(self) -> list[Block]:
        unknown = blocks("text", "Not given.")
        actual = blocks("text", self.actual) + blocks("code", self.excerpt)
        return [
            *section("Summary", blocks("text", self.summary)),
            *section("Steps to reproduce", blocks("step", *self.steps) or unknown),
            *section("Expected", blocks("text", self.expected) or unknown),
            *section("Actual", actual or unknown),
            *section(
                "Severity", blocks("text", f"{self.severity.title()}: {self.severity_reason}.")
            ),
            *section("Environment", blocks("item", *self.environment)),
            *section("Evidence", blocks("item", *self.evidence)),
            *section("Related incidents (hints only)", blocks("item", *self.related)),
            *section("Missing evidence", blocks("item", *self.missing)),
        ]


def some(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"and {len(lines) - most} more"]


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0].strip()


def within_limits(ticket: Ticket) -> Ticket:
    """For a ticket that is redacted already. Jira takes 32,767 characters."""
    update: dict[str, object] = {
        name: [shortened(line, 400) for line in some(value, 25)]
        if isinstance(value, list)
        else shortened(value, 4000 if name == "excerpt" else 1500)
        for name, value in ticket
    }
    return ticket.model_copy(update=update)
