"""A text as its reader would see it, with the way back to the bytes that were written."""

import html
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache
from urllib.parse import unquote_to_bytes

from flakeproof_pii_gate.findings import BETWEEN_TEXTS, Finding, Prefilter
from flakeproof_pii_gate.placeholders import placeholder_pattern

# Stands for any placeholder, so that what rules find does not depend on the key.
MASK = b"\x1a"
# Stands for an escaped line break: white space, but not the end of a quoted value.
BREAK = b"\f"

_COLOUR = rb"\[[0-9;:?]{0,40}[A-Za-z]"
_DRESSING = b"|".join(
    [
        rb"(?:\x1b(?:%b|\(B))+" % _COLOUR,
        rb"\\{1,8}(?:u001[bB]|x1[bB]|033|e)" + _COLOUR,
        rb"#x1B" + _COLOUR,
        rb"&#(?:27|x1[bB]);" + _COLOUR,
        rb"\xef\xbf\xbd\[[0-9;]{0,40}m",
        rb"[Uu]sers\\{1,8}",  # so that C:\Users\tom holds no tab
        rb"\\{1,8}[nrt/]",
        rb"\x00{1,3}",
        rb"\xc2\xa0",
        rb"\xe2\x80[\x8b\x90-\x93\x98\x99\x9c\x9d\xaf]",
    ]
)
_TYPOGRAPHY = {
    character.encode(): plain
    for characters, plain in [
        ("\u00a0\u202f", b" "),
        ("\u2010\u2011\u2012\u2013", b"-"),
        ("\u2018\u2019", b"'"),
        ("\u201c\u201d", b'"'),
    ]
    for character in characters
}
_escapes = Prefilter(
    rb"%(?:25){0,3}[0-7][0-9A-Fa-f]"
    rb"|%[C-Ec-e][0-9A-Fa-f](?:%[89ABab][0-9A-Fa-f]){1,2}"
    rb"|&(?:amp;){0,3}(?:amp|quot|apos|lt|gt|commat|nbsp|#[0-9]{1,5}|#[xX][0-9A-Fa-f]{1,4});"
    rb"|\\{1,8}(?:u[0-9A-Fa-f]{4}|x[0-9A-Fa-e][0-9A-Fa-f])"
)


class View:
    def __init__(self, source: bytes, replacements: Iterable[tuple[int, int, bytes]]) -> None:
        # For each replacement: where it starts and ends here, and in the source.
        self._starts, self._ends = array("q", [0]), array("q", [0])
        self._source_starts, self._source_ends = array("q", [0]), array("q", [0])
        data = bytearray()
        for start, end, reading in replacements:
            data += source[self._source_ends[-1] : start]
            self._starts.append(len(data))
            data += reading
            self._ends.append(len(data))
            self._source_starts.append(start)
            self._source_ends.append(end)
        self.data = b"".join([data, source[self._source_ends[-1] :]])

    @property
    def replaced(self) -> Iterable[int]:
        """The places in the source that read differently here."""
        return self._source_starts[1:]

    def in_source(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        for start, end, kind in findings:
            yield Finding(self._origin(start)[0], self._origin(end - 1)[1], kind)

    def _origin(self, position: int) -> tuple[int, int]:
        index = bisect_right(self._starts, position) - 1
        if position < self._ends[index]:
            return self._source_starts[index], self._source_ends[index]
        position += self._source_ends[index] - self._ends[index]
        return position, position + 1


@cache
def _dressing(team_kinds: tuple[str, ...]) -> Prefilter:
    return Prefilter(placeholder_pattern(team_kinds) + b"|" + _DRESSING)


def undressed(source: bytes, team_kinds: tuple[str, ...] = ()) -> View:
    """Without colours, placeholders, escaped white space, NUL and typographic punctuation."""
    spans = _dressing(team_kinds)(source)
    return View(source, ((*span, _undress(source, *span)) for span in spans))


def decoded(source: bytes) -> View:
    """With URL, XML and string escapes read."""
    return View(
        source, ((start, end, _decode(source[start:end])) for start, end in _escapes(source))
    )


def only_lines(source: bytes, positions: Iterable[int]) -> View:
    """The lines that hold the positions, which are in order."""
    gaps, done = [], 0
    for position in positions:
        if position >= done:
            start = source.rfind(b"\n", 0, position) + 1
            if start > done:
                gaps.append((done, start, BETWEEN_TEXTS))
            done = source.find(b"\n", position) + 1 or len(source)
    return View(source, [*gaps, (done, len(source), BETWEEN_TEXTS)])


def _undress(source: bytes, start: int, end: int) -> bytes:
    text = source[start:end]
    if text[0] == 0x1B or b"[" in text:
        return b""
    if text.startswith((b"<", b"&lt;")):
        return MASK
    if text.endswith((b"/", b"\\")):
        return text.strip(b"\\/") + b"/"
    if text.startswith(b"\\"):
        return BREAK
    if text[0] == 0:
        # NUL around every character is UTF-16 read as UTF-8. A NUL alone separates.
        behind, ahead = source[start - 2 : start], source[end : end + 2]
        spaced = (behind[:1] == b"\0" and behind[1:] != b"\n") or ahead[1:] == b"\0"
        return b"" if spaced else BREAK
    return _TYPOGRAPHY.get(text, b"")


def _decode(text: bytes) -> bytes:
    if text.startswith(b"%"):
        plain = unquote_to_bytes(b"%" + text[-2:] if text.startswith(b"%25") else text)
    elif text.startswith(b"&"):
        plain = html.unescape(re.sub(r"(amp;)+(?=.)", "", text.decode())).encode()
    elif (code := text.lstrip(b"\\")).startswith(b"x"):
        plain = bytes.fromhex(code[1:].decode())
    else:
        plain = chr(int(code[1:], 16)).encode(errors="replace")
    return BREAK if plain < b" " else _TYPOGRAPHY.get(plain, plain)
