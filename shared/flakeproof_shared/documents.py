"""A ticket, comment or message as blocks of text, which stay text wherever they are shown."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal
from urllib.parse import quote

from flakeproof_shared.control_codes import defused
from flakeproof_shared.messages.base import Record

# Letters and digits, with a sentence's punctuation. A commit's hash would become a link.
_WORD = re.compile(
    r"[(\"]?(?![0-9a-fA-F]{7,}\b)(?:\d+(?:[.,]\d+)+|[^\W_]+(?:['-][^\W\d_]+)*)%?[)\"]?[.,;:?]?|…"
)
_LIST_MARK = re.compile(r"\d+[.)]")


class Block(Record):
    style: Literal["heading", "text", "item", "step", "code"]
    text: str
    link: str | None = None
    """Where the text leads. Only flakeproof makes links: one within a text stays text."""


def blocks(style: Literal["text", "item", "step", "code"], *texts: str | None) -> list[Block]:
    return [Block(style=style, text=text) for text in texts if text and text.strip()]


def section(heading: str, content: list[Block]) -> list[Block]:
    return [Block(style="heading", text=heading), *content] if content else []


def printable(text: str) -> str:
    return defused(text.replace("\r\n", "\n"))


def shortened(text: str, most: int) -> str:
    """For text that is redacted already: half a secret would pass the gate."""
    if len(text) <= most:
        return text
    cut = text.rfind(" ", most // 2, most - 1)
    return f"{text[: cut if cut > 0 else most - 2]} …"


def as_title(text: str) -> str:
    """A title has no code spans, and a merge may copy it into a commit message."""
    line = printable(" ".join(text.split()))
    line = re.sub(r"(?i)((?<![a-z0-9])@(?=\w)|#(?=\d)|\bGH-(?=\d)|\bwww(?=\.))", r"\1 ", line)
    line = re.sub(r"(?i)(?:https?|ftp)?:/{2,}", " ", line).replace("  ", " ").strip()
    return shortened(line.replace("`", "'"), 150)


def pieces(text: str) -> Iterator[tuple[str, bool]]:
    """One line in stretches, each with whether it could be a mention, a link or markup."""
    words = printable(" ".join(text.split())).split(" ")
    risky = [not _WORD.fullmatch(word) for word in words]
    risky[0] |= bool(_LIST_MARK.fullmatch(words[0]))
    groups = groupby(zip(words, risky, strict=True), key=lambda pair: pair[1])
    for number, (is_risky, group) in enumerate(groups):
        stretch = " ".join(word for word, _ in group)
        # The full stop after a name is the sentence's.
        stop = stretch[-1] if is_risky and re.search(r"\w[.,;:]$", stretch) else ""
        parts = [(" " * bool(number), False), (stretch.removesuffix(stop), is_risky), (stop, False)]
        yield from (part for part in parts if part[0])


def is_web_address(text: str | None) -> bool:
    return bool(re.fullmatch(r"https?://[^\s<>]+", text or ""))


def address(block: Block) -> str | None:
    """Its link, unless that is no web address, or lost a part to redaction."""
    if block.link and is_web_address(block.link):
        return quote(block.link, safe=":/?&=#%")
    return None


def code_span(text: str) -> str:
    """In a code span nothing is markup, a mention or a link."""
    text = " ".join(text.split())
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def markdown(document: Iterable[Block]) -> str:
    parts: list[str] = []
    for style, group in groupby(document, key=lambda block: block.style):
        lines = [_as_markdown(block, number) for number, block in enumerate(group, 1)]
        parts.append(("\n" if style in ("item", "step") else "\n\n").join(lines))
    return "\n\n".join(parts) + "\n"


def _as_markdown(block: Block, number: int) -> str:
    if block.style == "code":
        fence = _fence(block.text, 3)
        return f"{fence}\n{printable(block.text).rstrip()}\n{fence}"
    line = "".join(code_span(text) if risky else text for text, risky in pieces(block.text))
    if link := address(block):
        line = f"[{line}]({link})"
    return {"heading": "### ", "item": "- ", "step": f"{number}. "}.get(block.style, "") + line


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def counted(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"
