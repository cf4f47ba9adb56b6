"""A unified diff as numbered lines. None is left out, since a person approves all of it."""

import re
from typing import Literal, NamedTuple

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")


class Line(NamedTuple):
    kind: Literal["added", "removed", "same", "hunk", "header"]
    text: str
    old: int | None = None
    new: int | None = None


def files_of(patch: str) -> list[list[Line]]:
    files: list[list[Line]] = []
    old = new = old_left = new_left = 0
    for text in patch.removesuffix("\n").split("\n"):
        text, mark = text.removesuffix("\r"), text[:1]
        # Within a hunk, `--- x` is a removed line and no header.
        if (old_left > 0 or new_left > 0) and mark in ("+", "-", " ", ""):
            in_old, in_new = mark != "+", mark != "-"
            numbers = old if in_old else None, new if in_new else None
            line = Line(
                "same" if in_old and in_new else "added" if in_new else "removed", text, *numbers
            )
            old, old_left = old + in_old, old_left - in_old
            new, new_left = new + in_new, new_left - in_new
        elif hunk := _HUNK.match(text):
            old, old_left, new, new_left = map(int, hunk.groups("1"))
            line = Line("hunk", text)
        else:
            line = Line("hunk" if mark == "\\" else "header", text)
        if not files or (line.kind == "header" and files[-1][-1].kind != "header"):
            files.append([])
        files[-1].append(line)
    return files
