"""Tells selectors that rest on generated names or on position from those that name a thing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_ATTRIBUTE = re.compile(r"""\[@?([\w-]+)\s*[~^$*|]?=\s*["']?([^"'\]]{1,200})""")
_ID_OR_CLASS = re.compile(r"([#.])((?:[\w-]|\\.){1,200})")
_ENGINE = re.compile(r"(id|data-testid|data-test-id|data-test)=(.{1,200})")
_POSITION = re.compile(r":(nth|first|last)-|\bnth=|^(xpath=)?\(?/.*\[\d+\]|^(xpath=)?/html")
_HASH = re.compile(r"(?=.*\d)[^\W_]{3,}|(?=(?:.*[a-z][A-Z]){2})[A-Za-z]{5,8}")
_COUNTED = re.compile(r"[:«_][rR][0-9a-zA-Z_]{1,8}[:»_]|(ember|mui-|react-select-|mat-\w+-)\d+.*")


class Name(NamedTuple):
    attribute: str
    value: str


def names_in(selector: str) -> Iterator[Name]:
    """The ids, classes and attribute values that a selector asks for."""
    for part in selector.split(" >> "):
        if found := _ENGINE.fullmatch(part):
            yield Name(found[1], found[2])
        elif not re.match(r"text=|internal:(?!testid|attr)|[\"']", part):
            yield from (Name(*pair) for pair in _ATTRIBUTE.findall(part))
            bare = re.sub(r"""\[[^\]]{0,500}\]|"[^"]{0,500}"|'[^']{0,500}'""", "", part)
            for sign, value in _ID_OR_CLASS.findall(bare):
                yield Name("id" if sign == "#" else "class", value.replace("\\", ""))


def is_positional(selector: str) -> bool:
    return any(_POSITION.search(part[:500]) for part in selector.split(" >> "))


def looks_generated(value: str) -> bool:
    return bool(_COUNTED.fullmatch(value)) or any(map(_HASH.fullmatch, _parts(value)))


def is_variant(wanted: str, found: str) -> bool:
    """Whether one generator could have made both names, such as btn-1f9c and btn-7c6c."""
    if wanted == found or len(found) > 200:
        return False
    if _COUNTED.fullmatch(wanted) and _COUNTED.fullmatch(found):
        return wanted[:2] == found[:2]
    ours, theirs = _parts(wanted), _parts(found)
    if len(ours) != len(theirs):
        return False
    differing = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
    if len(differing) == len(ours) and not (len(wanted) == len(found) and wanted[:3] == found[:3]):
        return False
    return all(
        (bool(_HASH.fullmatch(a)) + bool(_HASH.fullmatch(b)) + (len(a) == len(b))) >= 2
        or (a.isdigit() and b.isdigit())
        for a, b in differing
    )


def _parts(value: str) -> list[str]:
    return re.split(r"[-_:.]+", value[:200])
