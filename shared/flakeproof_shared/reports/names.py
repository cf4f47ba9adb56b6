"""Names that stay the same from run to run, and differ from test to test."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from flakeproof_shared.reports.report import Case

_CUES = ("0x", "@", "tmp", "Temp", "/T/")
_TEMPORARY = re.compile(
    r"(?:(?<![\w.])(?:/private|/var)?/tmp|(?:/private)?/var/folders/[\w+-]++/[\w+-]++/T"
    r"|\b[A-Z]:\\++(?:Users\\++[^\\]{1,64}\\++AppData\\++Local|Windows)\\++Temp)[/\\]++"
    r"(pytest-of-[\w.-]++[/\\]++pytest-\d++(?:[/\\]++popen-gw\d++)?|[\w.-]++)"
)
# As pytest, Python, mktemp, Java, Go and Node make them up. /tmp/out.txt was chosen by a person.
_MADE_UP = re.compile(r"^pytest-of-|^\.?tmp[\w.-]{6}|\d{5}|[0-9a-f]{8}|-(?![a-z]{6})[^\W_]{6}$")
# Python, Ruby, Java's lambdas, and Go's heap. Any other hexadecimal number may be a constant.
_ADDRESS = re.compile(
    r"(?:(?<= at )|(?<=_at_)|(?<=\w:))0x[0-9a-fA-F]{7,16}\b"
    r"|(?<=\$\$Lambda)(?:\$\d+)?/\w+(?:@[0-9a-f]+)?"
    r"|(?<![^\W_])0x(?:c0|140|40)[0-9a-f]{8}(?![^\W_])"
)
_IDENTITY_HASH = re.compile(r"(?<![\w$])([A-Z][\w$]*+;?)@[0-9a-f]{5,8}(?![\w-]|\.\w)")


def joined(*parts: str) -> str:
    return "::".join(filter(None, parts))


def member_name(owner: str, name: str) -> str:
    """`Class::method(arguments)`, whether or not `name` begins with the class, as .NET's may."""
    if not owner:
        owner = re.match(r"(?:[\w+`]++\.)*+", name)[0][:-1]  # type: ignore[index]
    return joined(owner, name.removeprefix(f"{owner}."))


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def steady(name: str) -> str:
    """Without the object addresses and temporary folders that parameters bring into a name."""
    if not any(cue in name for cue in _CUES):
        return name
    name = _TEMPORARY.sub(lambda path: "<tmp>" if _MADE_UP.search(path[1]) else path[0], name)
    return _IDENTITY_HASH.sub(r"\1@…", _ADDRESS.sub("0x…", name))


@lru_cache(maxsize=4)
def may_be_unsteady(names: tuple[str, ...]) -> bool:
    """A job's reports mostly have the same names."""
    together = "\n".join(names)
    return "" in names or any(cue in together for cue in _CUES)


def settle_names(cases: Sequence[Case], places: Iterable[Sequence[str]] = ()) -> None:
    """Give each of one report's different tests a steady name of its own.

    A place, such as suite, host and file, varies from run to run, so a name takes on only the
    parts that tell it from a namesake. Namesakes that are left are numbered in order.
    """
    names = [case.name for case in cases]
    if may_be_unsteady(tuple(names)):
        names = [steady(name) or "(unnamed)" for name in names]
    elif len(set(names)) == len(names):
        return
    namesakes: dict[str, list[int]] = {}
    places = list(places)
    for index, name in enumerate(names if places else ()):
        namesakes.setdefault(name, []).append(index)
    for name, indexes in namesakes.items():
        if len(indexes) > 1:
            columns = zip(*(places[index] for index in indexes), strict=False)
            differing = [column for column in columns if len(set(column)) > 1]
            for row, index in enumerate(indexes):
                names[index] = joined(*(steady(column[row]) for column in differing), name)
    taken, uses = set(names), Counter[str]()
    for case, name in zip(cases, names, strict=True):
        uses[name] += 1
        while uses[name] > 1 and f"{name} #{uses[name]}" in taken:
            uses[name] += 1
        case.name = name if uses[name] == 1 else f"{name} #{uses[name]}"


def folders_of(path: str) -> list[str]:
    """A place for a test whose name has only the last part of a path: its nearest folders."""
    return ["", "", "", *path.replace("\\", "/").split("/")[:-1]][-3:]
