"""Reads what a Python project's tests need, without running any of its code."""

import ast
import configparser
import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from flakeproof_healer.environment.project import Project, at, strings

_FOR_TESTS = re.compile(r"(unit|py)?[-_]?test(s|ing)?([-_].*)?|dev(el|elop|elopment)?|ci", re.I)
_FILES = (
    r"^((tests?|ci)/)?((dev|tests?|testing|ci)[-_.])?"
    r"req(uirement)?s([-_./](base|common|main|dev\w*|tests?|testing|ci))?\.(txt|pip)$"
)
_NOT_FOR_TESTS = re.compile(
    r"(flake8|pylint|sphinx|mkdocs|tox|types|mypy|jupyter)(-.*)?|black|isort|ruff|pyright|yapf"
    r"|autopep8|pep8(-naming)?|pycodestyle|pydocstyle|pyflakes|bandit|safety|pre-commit|twine|nox"
    r"|(python-)?coveralls|codecov|codacy-coverage|bump2?version|ipython|ipdb|pip|pip-tools|pipenv"
    r"|poetry|pdm|hatch|uv|build|wheel|virtualenv|pkg-resources|check-manifest|furo|radon|python"
)


class Needs:
    def __init__(self, project: Project, script: str) -> None:
        self._project = project
        self._pyproject = project.parsed("pyproject.toml")
        self._setup = _setup_arguments(project)
        self._config, self._tox = _ini(project, "setup.cfg"), _ini(project, "tox.ini")
        self._poetry = at(self._pyproject, dict, "tool", "poetry")
        self._script = script
        self._seen: set[str] = set()
        self._name = canonicalize_name(
            at(self._pyproject, str, "project", "name")
            or at(self._poetry, str, "name")
            or at(self._setup, str, "name")
            or at(self._config, str, "metadata", "name")
        )
        self._extras: dict[str, Any] = {
            **at(self._config, dict, "options.extras_require"),
            **at(self._setup, dict, "extras_require"),
            **at(self._poetry, dict, "extras"),
            **at(self._pyproject, dict, "project", "optional-dependencies"),
        }
        self._groups: dict[str, Any] = {
            **{
                name: list(at(group, dict, "dependencies"))
                for name, group in at(self._poetry, dict, "group").items()
            },
            **at(self._pyproject, dict, "tool", "pdm", "dev-dependencies"),
            **at(self._pyproject, dict, "dependency-groups"),
        }

    def pythons(self) -> str:
        """A specifier. Poetry's caret on 3.x means `>=`."""
        return (
            at(self._pyproject, str, "project", "requires-python")
            or at(self._poetry, str, "dependencies", "python").replace("^", ">=")
            or at(self._setup, str, "python_requires")
            or at(self._config, str, "options", "python_requires")
        )

    def to_run(self) -> list[str]:
        """For a project that cannot be installed, and so cannot tell the installer itself."""
        return self._requirements(
            at(self._pyproject, list, "project", "dependencies"),
            list(at(self._poetry, dict, "dependencies")),
            self._setup.get("install_requires"),
            at(self._config, str, "options", "install_requires"),
        )

    def to_test(self) -> list[str]:
        tox = at(self._tox, dict, "testenv")
        commands = " ".join(re.findall(r"\bpip3? install ([^\n;&|]*)", self._script))
        files = [*self._project.find(_FILES), *re.findall(r"(?<!\S)-r ?([\w./-]+)", commands)]
        extras = [
            *filter(_FOR_TESTS.fullmatch, self._extras),
            *re.findall(r"[\w-]+", tox.get("extras", "")),
            *re.findall(r"[\w-]+", " ".join(re.findall(r"\.\[([\w, -]+)\]", commands))),
        ]
        pipfile = self._project.parsed("Pipfile")
        hatch = at(self._pyproject, dict, "tool", "hatch", "envs")
        return self._requirements(
            [f"-r {name}" for name in files],
            [f".[{name}]" for name in extras],
            [{"include-group": name} for name in filter(_FOR_TESTS.fullmatch, self._groups)],
            tox.get("deps", "").replace("{toxinidir}/", ""),
            re.findall(r"(?<!\S)(pytest-[\w-]+)(?![\w./-])", commands),
            self._setup.get("tests_require"),
            at(self._config, str, "options", "tests_require"),
            list(at(self._poetry, dict, "dev-dependencies")),
            at(self._pyproject, list, "tool", "uv", "dev-dependencies"),
            *(at(hatch, list, name, "dependencies") for name in ("default", "test")),
            [*at(pipfile, dict, "packages"), *at(pipfile, dict, "dev-packages")],
        )

    def locked(self, but: Iterable[str]) -> list[str]:
        """The pins of a lock file. A package that it holds twice is left to the resolver."""
        versions: dict[str, set[str]] = {}
        for lock in ("uv.lock", "poetry.lock", "pdm.lock"):
            for package in at(self._project.parsed(lock), list, "package"):
                if not {"editable", "virtual", "directory"} & set(at(package, dict, "source")):
                    name = at(package, str, "name")
                    versions.setdefault(name, set()).add(f"=={at(package, str, 'version')}")
        pipenv = self._project.parsed("Pipfile.lock", json.loads)
        for name, entry in (at(pipenv, dict, "develop") | at(pipenv, dict, "default")).items():
            versions.setdefault(name, {at(entry, str, "version")})
        free = set(map(canonicalize_name, but))
        single = {name: min(found) for name, found in versions.items() if len(found) == 1}
        return self._requirements(
            [n + v for n, v in single.items() if canonicalize_name(n) not in free]
        )

    def _requirements(self, *sources: Any) -> list[str]:
        self._seen.clear()
        return list(dict.fromkeys(line for source in sources for line in self._expand(source)))

    def _expand(self, source: Any, folder: str = "") -> Iterator[str]:
        for entry in source if isinstance(source, list | tuple) else [source]:
            if group := at(entry, str, "include-group"):
                yield from self._once(f"group {group}", self._groups.get(group))
            for line in "".join(strings(entry)).replace("\\\n", " ").splitlines():
                yield from self._line(re.split(r"(?:^|\s)(?:#|--hash)", line)[0].strip(), folder)

    def _line(self, line: str, folder: str) -> Iterator[str]:
        if included := re.fullmatch(r"(?:-r|--requirement)[ =]*(\S+)", line):
            name = posixpath.normpath(posixpath.join(folder, included[1]))
            yield from self._once(name, self._project.text(name), posixpath.dirname(name))
        elif itself := re.fullmatch(r"(?:-e *)?\./?\[(.*)\]", line):
            yield from self._with_extras(re.findall(r"[\w.-]+", itself[1]))
        elif re.fullmatch(r"(-e +)?git\+https://\S+", line):
            yield line.split()[-1]
        else:
            with suppress(InvalidRequirement, RecursionError):
                requirement = Requirement(line)
                name = canonicalize_name(requirement.name)
                if name == self._name:
                    yield from self._with_extras(sorted(requirement.extras))
                elif not _NOT_FOR_TESTS.fullmatch(name):
                    yield str(requirement)

    def _with_extras(self, names: Iterable[str]) -> Iterator[str]:
        for name in names:
            yield from self._once(f"extra {name}", self._extras.get(name))

    def _once(self, key: str, source: Any, folder: str = "") -> Iterator[str]:
        if key not in self._seen and len(self._seen) < 100:
            self._seen.add(key)
            yield from self._expand(source, folder)


def _ini(project: Project, name: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(project.text(name))
    return {section: dict(parser[section]) for section in parser.sections()}


def _setup_arguments(project: Project) -> dict[str, Any]:
    """Those in setup.py that are literals, or names of literals."""
    known: dict[str, Any] = {}

    def value(node: ast.expr | None) -> Any:
        if isinstance(node, ast.Name):
            return known.get(node.id)
        if isinstance(node, ast.Dict):
            return {str(value(k)): value(v) for k, v in zip(node.keys, node.values, strict=True)}
        if isinstance(node, ast.List | ast.Tuple):
            return strings([value(each) for each in node.elts])
        return node.value if isinstance(node, ast.Constant) else None

    for node in ast.walk(project.parsed("setup.py", ast.parse) or ast.Pass()):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            known[node.targets[0].id] = value(node.value)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup"):
            known |= {word.arg: value(word.value) for word in node.keywords if word.arg}
    return known
