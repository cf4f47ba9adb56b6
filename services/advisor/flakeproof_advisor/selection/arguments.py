"""Writes a selection as arguments for pytest, Maven or Playwright.

Where a name cannot be passed exactly, more runs, and never less. A changed test file runs whole,
since it may hold tests that no history knows.
"""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from flakeproof_advisor.selection.nearness import tidy
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.advice import Runner

# What redaction, shortening, or the steadying of a name has put in place of its own text.
_ALTERED = re.compile(r"<[A-Z_0-9]+:[0-9a-f]{8}>|<tmp>|0x…|@…| …$| #\d+$")
_PYTEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")
_JAVA_FILE = re.compile(r"(?:^|/)src/test/\w+/((?:\w+/)*(?:Test\w*|\w*Test(?:s|Case)?))\.\w+$")
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_SPEC_FILE = re.compile(r"\.(?:spec|test)\.[cm]?[jt]sx?$")
_TAGS = r"(?: @\S+)*"


def arguments_for(
    runner: Runner, names: Sequence[str], changed: Collection[str], checkout: Path | None = None
) -> list[str]:
    """With a checkout, what is no longer in it is left out."""
    files = sorted(tidy(path) for path in changed if not checkout or (checkout / path).is_file())
    arguments = _WRITERS[runner](names, files, checkout)
    if not arguments:
        where = f" in {checkout.resolve()}" if checkout and runner == "pytest" else ""
        raise BadInput(f"none of the {len(names)} selected tests is one that {runner} runs{where}")
    return arguments


def _for_pytest(names: Sequence[str], changed: list[str], checkout: Path | None) -> list[str]:
    @cache
    def words_in(file: str) -> set[str] | None:
        if not checkout or not (checkout / file).is_file():
            return None
        return set(re.findall(r"\w+", (checkout / file).read_text("utf-8", "replace")))

    def node_id(name: str) -> list[str]:
        address, bracket, parameters = name.partition("[")
        owner, *scopes = address.split("::")
        dotted = [owner.removesuffix(".py")] if owner.endswith(".py") else owner.split(".")
        for cut in range(len(dotted), 0, -1):
            file, inner = "/".join(dotted[:cut]) + ".py", [*dotted[cut:], *scopes]
            words = words_in(file)
            if words is None and (checkout or dotted[cut - 1][:1].isupper() or not scopes):
                continue
            # It was removed, or is inherited. pytest runs nothing if one node id is unknown.
            if not all(map(str.isidentifier, inner)) or (words and not words >= set(inner)):
                return [file]
            if bracket and inner and not _ALTERED.search(name) and parameters.isprintable():
                return [file, *inner, bracket + parameters]
            return [file, *inner]
        return []

    found = [[file] for file in changed if _PYTEST_FILE.search(file)]
    found += filter(None, map(node_id, names))
    ids = dict.fromkeys(map(tuple, found))
    return [
        # pytest would read these as an option, or as a file of arguments.
        "./" * parts[0].startswith(("-", "@")) + "::".join(parts).replace("::[", "[", 1)
        for parts in ids
        if _is_in_project(parts[0])
        and not any(parts[:length] in ids for length in range(1, len(parts)))
    ]


def _is_in_project(file: str) -> bool:
    """A report may name any file on the machine, and pytest would import it."""
    return file.isprintable() and not re.search(r"^[/\\]|^\w:|(^|[/\\])\.\.[/\\]", file)


def _for_maven(names: Sequence[str], changed: list[str], checkout: Path | None) -> list[str]:
    whole = {m[1].replace("/", "."): None for m in map(_JAVA_FILE.search, changed) if m}
    methods: dict[str, dict[str, None]] = {}
    for name in names:
        found = re.fullmatch(r"(?:[^:\[(]*::)*?([\w.$]+)(?:::(.*))?", name, re.DOTALL)
        if not found:
            continue
        method = re.fullmatch(r"(\w+)([(\[{].*)?", found[2] or "", re.DOTALL)
        if not method:  # A display name, or the class's own set-up.
            whole[found[1]] = None
            continue
        own = methods.setdefault(found[1], {})
        own[method[1]] = None
        if (method[2] or "").startswith("["):  # JUnit 4 counts the row as part of the name.
            own[f"{method[1]}[*]"] = None
    patterns = [pattern for owner in whole for pattern in (owner, f"{owner}$*")]
    patterns += [f"{owner}#{'+'.join(own)}" for owner, own in methods.items() if owner not in whole]
    # In a build of many modules, most have none of the tests.
    return patterns and [f"-Dtest={','.join(patterns)}", "-Dsurefire.failIfNoSpecifiedTests=false"]


def _for_playwright(names: Sequence[str], changed: list[str], checkout: Path | None) -> list[str]:
    """It matches the project, the file and the titles with their tags, joined by spaces."""
    specs = filter(_SPEC_FILE.search, changed)
    patterns = [rf"[ /\\]{_literal(PurePosixPath(path).name)} " for path in specs]
    for name in names:
        parts = name.split("::", 2)
        at = next((n for n, part in enumerate(parts[:-1]) if _SCRIPT.search(part)), None)
        if at is not None:
            place = " ".join(map(_literal, parts[: at + 1])).replace(r"\/", r"[/\\]")
            titles = "::".join(parts[at + 1 :]).split(" \u203a ")
            patterns.append(f"(?:^| ){f'{_TAGS} '.join([place, *map(_literal, titles)])}{_TAGS}$")
    return patterns and [f"--grep=/{'|'.join(dict.fromkeys(patterns))}/"]


def _literal(text: str) -> str:
    """As a JavaScript pattern, on one line."""
    pieces = (re.sub(r"[\\^$.*+?()\[\]{}|/]", r"\\\g<0>", piece) for piece in _ALTERED.split(text))
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", r"[^]", ".*".join(pieces))


_WRITERS: dict[Runner, Callable[[Sequence[str], list[str], Path | None], list[str]]] = {
    "pytest": _for_pytest,
    "maven": _for_maven,
    "playwright": _for_playwright,
}
