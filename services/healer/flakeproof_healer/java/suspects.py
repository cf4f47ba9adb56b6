"""Guesses from their text which tests change the state of classes that another test loads."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from flakeproof_healer.java.project import Project
from flakeproof_healer.java.source import find, is_test, name_of

_VERBS = (
    rb"(?:un|de|re)?(?:set|put|add|regist|enable|disable|clear|remove|init|config|install|load"
    rb"|use|subscribe|bind|delete)"
)
_WRITE = re.compile(
    rb"\b\w+(?:\.\w+(?:\(\))?){0,12}?\.(?:\w+\s*[-+|&]?=(?!=)|(?:%s)\w*\s*\()" % _VERBS
)
# Such as `registry = Registry.getInstance();`
_ALIAS = re.compile(rb"\b(\w+)\s*=\s*(?:[a-z]\w*\.)*([A-Z]\w*)(?:\.\w+(?:\(\))?)+\s*;")
_JDK = (b"System", b"Locale", b"TimeZone")


def suspects(project: Project, tests: Sequence[str], loaded: Collection[str]) -> list[str]:
    """One test for each kind of write comes first, then a second for each, and so on."""
    names = {re.split("[.$]", name)[-1].encode() for name in loaded}.union(_JDK)
    by_file: dict[str | None, list[str]] = {}
    for test in tests:
        by_file.setdefault(project.path_of(test.partition("#")[0]), []).append(test)

    def writes(code: bytes, aliases: dict[bytes, bytes]) -> set[bytes]:
        chains = (write.split(b".") for write in _WRITE.findall(code))
        return {
            b".".join([owner, *chain[place + 1 :]])
            for chain in chains
            for place, name in enumerate(chain[:-1])
            if (owner := aliases.get(name, name)) in names
        }

    seen: Counter[bytes] = Counter()
    ranks: dict[str, int] = {}
    for path, own in by_file.items():
        content = project.read(path) if path else b""
        aliases = {name: owner for name, owner in _ALIAS.findall(content) if owner in names}
        if not path or not (in_file := writes(content, aliases)):
            continue
        declared = filter(is_test, find(project.source(path).root, "method_declaration"))
        direct = {name_of(method): writes(method.text or b"", aliases) for method in declared}
        # What a fixture or a helper writes, any one of the tests will show.
        shared = in_file.difference(*direct.values())
        for test in own:
            kinds = direct.get(test.partition("#")[2], set()) | (
                shared if test == own[0] else set()
            )
            if kinds:
                ranks[test] = min(seen[kind] for kind in kinds)
                seen.update(kinds)
    return sorted(ranks, key=ranks.__getitem__)
