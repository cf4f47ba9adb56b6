"""A report's bytes as text, a piece at a time."""

import io
import json
import re
from collections.abc import Iterator
from typing import IO

from flakeproof_shared.errors import BadInput
from flakeproof_shared.reports.report import MAX_TEXT_CHARS

MAX_REPORT_CHARS = 1 << 30

_CHUNK = 1 << 20
_DECLARED = re.compile(rb"\s*<\?xml[^>]*encoding=[\"'](?!utf)([\w-]+)[\"']", re.IGNORECASE)


def chunks(stream: IO[bytes], size: int = 0) -> Iterator[str]:
    """From the start of a seekable stream, with any kind of line ending as a line feed."""
    stream.seek(0)
    head = stream.read(200)
    stream.seek(0)
    # A byte-order mark beats the declaration, which a shell's redirect leaves saying UTF-8.
    declared = _DECLARED.match(head)
    encoding = declared[1].decode() if declared else json.detect_encoding(head)
    total, text = 0, None
    try:
        text = io.TextIOWrapper(stream, encoding, errors="backslashreplace")
        while chunk := text.read(size or _CHUNK):
            total += len(chunk)
            if total > MAX_REPORT_CHARS:
                raise BadInput("the report is larger than the limit of 1 GiB")
            yield chunk
    except (LookupError, UnicodeError):
        raise BadInput("the report declares an unknown encoding") from None
    finally:
        if text and not stream.closed:
            text.detach()


def lines(stream: IO[bytes]) -> Iterator[str]:
    """A very long line loses its middle."""
    rest = ""
    for chunk in chunks(stream):
        *whole, rest = (rest[: 1 << 20] + chunk).split("\n")
        yield from whole
    if rest:
        yield rest


class Excerpt:
    """The start and the end of a text that arrives in pieces."""

    def __init__(self) -> None:
        self.text = ""

    def add(self, piece: str) -> None:
        self.text += piece
        if len(self.text) > 2 * MAX_TEXT_CHARS:
            self.text = str(self)

    def __str__(self) -> str:
        half = MAX_TEXT_CHARS // 2 - 2
        if len(self.text) <= MAX_TEXT_CHARS:
            return self.text
        # Whole lines, since the gate would not recognise half a secret.
        start, end = self.text[:half].rpartition("\n")[0], self.text[-half:].partition("\n")[2]
        return f"{start}\n…\n{end}"
