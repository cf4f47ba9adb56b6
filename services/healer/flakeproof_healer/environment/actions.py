"""What a model may do to an environment. Each class's docstring is what the model reads."""

import re
from collections.abc import Container
from dataclasses import replace

from pydantic import BaseModel, Field

from flakeproof_healer.environment import dockerfile
from flakeproof_healer.environment.attempt import TESTS, Attempt, Bench
from flakeproof_healer.environment.recipe import PROJECT, Choices
from flakeproof_shared.settings.building import DEBIAN_PACKAGE

Result = tuple[str, str]
"""Our own words, and the output that they are about."""

_LOOK_SECONDS = 120
# These programs belong to root, so no command of the model's can have replaced them.
_CHECKSUMS = (
    f"cd {PROJECT} && /usr/bin/find . -name node_modules -prune -o -name __pycache__ -prune"
    " -o -xtype f -exec /usr/bin/sha1sum --zero {} +"
)
_LOCK_FILE = re.compile(r"([.-]lock(\.json|\.yaml)?|go\.sum)$")
_TEST_FILE = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|test_[^/]*\.py"
    r"|[^/]*_test\.(py|go)|[^/]*\.(test|spec)\.\w+|[^/]*Tests?\.(java|kt)|\.mocharc[^/]*"
    r"|(jest|vitest|playwright)\.config\.\w+|maven\.config|GNUmakefile|makefile"
    r"|(tests?|spec|__tests__)/.*\.([cm]?[jt]sx?|rs))$"
)
# pytest looks in all of these but the first two.
_BUILT = re.compile(r"(^|/)((build|dist)/|(target|vendor)/(?!.*\.py$))")
_STEERING = re.compile(r"LD_(PRELOAD|AUDIT)$|PYTEST_|FLAKEPROOF_|GOFLAGS$|MAVEN_ARGS$|ENV$")


class Draft:
    """An environment in the making. A change that fails leaves it as it was."""

    def __init__(self, bench: Bench, failed: Attempt) -> None:
        self.bench = bench
        self.tested: Attempt | None = None
        install = bench.recipe(failed.choices).install
        steps = [" ".join(dockerfile.run(command).split()) for command in install]
        sound = steps.index(failed.step) if failed.step in steps else 0
        kept = install if failed.step == TESTS else install[:sound]
        self.choices = replace(failed.choices, commands=tuple(kept))
        self.image = bench.build(Attempt(self.choices)).image
        self._files = self._checksums(self.image) if self.image else {}

    def change(self, choices: Choices) -> Result:
        built = self.bench.build(Attempt(choices))
        if not built.image:
            return "It failed, and was undone.", built.output
        sources = self.bench.ecosystem.project.digests
        if touched := tampered(self._files, self._checksums(built.image), sources):
            return "It was undone, as it changed or added these files.", "\n".join(touched)
        self.choices, self.image = choices, built.image
        return "Done.", built.output

    def _checksums(self, image: str) -> dict[str, str]:
        listing = self.bench.engine.run(image, _CHECKSUMS, 600).output
        return {line[44:]: line[:40] for line in listing.split("\0") if line}


def tampered(before: dict[str, str], now: dict[str, str], sources: Container[str]) -> list[str]:
    """The repository's files that have changed, and tests that have been added."""
    return sorted(
        name
        for name in {*now, *before}
        if now.get(name) != before.get(name)
        and (
            not _LOCK_FILE.search(name)
            if name in sources
            else _TEST_FILE.search(name) and not _BUILT.search(name)
        )
    )


class Action(BaseModel):
    def take(self, draft: Draft) -> Result:
        raise NotImplementedError


class Look(Action):
    """Run a shell command in a copy of the image, with no network. Nothing it does is kept."""

    command: str = Field(pattern=r"^[^\x00]+$", max_length=10_000)

    def take(self, draft: Draft) -> Result:
        assert draft.image
        ran = draft.bench.engine.run(draft.image, self.command, _LOOK_SECONDS)
        return f"It exited with {ran.exit_code}.", ran.output


class Run(Action):
    """Add a shell command to the Dockerfile. It can reach package registries."""

    command: str = Field(pattern=r"^[^\x00]+$", max_length=10_000)

    def take(self, draft: Draft) -> Result:
        commands = (*(draft.choices.commands or ()), self.command)
        return draft.change(replace(draft.choices, commands=commands))


class InstallDebianPackages(Action):
    """Install packages with apt, before every command."""

    names: list[str]

    def take(self, draft: Draft) -> Result:
        if not all(re.fullmatch(DEBIAN_PACKAGE, name) for name in self.names):
            return "Give the names of packages only.", ""
        return draft.change(draft.choices.plus("system", *self.names))


class SetVariable(Action):
    """Set an environment variable, for every command and for the tests. Nothing is expanded."""

    name: str = Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    value: str

    def take(self, draft: Draft) -> Result:
        if _STEERING.match(self.name):
            return "That variable could change which tests run, and may not be set.", ""
        variables = dict(draft.choices.variables) | {self.name: self.value}
        return draft.change(replace(draft.choices, variables=tuple(variables.items())))


class UseVersion(Action):
    """Start again with another version of the language, such as 3.9 or 17, and no commands."""

    version: str = Field(pattern=r"^[0-9]{1,3}(\.[0-9]{1,3})?$")

    def take(self, draft: Draft) -> Result:
        return draft.change(replace(draft.choices, version=self.version, commands=()))


class RunTests(Action):
    """Run the image's test command with no network, and read its report."""

    def take(self, draft: Draft) -> Result:
        draft.tested = draft.bench.observe(Attempt(draft.choices, image=draft.image))
        return draft.tested.problem or "The tests run.", draft.tested.output


class GiveUp(BaseModel):
    """End this attempt."""

    lesson: str = Field(description="What the next attempt should know.")


TOOLS: list[type[BaseModel]] = [
    Look,
    Run,
    InstallDebianPackages,
    SetVariable,
    UseVersion,
    RunTests,
    GiveUp,
]
