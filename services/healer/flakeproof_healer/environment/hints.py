"""What a repository says about its environment, outside its package manifests."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml
from pydantic import ValidationError

from flakeproof_healer.environment.project import Project, at, strings
from flakeproof_shared.errors import BadInput, describe
from flakeproof_shared.settings.building import DEBIAN_PACKAGE, OwnEnvironment

FILES = (
    r"^(flakeproof\.toml|\.tool-versions|\.nvmrc|\.(python|node|java)-version|\.travis\.yml"
    r"|\.gitlab-ci\.yml|\.github/workflows/.*|\.devcontainer.*|Dockerfile[^/]*)$"
)
_LANGUAGES = {
    "python": "python",
    "node": "nodejs|node_js|node",
    "java": "java|openjdk|jdk|temurin|corretto",
    "go": "golang|go",
    "rust": "rust",
}
_VERSION = r"(?<![\w.])v?(?:[a-z]+jdk)?([0-9]{1,3}(?:\.[0-9]{1,3})?)(?!\d)"
_APT = re.compile(r"\bapt(?:-get)? [^\n;&|]{0,60}?\binstall\b([^\n;&|#]*)")
_RUNS_TESTS = re.compile(r"test|\btox\b|\bnox\b|\bcheck\b|\bverify\b|\bmvnw?\b|\bgradlew?\b")
# Toolchains are chosen apart, and the rest is for documents, coverage and other machines.
_NOT_FOR_TESTS = re.compile(
    r"gcc|g\+\+|clang|llvm|^lib32|^lib[a-z]+san\d|^lld|^libc\+\+|libstdc|mingw|multilib|cross|qemu|wine|valgrind|lcov"
    r"|gcovr|doxygen|texlive|latex|^python|^nodejs$|^npm$|jdk|^maven$|^golang|^cargo$|^rustc$"
    r"|^(sudo|vim|nano|less|zsh|gdb|gnupg2?|software-properties-common|apt-.*|docker.*)$"
)
_VARIABLES = re.compile(r"\b(DJANGO_SETTINGS_MODULE)\s*[=:]\s*[\"']?([\w.]+)")
_MOST_WORKFLOW_CHARS = 100_000
_MOST_JOBS = 100


@dataclass
class Hints:
    own: OwnEnvironment
    pinned: dict[str, str] = field(default_factory=dict)
    """By language, the version that its developers use."""
    tested: dict[str, list[str]] = field(default_factory=dict)
    """By language, the versions that its CI runs."""
    script: str = ""
    """The commands of its containers and of the CI jobs that run tests."""
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def system(self) -> tuple[str, ...]:
        words = " ".join(_APT.findall(re.sub(r"\$\{\{.{0,200}?\}\}", "", self.script))).split()
        names = (word.partition("=")[0] for word in words)
        valid = (name for name in names if re.match(DEBIAN_PACKAGE, name))
        return tuple(sorted({name for name in valid if not _NOT_FOR_TESTS.search(name)}))


def read_hints(repository: Project) -> Hints:
    hints = Hints(_own(repository))
    containers = repository.find(
        r"^(\.devcontainer(\.json|/(devcontainer\.json|Dockerfile))|Dockerfile(\.(dev|test|ci))?)$"
    )
    described = "\n".join(map(repository.text, containers))
    jobs = list(_jobs(repository))
    for language, words in _LANGUAGES.items():
        files = [f".{language}-version", *([".nvmrc"] if language == "node" else [])]
        pins = [
            *re.findall(_VERSION, " ".join(map(repository.text, files))),
            *re.findall(rf"(?m)^(?:{words}) +\D*{_VERSION}", repository.text(".tool-versions")),
            *_image_versions(words, described),
        ]
        if pins:
            hints.pinned[language] = pins[0]
        hints.tested[language] = [each for job in jobs for each in _versions(words, job)]
    scripts = [described, *filter(_RUNS_TESTS.search, map(_script, jobs))]
    hints.script = "\n".join(scripts).replace("\\\n", " ")
    configuration = repository.find(r"^(tox\.ini|manage\.py|\.github/workflows/.*)$")
    settings = "\n".join(map(repository.text, configuration))
    hints.variables = dict(_VARIABLES.findall(settings)[:1])
    return hints


def _own(repository: Project) -> OwnEnvironment:
    try:
        table = tomllib.loads(repository.text("flakeproof.toml")).get("environment", {})
        return OwnEnvironment.model_validate(table)
    except ValidationError as error:
        raise BadInput(f"flakeproof.toml: [environment]: {describe(error)}") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"flakeproof.toml: {error}") from None


def _jobs(repository: Project) -> Iterator[dict[str, Any]]:
    for name in repository.find(r"^(\.github/workflows/[^/]+|\.travis|\.gitlab-ci)\.ya?ml$"):
        try:
            # This loader leaves 3.10 a text, where others make it 3.1.
            document = yaml.load(repository.text(name)[:_MOST_WORKFLOW_CHARS], yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError):
            continue
        table = at(document, dict, "jobs") if name.startswith(".github") else at(document, dict)
        jobs = [document, *table.values()][:_MOST_JOBS]
        yield from (job for job in jobs if isinstance(job, dict))


def _script(job: dict[str, Any]) -> str:
    runs = [at(step, str, "run") for step in at(job, list, "steps")]
    for key in ("before_install", "install", "before_script", "script"):
        runs += strings(job.get(key))
    if packages := strings(at(job, list, "addons", "apt", "packages")):
        runs.append(f"apt-get install {' '.join(dict.fromkeys(packages))}")
    return "\n".join(dict.fromkeys(runs))


def _versions(words: str, job: dict[str, Any]) -> list[str]:
    matrix = at(job, dict, "strategy", "matrix")
    steps = [at(step, dict, "with") for step in at(job, list, "steps")]
    is_key = re.compile(rf"({words})([-_]?versions?)?").fullmatch
    tables = [job, matrix, *at(matrix, list, "include"), *at(job, list, "include"), *steps]
    # By identity: with aliases, a small file can hold one list a million times.
    lists = {
        id(table[key]): table[key]
        for table in {id(each): at(each, dict) for each in tables}.values()
        for key in filter(is_key, table)
    }
    values = {text for each in lists.values() for text in strings(each)}
    images = " ".join(f"image: {at(job, str, key)}" for key in ("image", "container"))
    return re.findall(_VERSION, " ".join(sorted(values))) + _image_versions(words, images)


def _image_versions(words: str, text: str) -> list[str]:
    """A dev container's tag, such as 1-3.11-bookworm, starts with a version of its own."""
    image = rf"(?:FROM|image)[\"': ]+\S{{0,200}}?\b(?:{words})[:-](?:[0-7]-(?=\d))?"
    return re.findall(rf"{image}([0-9]{{1,3}}(?:\.[0-9]{{1,3}})?)", text)
