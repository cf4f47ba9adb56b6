"""Picks the test framework that knows a test."""

import re
from collections.abc import Callable, Iterator
from importlib import import_module

from flakeproof_healer.budget import Budget
from flakeproof_healer.runner import Runner
from flakeproof_healer.sandbox import SandboxError
from flakeproof_healer.sandbox.archive import Archive
from flakeproof_healer.sandbox.workspace import Workspace
from flakeproof_shared.errors import BadInput

# Each package's runner, a file that such a project has, and what only its tests' names hold.
_RUNNERS = {
    "java": ("MavenRunner", r"(^|/)pom\.xml$", r"^[\w.$]+#"),
    "playwright": (
        "PlaywrightRunner",
        r"(^|/)playwright\.config\.\w+$",
        r"^[^:\[]+\.[cm]?[jt]sx?\b",
    ),
    "python": ("PytestRunner", r"\.py$", r"^[^\[]+\.py\b"),
}


def runners_of(
    files: Archive, name: str = ""
) -> Iterator[Callable[[Workspace, Archive, str, Budget], Runner]]:
    """Those that the project has, narrowed to any that a test's name points to."""
    present = [
        package
        for package, (_, mark, _) in _RUNNERS.items()
        if any(re.search(mark, path) for path in files.names())
    ]
    named = [package for package in present if re.search(_RUNNERS[package][2], name)]
    for package in named or present or ["python"]:
        yield getattr(import_module(f"flakeproof_healer.{package}.runner"), _RUNNERS[package][0])


def open_runner(
    name: str, space: Workspace, files: Archive, python: str, budget: Budget
) -> tuple[Runner, str]:
    """The runner and its name for the test. If none knows it, the first one's error is raised."""
    errors: list[Exception] = []
    for kind in runners_of(files, name):
        try:
            runner = kind(space, files, python, budget)
            return runner, runner.find(name)
        except (BadInput, SandboxError) as error:
            errors.append(error)
    raise errors[0]
