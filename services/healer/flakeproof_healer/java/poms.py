"""Compares two versions of a POM. Whatever is not known to be harmless counts against a patch."""

import re
from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree

_HIDING = {
    r"rerunFailingTestsCount": "retries",
    r"runOrder|forkCount|reuseForks|forkMode": "fixes the order of tests, or isolates them",
}
_SETTINGS = re.compile(r"/(argLine|systemPropertyVariables|environmentVariables)\b")
_SUREFIRE = "plugin[maven-surefire-plugin]"


def compare(old: bytes, new: bytes) -> tuple[list[str], list[str]]:
    """How it weakens the tests, and how it hides their trouble."""
    try:
        before, after = (Counter(_leaves(ElementTree.fromstring(pom), "")) for pom in (old, new))
    except (ElementTree.ParseError, ValueError, LookupError, RecursionError):
        return ["adds or removes a module, or leaves its POM unreadable"], []
    weaker, hiding = [], []
    added = after - before
    for place, value in [*added, *(before - after)]:
        what = next((text for tags, text in _HIDING.items() if re.search(tags, place)), None)
        is_new = (place, value) in added and not any(known == place for known, _ in before)
        if what:
            hiding.append(what)
        elif _SETTINGS.search(place) and not re.search(
            r"junit|-da\b|-disable|agent", place + value
        ):
            hiding.append("changes the settings of every test's JVM")
        elif re.search(rf"{re.escape(_SUREFIRE)}/(groupId|artifactId|version)$", place) and is_new:
            continue
        elif not (is_new and _is_library(place)):
            weaker.append(f"changes how Maven builds or chooses the tests ({_tail(place)})")
    return weaker, hiding


def _leaves(element: ElementTree.Element, above: str) -> Iterator[tuple[str, str]]:
    name = element.findtext("{*}artifactId") if above else None
    place = f"{above}/{element.tag.rpartition('}')[2]}" + (f"[{name.strip()}]" if name else "")
    if text := (element.text or "").strip():
        yield place, text
    for child in element:
        yield from _leaves(child, place)


def _is_library(place: str) -> bool:
    """Another test framework on the class path changes which one Surefire uses."""
    found = re.fullmatch(r"/project/dependencies/dependency\[(.*)\]/(\w+Id|version|scope)", place)
    return found is not None and not re.search("junit|testng|surefire", found[1])


def _tail(place: str) -> str:
    return re.sub(r"\[.*?\]", "", place).rpartition("/")[2][:60]
