"""Picks the ecosystem, and the folder, that a repository's tests belong to."""

import posixpath
import re
from collections.abc import Mapping

from flakeproof_healer.environment.ecosystems.c import C
from flakeproof_healer.environment.ecosystems.go import Go
from flakeproof_healer.environment.ecosystems.gradle import Gradle
from flakeproof_healer.environment.ecosystems.javascript import JavaScript
from flakeproof_healer.environment.ecosystems.maven import Maven
from flakeproof_healer.environment.ecosystems.python import Python
from flakeproof_healer.environment.ecosystems.rust import Rust
from flakeproof_healer.environment.hints import Hints
from flakeproof_healer.environment.project import Project
from flakeproof_healer.environment.recipe import Ecosystem
from flakeproof_shared.errors import BadInput

ECOSYSTEMS: list[type[Ecosystem]] = [Python, Maven, Gradle, JavaScript, Go, Rust, C]
_TEST = re.compile(r"test|spec|e2e", re.IGNORECASE)
_FOREIGN = re.compile(r"(^|/)(vendor|third[_-]?party|external|examples?|docs?|fixtures)/")


def choose(
    repository: Project, hints: Hints, installed: Mapping[str, str], test: str = ""
) -> Ecosystem | None:
    """The one with the file that `test` names; else one at the top; else the most tests."""
    named = set(re.findall(r"[\w-]+", re.split(r"::|#|\[| ", test)[0]))
    wanted = hints.own.folder and posixpath.normpath(f"/{hints.own.folder}").lstrip("/")
    if wanted and not repository.within(wanted).names:
        raise BadInput("flakeproof.toml: [environment]: the folder holds no files")
    ranked = []
    for kind in ECOSYSTEMS:
        if hints.own.ecosystem not in (None, kind.name):
            continue
        marks = repository.find(rf"(^|/)({kind.manifests})$")
        folders = [posixpath.dirname(mark) for mark in marks if not _FOREIGN.search(mark)]
        folder = min(folders, key=lambda each: (bool(each), each.count("/"), each), default="")
        # Python needs no manifest, and one in a subfolder is often just a list for the tests.
        if kind is Python and not repository.within(folder).has("pyproject.toml", "setup.py"):
            folder = ""
        project = repository.within(folder if wanted is None else wanted)
        sources = [name for name in project.find(kind.sources) if not _FOREIGN.search(name)]
        tests = list(filter(_TEST.search, sources))
        if folders or hints.own.ecosystem or (kind is Python and tests):
            has_named = any(posixpath.basename(each).split(".")[0] in named for each in tests)
            is_on_top = bool(sources) and any(posixpath.dirname(m) == project.folder for m in marks)
            rank = (has_named, is_on_top and not project.folder, 10 * len(tests) + len(sources))
            ranked.append((rank, kind, project))
    if not ranked:
        return None
    _, kind, project = max(ranked, key=lambda each: each[0])
    return kind(project, hints, installed)
