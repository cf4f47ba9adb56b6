"""A patch as pieces of text to swap, which can be found again after a file has changed."""

import difflib
import io
from collections.abc import Callable, Sequence
from typing import AnyStr

from flakeproof_healer.runner import Edits
from flakeproof_shared.messages.base import Record

Read = Callable[[str], bytes | None]


class Change(Record):
    path: str
    old: str
    new: str
    in_test_file: bool


def occurs_once(part: AnyStr, whole: AnyStr) -> bool:
    """`count` would miss an occurrence that overlaps another."""
    return whole.find(part) == whole.rfind(part) >= 0


def changes_of(edits: Edits, read: Read, test_file: str) -> list[Change]:
    """Each with as little context as makes it unique. None at all unless every edit can be told."""
    changes = []
    for path, content in edits.items():
        try:
            before, after = (read(path) or b"").decode(), (content or b"").decode()
        except UnicodeDecodeError:
            return []
        old, new = (io.StringIO(text, newline="\n").readlines() for text in (before, after))
        # No more context than the patch has, which is what the gate has seen.
        for context in (1, 2, 3):
            groups = difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(context)
            pairs = [
                ("".join(old[g[0][1] : g[-1][2]]), "".join(new[g[0][3] : g[-1][4]])) for g in groups
            ]
            if content and all(occurs_once(was, before) for was, _ in pairs):
                break
        else:
            return []
        own = path == test_file
        changes += [Change(path=path, old=was, new=now, in_test_file=own) for was, now in pairs]
    return changes


def replayed(changes: Sequence[Change], read: Read, test_file: str | None = None) -> Edits | None:
    """With a `test_file`, what was changed in the old test's file is changed in that one."""
    edits: dict[str, bytes] = {}
    for change in changes:
        path = test_file if test_file and change.in_test_file else change.path
        content = edits.get(path, read(path) or b"")
        if not occurs_once(change.old.encode(), content):
            return None
        edits[path] = content.replace(change.old.encode(), change.new.encode())
    return edits if edits and not are_made(changes, read) else None


def are_made(changes: Sequence[Change], read: Read) -> bool:
    def is_made(change: Change) -> bool:
        content = read(change.path) or b""
        old, new = change.old.encode(), change.new.encode()
        return new in content and (old in new or old not in content)

    return bool(changes) and all(map(is_made, changes))
