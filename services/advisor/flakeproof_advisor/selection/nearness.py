"""How near a test is to the changed files, going by names alone."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache

_OWN_FILE, _NAMESAKE, _SHARED_WORDS = 0.7, 0.4, 0.15
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+")
_ENDING = re.compile(r"\.(?:[cm]?[jt]sx?|py|java|kt|scala|groovy|go|rb|rs|cs|php|cc?|cpp|h|vue)$")
_OF_TESTS = {"test", "tests", "spec", "it", "e2e"}
_FILLER = {*_OF_TESTS, "src", "main", "java", "lib", "index", "init", "py", "js", "ts"}


def tidy(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./")


def nearness(names: Sequence[str], changed: Collection[str]) -> tuple[list[float], list[str]]:
    """For each test, a number from 0 to 1 and its reason."""
    if not changed:
        return [0.0] * len(names), [""] * len(names)
    owners = [_owner(name) for name in names]
    own: dict[tuple[str, ...], str] = {}
    by_stem: dict[tuple[str, ...], str] = {}
    by_word: dict[str, str] = {}
    for path in sorted(changed, reverse=True):
        parts = _parts(path)
        # A class's name leaves out the folders above its package, such as src/test/java.
        if _OF_TESTS & set(_words(path)):
            own |= {parts[start:]: path for start in range(len(parts))}
        by_stem[_subject(parts[-1]) if parts else ()] = path
        by_word |= dict.fromkeys(_subject(path), path)
    subjects = {owner: set(_subject(owner)) for owner in owners}
    spread = Counter(word for words in subjects.values() for word in words)

    @cache
    def of(owner: str) -> tuple[float, str]:
        parts = _parts(owner)
        files = [parts] + [parts[:-n] for n in (1, 2) if len(parts) > n and parts[-n][:1].isupper()]
        if path := next((own[file] for file in files if file and file in own), None):
            return _OWN_FILE, f"it is in {path}"
        stems = [_subject(part) for file in files for part in file[-1:]]
        if path := next((by_stem[stem] for stem in stems if stem and stem in by_stem), None):
            return _NAMESAKE, f"it is named after {path}"
        # A word that every test has, such as the project's name, tells nothing.
        rarity = {w: 1 - spread[w] / len(subjects) for w in subjects[owner] if w in by_word}
        if (total := sum(rarity.values())) < 0.5:
            return 0, ""
        word = max(sorted(rarity), key=rarity.__getitem__)
        return _SHARED_WORDS * min(1, total / 2), f"it is near {by_word[word]}"

    found = [of(owner) for owner in owners]
    return [near for near, _ in found], [reason for _, reason in found]


def _owner(name: str) -> str:
    """The file or class in a test's name, which may come after a project."""
    *before, last = name.partition("[")[0].split("::")
    files = [part for part in before if _ENDING.search(part)]
    return files[0] if files else before[-1] if before else last


def _parts(path: str) -> tuple[str, ...]:
    bare = _ENDING.sub("", path).partition("$")[0]
    is_path = "/" in bare or bare != path.partition("$")[0]
    return tuple(filter(None, bare.split("/" if is_path else ".")))


def _words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def _subject(text: str) -> tuple[str, ...]:
    """`cart` for cart.py, test_carts.py, CartTest and cart.spec.ts alike."""
    return tuple(word.removesuffix("s") for word in _words(text) if word not in _FILLER)
