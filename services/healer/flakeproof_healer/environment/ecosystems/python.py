"""Python. uv installs for every kind of project: pip, uv, Poetry, PDM, Pipenv and Hatch."""

import itertools
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from functools import cached_property

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from flakeproof_healer.environment.ecosystems import python_errors
from flakeproof_healer.environment.ecosystems.python_needs import Needs
from flakeproof_healer.environment.project import at
from flakeproof_healer.environment.recipe import (
    FILES,
    HOME,
    PROJECT,
    REPORTS,
    Choices,
    Ecosystem,
    Recipe,
    Repair,
    cutoff,
    numbers,
)
from flakeproof_shared.errors import BadInput

OLDEST = 8
"""Python 3.8, the oldest that the sandbox supports."""
_VENV = f"{HOME}/venv"
_LAST_OF_PYTEST_7 = date(2024, 1, 2)
# Read last of the .pth files. A sandbox has its own copy of the project, and must see only that.
_FOLLOW_THE_COPY = (
    f'import os, sys; sys.path[:] = [os.environ.get("FLAKEPROOF_COPY", "{PROJECT}") + '
    f'p[{len(PROJECT)}:] if (p + "/").startswith("{PROJECT}/") else p for p in sys.path]'
)
# A dependency on a folder of the repository is a copy of another commit's sources.
_COPIED_FOLDERS = "uv pip freeze | sed -n '/ @ file:/p' | {} --no-deps --reinstall -r -"
_PYTEST_OPTIONS = {
    "any-names": "-o 'python_files=[Tt]est*.py *[Tt]est.py *[Tt]ests.py *_spec.py test*/*.py'",
    "same-names": "--import-mode=importlib",
    "keep-going": "--continue-on-collection-errors",
    "no-options": "-o addopts=",
}


