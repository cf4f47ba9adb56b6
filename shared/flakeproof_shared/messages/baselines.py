"""A new screenshot baseline, which only a person can approve."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from flakeproof_shared.messages.base import Opaque, Record, Verbatim

Change = Literal["noise", "layout", "content"]
Png = Annotated[str | None, Opaque]
"""In base64. Redacting skips it: the gate has to read the image itself."""


class Baseline(Record):
    path: Annotated[str, Verbatim]
    """From the repository's root."""
    replaces: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$"), Opaque]
    """The SHA-256 of the file that is there now."""
    change: Change
    reason: str
    """What was measured."""
    opinion: str | None = None
    """What a vision model saw, or why none was asked. It decides nothing."""
    before: Png = None
    after: Png = None
    """The proposed file."""
    difference: Png = None


def fitted(baselines: Sequence[Baseline], room: int) -> list[Baseline]:
    """Within so many bytes of images. The repository has `before`, so that goes first."""
    kept = list(baselines)
    for name in ("before", "difference", "after"):
        if sum(len(png or "") for b in kept for png in (b.before, b.after, b.difference)) > room:
            note = f" The `{name}` image is too large for a message; `flakeproof heal` saves it."
            kept = [b.model_copy(update={name: None, "reason": b.reason + note}) for b in kept]
    return kept
