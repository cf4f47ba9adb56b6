"""One try: build the Dockerfile, run the tests with no network, and read their reports."""

import tarfile
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, cast

from flakeproof_healer.environment import dockerfile
from flakeproof_healer.environment.access import Access
from flakeproof_healer.environment.build_output import Built
from flakeproof_healer.environment.dockerfile import Dockerfile
from flakeproof_healer.environment.engine import Engine
from flakeproof_healer.environment.recipe import Choices, Ecosystem, Recipe
from flakeproof_healer.environment.store import Store
from flakeproof_healer.sandbox.workspace import quoting
from flakeproof_shared.identity import digest
from flakeproof_shared.reports.bundle import read_files
from flakeproof_shared.reports.report import Case

TESTS = "the tests"


@dataclass(frozen=True)
class Attempt:
    choices: Choices
    repairs: tuple[str, ...] = ()
    """How the choices came from the first ones."""
    image: str | None = None
    step: str = ""
    """Where it stopped: an instruction of the Dockerfile, or TESTS."""
    problem: str = ""
    output: str = ""
    """Of that step, with the messages of the tests that failed."""
    counts: Counter[str] = field(default_factory=Counter)
    is_cut_short: bool = False
    results: str = ""
    """The outcome and name of each test, a line each."""

    @property
    def works(self) -> bool:
        """Some tests fail in most repositories. When most do, the environment is to blame."""
        return self.counts["passed"] > 0 and self.counts["passed"] >= self.counts["failed"]

    @property
    def merit(self) -> tuple[bool, int, bool, int]:
        return self.works, self.counts["passed"], bool(self.image), -self.counts["failed"]

    @property
    def reason(self) -> str:
        """Lines after the first quote the project's output, and are not redacted."""
        return quoting(self.problem, self.output)


@dataclass
class Bench:
    """Where the attempts at one environment are made. Each leaves its logs in a folder."""

    engine: Engine
    store: Store
    ecosystem: Ecosystem
    base: str
    access: Access
    key: str
    test_seconds: int
    progress: Callable[[str], None]
    logs: Path
    is_fresh: bool
    """Whether the next build runs every step after the toolchain again."""
    count: int = 0
    doing: str = ""

    def recipe(self, choices: Choices) -> Recipe:
        recipe, hints = self.ecosystem.recipe(choices), self.ecosystem.hints
        install = [*recipe.install, *hints.own.install]
        variables = hints.variables | dict(choices.variables) | hints.own.variables
        if "PATH" in variables and "PATH" in recipe.variables:
            variables["PATH"] += f":{recipe.variables['PATH']}"
        return replace(
            recipe,
            install=install if choices.commands is None else list(choices.commands),
            refresh=[*recipe.refresh, *hints.own.install],
            variables=recipe.variables | variables,
            test=hints.own.test or recipe.test,
        )

    def dockerfile(self, choices: Choices) -> Dockerfile:
        return self._project_on(self._toolchain(choices), choices)

    def attempt(self, choices: Choices, repairs: tuple[str, ...] = ()) -> Attempt:
        return self.observe(self.build(Attempt(choices, repairs)))

    def build(self, attempt: Attempt, update: Dockerfile | None = None) -> Attempt:
        self.count += 1
        self.log("Dockerfile", str(update or self.dockerfile(attempt.choices)))
        built = self._build(update) if update else self._build_both(attempt.choices)
        if built.image:
            return replace(attempt, image=built.image, output=built.step_output)
        killed = "returned a non-zero code: 137" in built.step_output
        problem = "The step was killed, as when memory runs out." if killed else "The step failed."
        output = built.step_output.rpartition("The command '")[0] or built.step_output
        return replace(attempt, step=built.step, problem=problem, output=output)

    def observe(self, attempt: Attempt) -> Attempt:
        if not attempt.image:
            return attempt
        self.doing = TESTS
        self.progress("Running the tests with no network")
        command = dockerfile.test_command(self.recipe(attempt.choices))
        with tempfile.TemporaryFile() as reports:
            ran = self.engine.run(attempt.image, command, self.test_seconds, reports)
            cases = _cases_in(reports) or self.ecosystem.cases_in(ran.output, ran.exit_code)
        self.log("tests.log", ran.output)
        failures = dict.fromkeys(f"{c.message}\n{c.trace}"[-2000:] for c in cases if c.message)
        counts = Counter(str(case.outcome) for case in cases)
        attempt = replace(
            attempt,
            counts=counts,
            results="".join(f"{case.outcome}\t{case.name}\n" for case in cases),
            output="\n".join([*list(failures)[:200], ran.output]),
            is_cut_short=ran.is_cut_short,
        )
        if attempt.works:
            return attempt
        if ran.is_cut_short:
            problem = f"The tests did not end in {self.test_seconds} s."
        elif counts["failed"]:
            problem = f"Most tests fail: {counts['failed']}, against {counts['passed']} that pass."
        else:
            problem = f"No test ran, and the command exited with {ran.exit_code}."
        return replace(attempt, step=TESTS, problem=problem)

    def log(self, name: str, text: str) -> None:
        folder = self.logs / f"attempt-{self.count}"
        folder.mkdir(exist_ok=True)
        with (folder / name).open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)

    def _toolchain(self, choices: Choices) -> Dockerfile:
        recipe = self.recipe(choices)
        more = {*choices.system, *self.ecosystem.hints.own.system} - set(recipe.system)
        return dockerfile.toolchain(self.base, self.access, recipe, more)

    def _project_on(self, start: Dockerfile, choices: Choices) -> Dockerfile:
        return dockerfile.whole(start, self.key, self.recipe(choices), self.ecosystem.project)

    def _build_both(self, choices: Choices) -> Built:
        """The toolchain is built and named apart, so that it outlives the attempts that fail."""
        start = self._toolchain(choices)
        name = f"flakeproof-toolchain:{digest(str(start), repr(start.files))}"
        with self.store.locked(name):
            if not (image := self.engine.image_id(name)):
                built = self._build(start)
                if not (image := built.image):
                    return built
            self.store.keep(self.engine, image, name)
        is_fresh, self.is_fresh = self.is_fresh, False
        return self._build(self._project_on(Dockerfile([f"FROM {image}"]), choices), is_fresh)

    def _build(self, instructions: Dockerfile, is_fresh: bool = False) -> Built:
        def on_step(step: str) -> None:
            self.doing = step
            self.progress(step if len(step) < 100 else f"{step[:99]}…")

        built = self.engine.build(instructions, on_step, is_fresh)
        self.log("build.log", built.output)
        return built


def _cases_in(archive: IO[bytes]) -> list[Case]:
    try:
        with tarfile.open(fileobj=archive) as tar:
            files = [
                (member.name, partial(cast(Callable[..., IO[bytes]], tar.extractfile), member))
                for member in tar
                if member.isfile()
            ]
            return [case for report in read_files(files).reports for case in report.cases]
    except tarfile.TarError:
        return []