class Python(Ecosystem):
    name = language = "python"
    manifests = r"pyproject\.toml|setup\.(py|cfg)|Pipfile|requirements[^/]*\.txt|(tox|pytest)\.ini"
    sources = r"\.py$"
    dependency_files = (
        rf"(^|/)({manifests}|uv\.toml|(uv|poetry|pdm|Pipfile)\.lock)$"
        r"|(req|deps|depend|constraints).*\.(txt|pip|in)$"
    )

    @cached_property
    def _needs(self) -> Needs:
        return Needs(self.project, self.hints.script)

    def first(self) -> Choices:
        if own := numbers(self.hints.own.version or ""):
            if not (3, OLDEST) <= own < (4,):
                raise BadInput(f"flakeproof.toml: the version must be Python 3.{OLDEST} or later")
            return self._with_python(Choices(), own[1])
        described = self._manifests() + self.project.text("tox.ini")
        declared = {each[1] for each in map(numbers, self.tested) if each[:-1] == (3,)}
        declared |= set(map(int, re.findall(r"(?:Python :: 3\.|\bpy3)(\d\d?)\b", described)))
        # Packages take about a year to catch up with a new Python.
        settled = _newest_on(self.project.written - timedelta(days=365))
        newest = min(settled, max(declared, default=settled))
        at_hand = numbers(self.installed.get("python3", ""))[1:]
        wishes = [
            *numbers(self.pinned)[1:],
            *(minor for minor in at_hand if minor <= newest),
            *range(newest, OLDEST - 1, -1),
            *range(OLDEST, _newest_on(self.project.written) + 2),
        ]
        usable = [minor for minor in wishes if minor >= OLDEST]
        minor = next(filter(self._allows, usable), usable[0] if usable else OLDEST)
        return self._with_python(Choices(), minor)

    def _with_python(self, choices: Choices, minor: int) -> Choices:
        # No package has wheels for a Python that came after it.
        day = max(self.project.written, date(2012 + min(minor, 99), 1, 15))
        return replace(choices, version=f"3.{minor}", as_of=cutoff(day))

    def recipe(self, choices: Choices) -> Recipe:
        on = choices.switches
        manifest = None if "uninstalled" in on else self._manifest()
        wanted = [*([] if manifest else self._needs.to_run()), *self._needs.to_test()]
        # Where a list and a lock file both pin a package, they often disagree.
        pinned = [found[1] for line in wanted if (found := re.match(r"([\w.-]+)==", line))]
        locked = self._needs.locked(but=[*pinned, *choices.loosened])
        if "unpinned" in on:
            wanted, locked = [re.sub(r"^([\w.\[\],-]+)[=~]=[^;]*", r"\1", n) for n in wanted], []
        root = f"{PROJECT}/{self.project.folder}".rstrip("/")
        folders = [each[5:] for each in on if each.startswith("path:")]
        folders += [] if manifest else ["", "src"]
        paths = [f"{root}/{folder}".rstrip("/") for folder in folders]
        lists = {
            "requirements": wanted,
            "constraints": locked,
            "overrides": choices.loosened,
            "excludes": choices.dropped,
        }
        files = {f"{name}.txt": "\n".join([*lines, ""]) for name, lines in lists.items() if lines}
        options = [f"--{name[:-4]} {FILES}/{name}" for name in files]
        dated = [f"--exclude-newer {choices.as_of}"] if choices.as_of else []
        newer = [each[6:] for each in on if each.startswith("newer:")] if dated else []
        dated += [f"--exclude-newer-package {name}=2999-01-01" for name in newer]
        shared = ["--no-build-isolation"] if "shared-build" in on else []
        pip = "uv pip install"
        # There is no git history for these tools to take a version from.
        if re.search(r"scm|vcs|\bpbr\b|dynamic.versioning", self._manifests()):
            names = "SETUPTOOLS_SCM_PRETEND_VERSION PDM_BUILD_SCM_VERSION PBR_VERSION"
            names += " POETRY_DYNAMIC_VERSIONING_BYPASS UV_DYNAMIC_VERSIONING_BYPASS"
            pip = " ".join([*(f"{name}=999.0" for name in names.split()), pip])

        more = [
            " ".join(["uv pip install", *dated, shlex.quote(name)])
            for name in choices.packages
            if name not in choices.dropped
        ]
        declared = [*options, *([f"-r {manifest}"] if manifest else [])]
        # The healer needs pytest 6, and 7 is the last that runs tests written for nose.
        day = choices.as_of and max(choices.as_of, _LAST_OF_PYTEST_7)
        pytest = f"{f'--exclude-newer {day} ' if day else ''}'pytest>=6.2'"
        pytest = " ".join([*dated, "pytest"]) if "old-pytest" in on else pytest
        backend = at(self.project.parsed("pyproject.toml"), str, "build-system", "build-backend")
        plain_path = ["-C editable_mode=compat"] if "setuptools" in backend or not backend else []
        itself = [" ".join([pip, "--no-deps", *shared, *plain_path, "-e ."])] if manifest else []
        site = f"{_VENV}/lib/python{choices.version}/site-packages"
        lines = shlex.join([*paths, _FOLLOW_THE_COPY])
        is_at_hand = numbers(self.installed.get("python3", "")) == numbers(choices.version)
        tests = [_PYTEST_OPTIONS[name] for name in on if name in _PYTEST_OPTIONS]
        return Recipe(
            toolchain=[] if is_at_hand else [f"python={choices.version}"],
            variables={"VIRTUAL_ENV": _VENV, "PATH": f"{_VENV}/bin"},
            files=files,
            install=[
                f"uv venv --no-project --python {choices.version} {_VENV}"
                f" && printf '%s\\n' {lines} > {site}/zz_flakeproof.pth",
                *(["uv pip install 'setuptools<80' wheel pip", *more] if shared else []),
                " && ".join(
                    [
                        *([" ".join([pip, *dated, *shared, *declared])] if declared else []),
                        f"uv pip install {pytest}",
                    ]
                ),
                *itself,
                *([] if shared else more),
            ],
            refresh=[_COPIED_FOLDERS.format(" ".join([pip, *shared])), *itself],
            test=" ".join(["python -m pytest", *tests, f"--junitxml={REPORTS}/pytest.xml"]),
        )

    def shortcuts(self, choices: Choices, output: str) -> Iterator[Repair]:
        # A pin older than this Python has no wheel for it. Compiling is slow, and seldom works.
        is_older = self.project.written.year < 2012 + numbers(choices.version)[1]
        if is_older and python_errors.BROKEN.search(output):
            yield from itertools.islice(python_errors.repairs(self.project, choices, output), 1)

    def repairs(self, choices: Choices, output: str) -> Iterator[Repair]:
        minor = python_errors.better_python(numbers(choices.version)[1], output)
        if minor and minor >= OLDEST and not self.hints.own.version:
            yield f"use Python 3.{minor}", self._with_python(choices, minor)
        yield from python_errors.repairs(self.project, choices, output)

    def last_resorts(self, choices: Choices, is_built: bool) -> Iterator[Repair]:
        if choices.as_of:
            yield "take today's dependencies", replace(choices, as_of=None)
        if is_built:
            yield "use the pytest of the commit's date", choices.plus("switches", "old-pytest")
        else:
            yield "do not install the project itself", choices.plus("switches", "uninstalled")
        # The files' dates may be those of a copy. The newest Python that it names is a clue.
        named = map(int, re.findall(r"Python :: 3\.(\d\d?)\b", self._manifests()))
        minor = max([OLDEST, *named])
        day = date(2013 + minor, 1, 15)
        if day < self.project.written and self._allows(minor) and not self.hints.own.version:
            older = replace(choices, version=f"3.{minor}", as_of=cutoff(day))
            yield f"use Python 3.{minor} and the dependencies of {day.year}", older

    def _manifest(self) -> str | None:
        pyproject = self.project.parsed("pyproject.toml")
        poetry = at(pyproject, dict, "tool", "poetry")
        if poetry.get("package-mode") is False:
            return None
        if at(pyproject, dict, "project") or (poetry and at(pyproject, dict, "build-system")):
            return "pyproject.toml"
        if self.project.has("setup.py"):
            return "setup.py"
        return "pyproject.toml" if at(pyproject, dict, "build-system") else None

    def _manifests(self) -> str:
        return "\n".join(map(self.project.text, ["pyproject.toml", "setup.py", "setup.cfg"]))

    def _allows(self, minor: int) -> bool:
        try:
            allowed = SpecifierSet(self._needs.pythons())
        except InvalidSpecifier:
            return True
        return f"3.{minor}.0" in allowed or f"3.{minor}.99" in allowed


def _newest_on(day: date) -> int:
    """Since 3.8, each October has brought a new Python."""
    return day.year - 2011 - (day.month < 11)
