"""Which lines a unified diff changes."""

import codecs
import re

from flakeproof_shared.errors import BadInput

_HUNK = re.compile(r"@@ -\d{1,9}(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def changed_lines(diff: str) -> dict[str, set[int]]:
    """By file, as they are numbered after the change. A removal marks the line after it."""
    changed: dict[str, set[int]] = {}
    lines: set[int] = set()
    old_name, old_left, new_left, number = "", 0, 0, 0
    for row in _COLOUR.sub("", diff).split("\n"):
        if old_left > 0 or new_left > 0:
            mark = row[:1]
            if mark in ("+", "-"):
                lines.add(number)
            if mark != "\\":
                old_left -= mark != "+"
                new_left -= mark != "-"
                number += mark != "-"
        elif row.startswith("--- "):
            old_name = _name(row)
        elif row.startswith("+++ "):
            name = _name(row)
            # git puts a/ and b/, or other letters, before the names, unless it is told not to.
            path = re.sub(r"^[a-z]/", "", name) if name != old_name else name
            lines = set() if name == "/dev/null" else changed.setdefault(path, set())
        elif hunk := _HUNK.match(row):
            old_left, number, new_left = (int(each or 1) for each in hunk.groups())
            number += not new_left
        elif row.startswith("@@@"):
            raise BadInput("this is a merge's combined diff; make one against a single commit")
    if diff.strip() and not old_name and "diff --git " not in diff:
        raise BadInput("the diff is not a unified one, as `git diff` prints")
    return changed


def _name(header: str) -> str:
    name = header[4:].rstrip("\r").partition("\t")[0]
    if not name.startswith('"'):
        return name
    escaped = codecs.decode(name[1:-1].encode(), "unicode_escape", "replace")
    return escaped.encode("latin-1", "replace").decode(errors="replace")
