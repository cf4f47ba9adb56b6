"""From a repository's files to an image in which its tests were seen to run."""

import shutil
import tarfile
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from flakeproof_healer.budget import Budget, OutOfTime
from flakeproof_healer.environment import dockerfile, hints, rules
from flakeproof_healer.environment.access import access_from
from flakeproof_healer.environment.attempt import Attempt, Bench
from flakeproof_healer.environment.ecosystems import choose
from flakeproof_healer.environment.engine import OverLimit, open_engine
from flakeproof_healer.environment.project import open_project
from flakeproof_healer.environment.recipe import Choices
from flakeproof_healer.environment.store import Record, Store
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import digest
from flakeproof_shared.model import why_no_model
from flakeproof_shared.redaction import Redactor
from flakeproof_shared.settings import Settings
from flakeproof_shared.settings.building import EcosystemName

if TYPE_CHECKING:
    from flakeproof_shared.model.client import ModelClient

Helper = Callable[[Bench, Attempt], Iterator[Attempt]]
"""Makes more attempts, from the best one that rules could make."""


@dataclass(frozen=True)
class Environment:
    built: bool
    """The tests ran with no network, and at least half of them passed."""
    image: str | None = None
    """There may be one even if they did not."""
    tests: int = 0
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    complete: bool = False
    """The tests ended within their time."""
    step: str | None = None
    reason: str | None = None
    """Lines after the first quote the project's output, and are not redacted."""
    ecosystem: str | None = None
    version: str | None = None
    base_image: str | None = None
    dockerfile: str | None = None
    test_command: str | None = None
    repairs: list[str] = field(default_factory=list)
    attempts: int = 0
    cached: bool = False
    logs: str | None = None
    seconds: float = 0


def model_helper(
    settings: Settings, repo: str, connect: Callable[[], tuple["ModelClient", Redactor]]
) -> Helper | None:
    """None if no model may be asked. `connect` is slow, and is called only if one is needed."""

    def attempts(bench: Bench, failed: Attempt) -> Iterator[Attempt]:
        from flakeproof_healer.environment.assistant import Assistant

        client, redactor = connect()
        return Assistant(bench, client.job("environment", repo), redactor).attempts(failed)

    return None if why_no_model(settings, "environment") else attempts


def build_environment(
    tree: Path,
    source: str,
    settings: Settings,
    *,
    progress: Callable[[str], None],
    stop: threading.Event,
    is_commit: bool = False,
    test: str = "",
    ecosystem: EcosystemName | None = None,
    helper: Helper | None = None,
    always_observe: bool = True,
    keep: bool = False,
    fresh: bool = False,
) -> Environment:
    """Never touches `tree`. Raises BadInput, Stopped, and SandboxError if Docker fails.

    `source` names the repository, whose commits share images; no other repository's do.
    `is_commit` says that `tree` is an export, so that all of its files were committed.
    `test` decides between the languages of a repository that has several.
    Without `always_observe`, a new commit of a known environment is built but its tests not run.
    """
    if not tree.is_dir():
        raise BadInput(f"{tree} is not a folder")
    began, budget = time.monotonic(), Budget(settings.build_seconds, stop)
    access, store = access_from(settings), Store(settings, budget)
    try:
        with (
            open_project(tree, budget, is_commit) as repository,
            open_engine(settings, budget) as engine,
        ):
            said = hints.read_hints(repository)
            said.own = said.own.model_copy(update={"ecosystem": ecosystem or said.own.ecosystem})
            if not choose(repository, said, {}, test):
                reason = "It has no Python, Java, JavaScript, Go, Rust, C or C++ project."
                return Environment(False, step="reading the project", reason=reason)
            base = engine.pinned(settings.base_image)
            installed = store.programs_in(engine, base)
            if "apt-get" not in installed:
                raise BadInput(
                    f"the base image {settings.base_image} is not Debian's: it has no apt"
                )
            kind = choose(repository, said, installed, test)
            assert kind
            key = digest(version("flakeproof"), source, base, repr(access), kind.dependencies())
            name = f"flakeproof-env:{key}-{digest(repr(repository.digests))}"
            limit, logs = settings.build_test_seconds, store.logs(name)
            bench = Bench(engine, store, kind, base, access, key, limit, progress, logs, fresh)
            with store.locked(f"flakeproof-env:{key}"):
                try:
                    job = _Job(bench, name, settings)
                    attempt = job.finish(None if fresh else job.reuse(always_observe), helper)
                finally:
                    if not keep:
                        engine.tidy(key)
                if keep:
                    _keep_context(bench, attempt.choices)
            store.prune(engine)
            return replace(job.describe(attempt), seconds=round(time.monotonic() - began, 1))
    except OutOfTime:
        reason = f"The time limit of {settings.build_seconds:g} s ran out."
        return Environment(False, step="preparing", reason=reason, seconds=settings.build_seconds)


