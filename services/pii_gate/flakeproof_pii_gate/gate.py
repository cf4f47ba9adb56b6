"""Turns an internal announcement into the public messages that may leave."""

from base64 import b64decode
from collections.abc import Iterable

from flakeproof_shared import subjects
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.base import Announcement, Record
from flakeproof_shared.messages.public import KINDS
from flakeproof_shared.messages.repairs import RepairFinished
from flakeproof_shared.messages.verdicts import Paged
from flakeproof_shared.redaction import ImageGate, Redacted
from flakeproof_shared.runtime.bus import Bus

_HEADER_BYTES = 1024


def announcement(subject: str, body: bytes) -> Announcement:
    """Parsing drops any field that the model lacks, so nothing passes unwalked."""
    kind = subject.removeprefix(f"{subjects.OUTBOUND}.").partition(".")[0]
    if kind not in KINDS:
        raise BadInput("the subject names no public kind of message")
    return KINDS[kind].parse(body)


def without_held_images(message: Announcement, gate: ImageGate) -> Announcement:
    """An image cannot be redacted. Those in an action have left before, in their repair."""
    if not isinstance(message, RepairFinished):
        return message
    baselines, held = [], list(message.held)
    for baseline in message.baselines:
        last = None
        for name in ("before", "after", "difference"):
            # The difference shows the other two, too faintly for the gate but not for a person.
            inherited, png = name == "difference" and last, getattr(baseline, name)
            if png and (reason := inherited or _why_held(png, gate)):
                last = reason
                baseline = baseline.model_copy(update={name: None})
                held.append(f"a baseline's `{name}`: {reason}")
        baselines.append(baseline)
    return message.model_copy(update={"baselines": baselines, "held": held})


def _why_held(png: str, gate: ImageGate) -> str | None:
    try:
        image = b64decode(png, validate=True)
    except ValueError:
        return "it is not base64"
    return gate.why_held(image) if image.startswith(b"\x89PNG") else "it is not a PNG"


def publish(bus: Bus, cleared: Iterable[Redacted[Announcement]]) -> None:
    """The one way to a public subject."""
    bus.send_all(
        (subjects.for_repo(f"{subjects.PUBLIC}.{each.record.KIND}", each.record.repo), page)
        for each in cleared
        for page in pages_of(each.record, bus.connection.max_payload - _HEADER_BYTES)
    )


def pages_of(message: Announcement, most_bytes: int) -> list[bytes]:
    pages = _paged(message, most_bytes) if isinstance(message, Paged) else [message.as_bytes()]
    if max(map(len, pages)) > most_bytes:
        raise BadInput(f"the {message.KIND} message is larger than NATS allows, even in pages")
    return pages


def _paged(message: Paged, most_bytes: int) -> list[bytes]:
    """Each item is written once, and goes into its page as bytes."""
    opening = f'"{message.LIST}":['.encode()

    def page(items: list[bytes], **numbers: int) -> bytes:
        frame = message.model_copy(update={message.LIST: [], **numbers}).as_bytes()
        head, tail = frame.split(opening)
        return b"".join([head, opening, b",".join(items), tail])

    room = most_bytes - len(page([], page=10**6, pages=10**6))
    groups: list[list[bytes]] = [[]]
    used = 0
    for item in map(Record.as_bytes, getattr(message, message.LIST)):
        if groups[-1] and used + len(item) + 1 > room:
            groups.append([])
            used = 0
        groups[-1].append(item)
        used += len(item) + 1
    if len(groups) == 1:
        return [page(groups[0])]
    return [page(group, page=number, pages=len(groups)) for number, group in enumerate(groups, 1)]
