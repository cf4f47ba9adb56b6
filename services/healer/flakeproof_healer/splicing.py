"""Edits a source file by byte ranges, leaving every other byte, and the file's style, alone."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def replacing(node: Node, text: str) -> Splice:
    return Splice(node.start_byte, node.end_byte, text)


def inserting(offset: int, text: str) -> Splice:
    return Splice(offset, offset, text)


def wrapping(node: Node, before: str, after: str) -> list[Splice]:
    """Other splices may still be made within the node."""
    return [inserting(node.start_byte, before), inserting(node.end_byte, after)]


def spliced(source: bytes, splices: Iterable[Splice]) -> bytes:
    """Insertions at one place keep their order. New lines end as the file's do."""
    newline = "\r\n" if 2 * source.count(b"\r\n") > source.count(b"\n") else "\n"
    parts, done = [], 0
    for start, end, text in sorted(splices, key=lambda splice: splice[:2]):
        if start < done:
            raise ValueError("two splices overlap")
        parts += [source[done:start], re.sub(r"\r?\n", newline, text).encode()]
        done = end
    return b"".join([*parts, source[done:]])


def line_start(source: bytes, offset: int) -> int:
    return source.rfind(b"\n", 0, offset) + 1


def line_end(source: bytes, offset: int) -> int:
    """Where the next line starts."""
    return source.find(b"\n", offset) + 1 or len(source)


def indentation(source: bytes, node: Node) -> str:
    """Of the line on which the node starts."""
    line = source[line_start(source, node.start_byte) : node.start_byte]
    return line[: len(line) - len(line.lstrip(b" \t"))].decode()


def indent_unit(source: bytes) -> str:
    """The commonest step by which the file indents."""
    margins = re.findall(rb"^[ \t]*(?=[^\s*])", source, re.M)
    steps = Counter(b[len(a) :] for a, b in pairwise(margins) if b != a and b.startswith(a))
    return steps.most_common(1)[0][0].decode() if steps else "    "


def indented(lines: Iterable[str], margin: str, unit: str) -> str:
    """Whole lines. Each tab that starts one stands for a further level."""
    parts = ((len(line) - len(line.lstrip("\t")), line.lstrip("\t")) for line in lines)
    return "".join(f"{margin}{unit * depth}{rest}\n" if rest else "\n" for depth, rest in parts)


def ancestors(node: Node) -> Iterator[Node]:
    """The innermost first."""
    while node.parent:
        node = node.parent
        yield node


def tokens(node: Node) -> list[str]:
    """What the code says, whatever its layout and comments."""
    found, waiting = [], [node]
    while waiting:
        node = waiting.pop()
        if node.children and "string" not in node.type:
            waiting += reversed(node.children)
        elif "comment" not in node.type:
            found.append((node.text or b"").decode(errors="replace"))
    return found
