"""Finds out whether a seed, a fake clock or a mock is in force where a call is made."""

import re
from functools import cached_property

from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.parts import Part


class Precaution:
    """One that a test takes covers that test; a hook's covers its class or suite; a fixture's or
    a helper's covers those who name it. An import or a comment covers nothing."""

    def __init__(self, outline: Outline, pattern: re.Pattern[bytes]) -> None:
        self._outline = outline
        self._pattern = pattern

    def covers(self, part: Part) -> bool:
        scopes, names = self._takers
        if not part.test:
            return bool(scopes or names)
        return not scopes.isdisjoint([None, part.test, *part.test.outwards()])

    def covers_from_outside(self, part: Part) -> bool:
        """Whether anything but a test takes it: a hook, a fixture or a helper."""
        scopes, names = self._takers
        return bool(names or scopes & {None, *part.outwards()} - {part.test})

    @cached_property
    def _takers(self) -> tuple[set[Part | None], set[str]]:
        outline = self._outline
        scopes: set[Part | None] = set()
        names: set[str] = set()
        waiting = [outline.at(match.start()) for match in self._pattern.finditer(outline.source)]
        for setup in outline.setups:
            its_scopes, its_names = Precaution(setup, self._pattern)._takers
            scopes |= its_scopes & {None}
            for name in its_names:
                if uses := outline.mentions(name):
                    names.add(name)
                    waiting += uses
        while waiting:
            part = waiting.pop()
            if part and part.kind in ("comment", "import"):
                continue
            owner = part and (part.test or _owner(part))
            if not owner or owner.kind == "class" or owner.role in ("test", "suite"):
                scopes.add(owner)
            elif (name := owner.name) not in names:
                names.add(name)
                waiting += outline.mentions(name)
        return scopes, names


def _owner(part: Part) -> Part | None:
    for outer in (part, *part.outwards()):
        named = outer.kind == "function" and outer.name and outer.role in ("", "fixture")
        if named or outer.kind == "class" or outer.role == "suite":
            return outer
    return None
