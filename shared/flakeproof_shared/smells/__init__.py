"""Finds test code that is prone to flake, or that cannot fail, from its syntax tree alone."""

from collections.abc import Sequence
from typing import NamedTuple

from flakeproof_shared.smells.catalog import SMELLS
from flakeproof_shared.smells.nodes import row_of
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.silencing import Silence
from flakeproof_shared.syntax import language_of


class Finding(NamedTuple):
    """Quotes no source text, so it holds nothing private but the path."""

    file: str
    line: int
    smell: str
    message: str
    remedy: str


def find_smells(
    path: str, source: bytes, *, setups: Sequence[Outline] = (), obey_comments: bool = True
) -> list[Finding]:
    """The findings in the order of their lines; none for a file in another language.

    `path` only names the file and its language. `setups` are files whose hooks and fixtures
    apply to it, such as a conftest.py. Raises `BadInput` for code nested beyond all real use.
    """
    language = language_of(path)
    if not language:
        return []
    outline = Outline(language, source, setups)
    silence = Silence(outline)
    found = {
        (row_of(node) + 1, name)
        for name, smell in SMELLS.items()
        for node in smell.find(outline)
        if not (obey_comments and silence.covers(name, node))
    }
    return [
        Finding(path, line, name, SMELLS[name].message, SMELLS[name].remedy)
        for line, name in sorted(found)
    ]
