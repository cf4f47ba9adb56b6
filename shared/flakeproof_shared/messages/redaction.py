"""The one request and reply."""

from flakeproof_shared.messages.base import Record


class RedactionRequest(Record):
    texts: list[str]


class RedactionReply(Record):
    texts: list[str] = []
    refusal: str | None = None
    """Why the texts could not be scanned whole, or why an image may not leave."""
