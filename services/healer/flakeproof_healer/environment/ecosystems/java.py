"""What Maven and Gradle share: the choice of a JDK."""

import re
from collections.abc import Iterator
from dataclasses import replace

from flakeproof_healer.environment.recipe import REPORTS, Choices, Ecosystem, Repair, numbers

_LONG_TERM = {8: 2014, 11: 2019, 17: 2022, 21: 2024, 25: 2026}
"""Each JDK, with the first whole year that it was out."""
_TOO_NEW = (
    r"(Source|Target) option [\d.]+ is no longer supported|InaccessibleObjectException"
    r"|package javax\.(xml\.bind|annotation) does not exist|Unsupported class file major version"
    r"|cannot access class com\.sun\.tools|release version [5-7] not supported"
)
_NEEDS = (
    r"(?:invalid (?:target|source) release:|release version|languageVersion=|JVM runtime version"
    r"|requires at least JVM|allowed range \[) ?(\d\d)\b"
)


class Java(Ecosystem):
    language = "java"
    sources = r"\.(java|kt|groovy|scala)$"

    def jdk_for(self, levels: list[str], newest: int = 25) -> Choices:
        """`levels` are the language versions that its build files name."""
        level = max(map(major, levels), default=8)
        if pinned := self.hints.own.version or self.pinned:
            return Choices(version=str(_at_least(major(pinned))))
        # JDK 12 dropped level 6, and JDK 20 level 7.
        newest = min(newest, 8 if level < 7 else 17 if level == 7 else newest)
        at_hand = major(self.installed.get("javac", ""))
        if level <= at_hand <= newest:
            return Choices(version=str(at_hand))
        current = [jdk for jdk, year in _LONG_TERM.items() if year <= self.project.written.year]
        # Build plugins lag behind the newest JDK.
        usual = min(max(current, default=8), max(map(major, self.tested), default=21), 21, newest)
        return Choices(version=str(_at_least(max(level, usual))))

    def jdk(self, choices: Choices) -> list[str]:
        is_at_hand = major(self.installed.get("javac", "")) == major(choices.version)
        return [] if is_at_hand else [f"openjdk={major(choices.version)}"]

    def repairs(self, choices: Choices, output: str) -> Iterator[Repair]:
        now = major(choices.version)
        needed = [int(each) for each in re.findall(_NEEDS, output)]
        needed += [int(n) - 44 for n in re.findall(r"\(class file version (\d\d)\.0\)", output)]
        needed += [11] if "invalid flag: --release" in output else []
        older = [jdk for jdk in _LONG_TERM if jdk < now and re.search(_TOO_NEW, output)]
        newer = [_at_least(max(needed))] if max(needed, default=0) > now else []
        for jdk in [] if self.hints.own.version else [*newer, *older[-1:]]:
            yield f"use JDK {jdk}", replace(choices, version=str(jdk))

    def last_resorts(self, choices: Choices, is_built: bool) -> Iterator[Repair]:
        if not is_built:
            yield "go on past the modules that do not build", choices.plus("switches", "partly")


def major(version: str) -> int:
    """Java 1.8 is Java 8."""
    parts = numbers(version) or (0,)
    return parts[-1] if parts[0] == 1 else parts[0]


def then_gather(command: str, pattern: str) -> str:
    """Each module leaves its reports in its own folder. Only those of this run count."""
    # REPORTS is made as the run starts. The run itself copies a project's fixtures.
    fresh = f"-cnewer {REPORTS} ! -path '*/test-classes/*' ! -path '*/build/resources/*'"
    copy = f"find . -path '{pattern}' {fresh} -exec cp --parents -t {REPORTS} {{}} +"
    return f"{command}; code=$?; {copy}; exit $code"


def _at_least(level: int) -> int:
    return next((jdk for jdk in _LONG_TERM if jdk >= level), level)
