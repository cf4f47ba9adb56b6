"""Finds out whether a seed, a fake clock or a mock is in force where a call is made."""

import re
from functools import cached_property

from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.parts import Part

_WORD = re.compile(rb"[\w$]+")


class Precaution:
    """One that a test takes covers that test; a hook's covers its class or suite; a fixture's or
    a helper's covers those who name it. An import or a comment covers nothing."""

    def __init__(self, outline: Outline, pattern: re.Pattern[bytes]) -> None:
        self._outline = outline
        self._pattern = pattern
        self._verdicts: dict[Part | None, bool] = {}

    def covers(self, part: Part) -> bool:
        test = part.test
        if test not in self._verdicts:
            scopes, names = self._takers
            if not test:
                covered = bool(scopes or names)
            else:
                words = _WORD.findall(self._outline.source, test.start, test.end) if names else []
                covered = bool(scopes & {None, test, *test.outwards()} or names & set(words))
            self._verdicts[test] = covered
        return self._verdicts[test]

    def covers_from_outside(self, part: Part) -> bool:
        """Whether anything but a test takes it: a hook, a fixture or a helper."""
        scopes, names = self._takers
        return bool(names or scopes & {None, *part.outwards()} - {part.test})

    @cached_property
    def _takers(self) -> tuple[set[Part | None], set[bytes]]:
        outline = self._outline
        scopes: set[Part | None] = {None} if self._pattern.search(outline.shared_setup) else set()
        names: set[bytes] = set()
        waiting = [outline.at(match.start()) for match in self._pattern.finditer(outline.source)]
        while waiting:
            part = waiting.pop()
            if part and part.kind in ("comment", "import"):
                continue
            owner = part and (part.test or _owner(part))
            if not owner or owner.kind == "class" or owner.role in ("test", "suite"):
                scopes.add(owner)
            elif (name := owner.name.encode()) not in names:
                names.add(name)
                uses = re.finditer(rb"\b%s\b" % re.escape(name), outline.source)
                waiting += [outline.at(use.start()) for use in uses]
        return scopes, names


def _owner(part: Part) -> Part | None:
    for outer in (part, *part.outwards()):
        named = outer.kind == "function" and outer.name and outer.role in ("", "fixture")
        if named or outer.kind == "class" or outer.role == "suite":
            return outer
    return None
