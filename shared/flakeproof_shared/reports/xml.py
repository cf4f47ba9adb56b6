"""Streams XML through expat, past the damage that test runners and shells do to it."""

import re
from collections.abc import Collection
from typing import IO
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from flakeproof_shared.errors import BadInput
from flakeproof_shared.reports.report import MAX_DEPTH, MAX_TEXT_CHARS
from flakeproof_shared.reports.text import chunks

MAX_ELEMENTS = 2_000_000
TOO_DEEP = f"the report nests deeper than the limit of {MAX_DEPTH} elements"

_ILLEGAL_CHARACTERS = "".join(map(chr, {*range(32), 0xFFFE, 0xFFFF} - {9, 10, 13}))
_ILLEGAL = re.compile(f"[{_ILLEGAL_CHARACTERS}]")
_REFERENCE = re.compile(r"&#(?!10;)(?:x([0-9a-fA-F]{1,6})|([0-9]{1,7}));")
_CUT_SHORT = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
        expat.errors.XML_ERROR_PARTIAL_CHAR,
    )
}


def new_parser() -> expat.XMLParserType:
    parser = expat.ParserCreate(intern=None)
    parser.buffer_text = True
    parser.EntityDeclHandler = _refuse_entities
    return parser


def feed(parser: expat.XMLParserType, stream: IO[bytes]) -> None:
    """Parse all of a seekable stream, in constant memory."""
    pending = ""
    try:
        # The last piece is parsed as such, which spares expat counting its lines.
        for chunk in chunks(stream):
            if pending:
                # Hold back what may be the first half of a character reference.
                cut = pending.rfind("&", -12)
                text, pending = (pending[:cut], pending[cut:]) if cut >= 0 else (pending, "")
                parser.Parse(_legal(text), False)
                pending += chunk
            else:
                pending = chunk.lstrip()
        parser.Parse(_legal(pending), True)
    except expat.ExpatError as error:
        if error.code in _CUT_SHORT:
            raise BadInput(f"the report is truncated at line {error.lineno}") from None
        raise BadInput(f"the report is not well-formed XML: {error}") from None


def tree(stream: IO[bytes], branches: Collection[str], leaves: Collection[str]) -> Element:
    """Only the elements named, and the start of the text of `leaves`. Output is never held."""
    parser, builder = new_parser(), TreeBuilder()
    kept: list[bool] = []
    elements = room = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal elements, room
        tag = tag.rpartition(":")[2]
        keep = not kept or (kept[-1] and (tag in branches or tag in leaves))
        kept.append(keep)
        elements += keep
        if len(kept) > MAX_DEPTH:
            raise BadInput(TOO_DEEP)
        if elements > MAX_ELEMENTS:
            raise BadInput(f"the report has more than the limit of {MAX_ELEMENTS} elements")
        if keep:
            builder.start(tag, attributes)
        room = MAX_TEXT_CHARS if keep and tag in leaves else 0

    def end(tag: str) -> None:
        nonlocal room
        room = 0
        if kept.pop():
            builder.end(tag.rpartition(":")[2])

    def keep_text(text: str) -> None:
        nonlocal room
        if room > 0:
            builder.data(text[:room])
            room -= len(text)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = keep_text
    feed(parser, stream)
    return builder.close()


def text_at(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _legal(text: str) -> str:
    # Looking for each on its own is many times quicker than the search that mends them.
    if any(character in text for character in _ILLEGAL_CHARACTERS):
        text = _ILLEGAL.sub(lambda bad: _picture(ord(bad[0])), text)
    return _REFERENCE.sub(_legal_reference, text) if "#" in text else text


def _legal_reference(reference: re.Match[str]) -> str:
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    legal = code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF and not _ILLEGAL.match(chr(code))
    return reference[0] if legal else _picture(code)


def _picture(code: int) -> str:
    """Control characters become their Unicode pictures, so that different names stay different."""
    return chr(0x2400 + code) if code < 0x20 else f"\\u{code:04x}"


def _refuse_entities(*_: object) -> None:
    raise BadInput("the report declares XML entities, which are never expanded")
