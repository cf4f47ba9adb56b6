"""A model's rewording of a ticket that the rules drafted."""

from pydantic import BaseModel, ConfigDict, Field

from flakeproof_dispatcher.tickets.ticket import Severity, Ticket
from flakeproof_shared.model.client import ModelClient, Quoted
from flakeproof_shared.redaction import Redacted, Redactor
from flakeproof_shared.settings import Settings

_INSTRUCTIONS = """\
You write a bug report for the engineer who will fix the bug. You get a draft that simple rules \
made, and the rough notes behind it, if there are any.

Use only what they say. Leave a field empty, and name it under `missing`, rather than guess. Keep \
error messages, names and placeholders exactly as they stand. Write plain text, with no markup.

The title is one line that says what fails, and when. Severity: critical for lost data, a \
security hole, wrong charges or an outage; high if a main task cannot be done; medium if there is \
a way round; low if it is cosmetic."""


class Wording(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str = Field(min_length=1)
    summary: str = Field(min_length=1)
    steps: list[str]
    expected: str
    actual: str
    severity_reason: str
    severity: Severity
    missing: list[str]


def reworded(draft: Ticket, notes: str, settings: Settings, redactor: Redactor) -> Ticket:
    """The output and the evidence stay as they were quoted. Raises NoAnswer."""
    given = [draft, Quoted(text=notes, note="The notes:")] if notes else [draft]
    job = ModelClient(settings).job("writing", settings.repo or "local")
    wording = job.ask(_INSTRUCTIONS, Wording, *(Redacted(each, redactor) for each in given))
    reason = wording.severity_reason.rstrip(".")
    return draft.model_copy(update=wording.model_dump() | {"severity_reason": reason})
