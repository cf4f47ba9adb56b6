"""The way to the PII gate: in the same process for a command, over NATS for a service."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from functools import cache
from typing import Any, Final, Generic, Literal, Protocol, TypeVar, final, get_origin

from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.base import Opaque, Record, Verbatim

R = TypeVar("R", bound=Record)
R_co = TypeVar("R_co", bound=Record, covariant=True)

PLACEHOLDER = re.compile(r"<([A-Z][A-Z0-9_]*):[0-9a-f]{8}>")
_TEXTLESS = (int, float, date, timedelta, type(None))
_COLLECTIONS = (list, tuple, set, frozenset)
_EVIDENCE_FIELDS = ("evidence", "excerpt", "attachments")
_IMAGE_TYPES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg"}
_MOST_IMAGE_BYTES = 3 << 20
_LINK = re.compile(r"""(?<=://)[^\s"]*[^\s"').,;\]]""")
_CREDENTIALS_AND_QUERY = re.compile(r"^[^/?]*@|\?.*|#[^#=]*=.*")


class Redactor(Protocol):
    def redact(self, texts: Sequence[str]) -> list[str]:
        """Return each text with personal data and secrets swapped for placeholders.

        Redacting twice changes nothing. A text that cannot be scanned whole is never returned.
        """


@final
class Redacted(Generic[R_co]):
    """A record that may leave. Every exit asks for this type, and making one is redacting."""

    def __init__(self, record: R_co, redactor: Redactor) -> None:
        self._record = redacted(record, redactor)

    @property
    def record(self) -> R_co:
        return self._record


class ImageGate(Protocol):
    def why_held(self, image: bytes) -> str | None:
        """What is in the image that may not leave, or why it could not be read whole."""


@final
class ClearedImage:
    """An image that may leave. It cannot be redacted, so making one is finding it clean."""

    def __init__(self, data: bytes, gate: ImageGate) -> None:
        kinds = [kind for start, kind in _IMAGE_TYPES.items() if data.startswith(start)]
        if not kinds or len(data) > _MOST_IMAGE_BYTES:
            raise BadInput(f"an image must be a PNG or JPEG of up to {_MOST_IMAGE_BYTES >> 20} MiB")
        if reason := gate.why_held(data):
            raise BadInput(f"the image is held: {reason}")
        self.data: Final = data
        self.media_type: Final = kinds[0]


def redacted(record: R, redactor: Redactor) -> R:
    """Redact every text in a record, however deep, so that a new field is covered by default."""
    found: list[str] = []
    _collect([record], found)
    texts = list(dict.fromkeys(found))
    cleaned = redactor.redact(texts)
    # A link or a patch may need more than the swapping of values.
    together = " ".join(texts)
    if cleaned == texts and "://" not in together and "\n+" not in together:
        return record
    result: R = _rewrite(record, dict(zip(texts, cleaned, strict=True)).__getitem__, redactor)
    return result


def bare_links(text: str) -> str:
    """Each link without its credentials and query, which can grant access under any name."""
    return _LINK.sub(lambda link: _CREDENTIALS_AND_QUERY.sub("", link[0]), text)


def why_held(patch: str, redactor: Redactor) -> str | None:
    """Why a patch may not leave, if so. Its context and removed lines would leave with it."""
    lines = patch.split("\n")
    if "GIT binary patch" in lines:
        return "it is binary, and cannot be scanned"
    # Without their marks, the lines read as they do in the file.
    added, new, old = (
        "\n".join(line[1:] for line in lines if line.startswith(marks))
        for marks in (("+",), ("+", " "), ("-", " "))
    )
    texts = [added, new, old, patch]
    in_added, in_new, in_old, in_patch = (
        {found[0] for found in PLACEHOLDER.finditer(clean)}
        - {found[0] for found in PLACEHOLDER.finditer(text)}
        or ({"<TEXT:>"} if clean != text else set())
        for text, clean in zip(texts, redactor.redact(texts), strict=True)
    )
    for how, values in [
        ("it adds", in_added | (in_new - in_old)),
        ("its context or removed lines hold", in_old | in_patch),
    ]:
        if values:
            return f"{how} {', '.join(sorted({value[1:].split(':')[0] for value in values}))}"
    return None


def _collect(values: Iterable[Any], found: list[str]) -> None:
    for value in values:
        kind: Any = type(value)
        if kind is str:
            found.append(value)
        elif parts_of := _parts(kind):
            _collect(parts_of(value), found)
        elif isinstance(value, str):
            found.append(value)


@cache
def _parts(kind: type[Any]) -> Callable[[Any], Iterable[Any]] | None:
    """How to reach all that could hold text within a value of this type."""
    if issubclass(kind, (str, *_TEXTLESS)):
        return None
    if issubclass(kind, _COLLECTIONS):
        return iter
    if issubclass(kind, dict):
        return dict.items
    if not issubclass(kind, Record):
        raise TypeError(f"a {kind.__name__} may hold text, and cannot be redacted")
    names = [name for name, _ in _text_fields(kind)]
    return lambda record: map(record.__dict__.__getitem__, names)


def _rewrite(value: Any, change: Callable[[str], str], redactor: Redactor) -> Any:
    """`_collect` has been through the value, so it holds no type that is not known here."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, _TEXTLESS):
        return value
    if isinstance(value, _COLLECTIONS):
        make = getattr(value, "_make", type(value))  # A named tuple has its own way.
        return make([_rewrite(item, change, redactor) for item in value])
    if isinstance(value, dict):
        return dict(_rewrite(list(value.items()), change, redactor))
    update: dict[str, Any] = {}
    model: Any = type(value)
    for name, verbatim in _text_fields(model):
        old = getattr(value, name)
        new = _rewrite(old, change, redactor)
        if not verbatim:
            new = _rewrite(new, bare_links, redactor) if name in _EVIDENCE_FIELDS else new
            if new != old:
                update[name] = new
            continue
        reason = why_held(old, redactor) if name == "patch" and old else None
        if not reason and new == old:
            continue
        reason = f"{name}: {reason or 'it holds a secret or personal data'}"
        if not hasattr(value, "held") or model.model_fields[name].is_required():
            raise BadInput(f"{reason}, and cannot be rewritten")
        held = update.get("held") or _rewrite(value.held, change, redactor)
        update[name], update["held"] = None, [*held, reason]
    return value.model_copy(update=update) if update else value


@cache
def _text_fields(model: type[Record]) -> list[tuple[str, bool]]:
    """Each field that could hold text, and whether it is verbatim. Those come last."""
    fields = [
        (name, Verbatim in field.metadata)
        for name, field in model.model_fields.items()
        if Opaque not in field.metadata
        and get_origin(field.annotation) is not Literal
        and field.annotation not in (int, float, bool, list[float])
    ]
    return sorted(fields, key=lambda field: field[1])


class Sources(Record):
    files: dict[str, str]
    """Each file's text, by its path."""


def mask_sources(
    files: Mapping[str, str], redactor: Redactor
) -> tuple[Redacted[Sources], dict[str, str]]:
    """Source code for a model, line for line, and the values that `unmask` needs to undo it."""
    texts = [text for pair in files.items() for text in pair]
    originals = {found[0]: found[0] for text in texts for found in PLACEHOLDER.finditer(text)}
    stand_ins: dict[str, str] = {}

    def stand_in(placeholder: str, value: str) -> str:
        # Two spellings of an address share a placeholder, and so would the lines of a key.
        if value not in stand_ins:
            if placeholder in originals:
                placeholder = f"{placeholder[:-9]}{digest(placeholder, str(len(originals)))[:8]}>"
            stand_ins[value], originals[placeholder] = placeholder, value
        return stand_ins[value]

    masked = [
        "".join(
            stand_in(placeholder, line) if placeholder and line.strip("\r\n") else line
            for placeholder, piece in _aligned(text, clean)
            for line in re.split(r"([\r\n]+)", piece)
        )
        for text, clean in zip(texts, redactor.redact(texts), strict=True)
    ]
    sources = Sources(files=dict(zip(masked[::2], masked[1::2], strict=True)))
    cleared = Redacted(sources, redactor)
    if cleared.record != sources:
        raise BadInput("the source cannot be redacted in a way that can be undone")
    return cleared, originals


def unmask(patch: str, originals: Mapping[str, str]) -> str:
    """A model's patch or edit of masked sources, as it applies to the real files."""
    try:
        return PLACEHOLDER.sub(lambda found: originals[found[0]], patch)
    except KeyError:
        raise BadInput("the patch holds a placeholder that is not in the source") from None


def _aligned(text: str, clean: str) -> Iterator[tuple[str | None, str]]:
    """The text in pieces, each with the placeholder that took its place, if one did."""
    marks = list(PLACEHOLDER.finditer(clean))
    done = marks[0].start() if marks else len(text)
    yield None, text[:done]
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        kept = clean[mark.end() : following.start() if following else None]
        least = len(mark[0]) if text.startswith(mark[0], done) else 1
        end = text.index(kept, done + least) if following else len(text) - len(kept)
        yield None if text[done:end] == mark[0] else mark[0], text[done:end]
        yield None, kept
        done = end + len(kept)