class _Job:
    def __init__(self, bench: Bench, name: str, settings: Settings) -> None:
        self._bench, self._name, self._settings = bench, name, settings
        self._first_name = f"flakeproof-env:{bench.key}"
        """Of the image that had the dependencies installed. Other commits start from it."""
        self._is_cached = False

    def reuse(self, always_observe: bool) -> Attempt | None:
        bench = self._bench
        same = bench.store.find(bench.engine, self._name)
        first = bench.store.find(bench.engine, self._first_name)
        if not (record := same or first):
            return None
        attempt = Attempt(record.choices, record.repairs)
        try:
            if same:
                counts, is_cut_short = Counter(same.counts), same.is_cut_short
                attempt = replace(
                    attempt, image=same.image, counts=counts, is_cut_short=is_cut_short
                )
            else:
                bench.progress("The dependency files are unchanged: updating the sources only")
                recipe, project = bench.recipe(record.choices), bench.ecosystem.project
                update = dockerfile.update(record.image, recipe, project, record.digests)
                # Of a model's commands, there is no telling which depend on the sources.
                attempt = bench.build(attempt, update if record.choices.commands is None else None)
            if always_observe and not attempt.works:
                attempt = bench.observe(attempt)
        except (OutOfTime, OverLimit) as error:
            return self._stopped(attempt, error)
        is_usable = attempt.works or attempt.is_cut_short or not always_observe
        self._is_cached = bool(attempt.image) and is_usable
        return attempt if self._is_cached else None

    def finish(self, reused: Attempt | None, helper: Helper | None) -> Attempt:
        bench = self._bench
        attempt = reused or self._search(helper)
        if attempt.image:
            record = Record(
                image=attempt.image,
                choices=attempt.choices,
                repairs=attempt.repairs,
                counts=attempt.counts,
                is_cut_short=attempt.is_cut_short,
                digests=bench.ecosystem.project.digests,
            )
            bench.store.keep(bench.engine, attempt.image, self._name, record)
            if (attempt.works or attempt.is_cut_short) and not reused:
                bench.store.keep(bench.engine, attempt.image, self._first_name, record)
        if attempt.results:
            (bench.logs / "results.txt").write_text(attempt.results, "utf-8", "replace")
        (bench.logs / "Dockerfile").write_text(str(bench.dockerfile(attempt.choices)), "utf-8")
        return attempt

    def _search(self, helper: Helper | None) -> Attempt:
        bench, made = self._bench, []
        for old in bench.logs.glob("*/") if not bench.count else ():
            shutil.rmtree(old)
        try:
            for attempt in rules.attempts(bench):
                made.append(attempt)
            leader = rules.best(made)
            if helper and not (leader.works or leader.is_cut_short):
                for attempt in helper(bench, leader):
                    made.append(attempt)
        except (OutOfTime, OverLimit) as error:
            leader = rules.best(made) if made else Attempt(bench.ecosystem.first())
            return leader if leader.works else self._stopped(leader, error)
        return rules.best(made)

    def _stopped(self, attempt: Attempt, error: Exception) -> Attempt:
        why = str(error) or f"the time limit of {self._settings.build_seconds:g} s ran out"
        step, problem = self._bench.doing or "preparing", f"It was stopped: {why}."
        return Attempt(attempt.choices, attempt.repairs, step=step, problem=problem)

    def describe(self, attempt: Attempt) -> Environment:
        bench, counts = self._bench, attempt.counts
        return Environment(
            built=attempt.works,
            image=self._name if attempt.image else None,
            tests=counts["passed"] + counts["failed"],
            passed=counts["passed"],
            failed=counts["failed"],
            skipped=counts["skipped"],
            complete=bool(counts) and not attempt.is_cut_short,
            step=attempt.step or None,
            reason=attempt.reason if attempt.problem else None,
            ecosystem=bench.ecosystem.name,
            version=attempt.choices.version or None,
            base_image=bench.base,
            dockerfile=str(bench.logs / "Dockerfile"),
            test_command=dockerfile.test_command(bench.recipe(attempt.choices)),
            repairs=list(attempt.repairs),
            attempts=bench.count,
            cached=self._is_cached,
            logs=str(bench.logs),
        )


def _keep_context(bench: Bench, choices: Choices) -> None:
    """A folder on which `docker build` gives the same image."""
    shutil.rmtree(bench.logs / "context", ignore_errors=True)
    with tempfile.TemporaryFile() as file:
        bench.dockerfile(choices).write_context(file)
        file.seek(0)
        with tarfile.open(fileobj=file) as tar:
            # `pack` wrote its members. Newer Pythons would refuse their links.
            tar.extraction_filter = lambda member, path: member
            tar.extractall(bench.logs / "context")
