"""Writes pytest tests for untested code, and keeps those that the sandbox vouches for."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from flakeproof_healer.budget import Budget, OutOfTime
from flakeproof_healer.diffs import unified_diff
from flakeproof_healer.generation.target import Author, Draft, Target, Unfit, path_for, target_of
from flakeproof_healer.generation.template import by_template
from flakeproof_healer.generation.vetting import Vetting
from flakeproof_healer.python.probing import Probing
from flakeproof_healer.runner import Provocation
from flakeproof_healer.sandbox import Sandbox, SandboxError
from flakeproof_healer.sandbox.archive import Archive, pack
from flakeproof_healer.sandbox.workspace import Workspace, open_workspace
from flakeproof_shared.messages.advice import Gap
from flakeproof_shared.messages.base import Record

Writer = Callable[[Target], Draft]


class KeptTest(Record):
    test: str
    author: Author
    file: str
    new_lines: list[int]
    mutant: str


class Refusal(Record):
    """Of a drafted test, or of a whole gap."""

    function: str
    test: str | None = None
    author: Author | None = None
    reason: str


class Generated(Record):
    patch: str = ""
    tests: list[KeptTest] = []
    dropped: list[Refusal] = []
    error: str | None = None
    """Lines after the first quote the project's output, and are not redacted."""


def generate(
    repo: Path,
    gaps: Sequence[Gap],
    most: int,
    sandbox: Sandbox,
    *,
    seconds: float,
    progress: Callable[[str], None],
    stop: threading.Event,
    by_model: Writer | None = None,
) -> Generated:
    """Tests for the first `most` gaps that any can be drafted for. Never touches `repo`."""
    budget = Budget(seconds, stop)
    work = _Work(budget, progress)
    error = None
    try:
        with pack({".": repo}, budget) as files, open_workspace(sandbox, files, budget) as space:
            work.run(files, space, gaps, most, by_model)
    except SandboxError as trouble:
        error = str(trouble)
    except OutOfTime:
        error = f"The time limit of {seconds:g} s ran out."
    patch = unified_diff(dict.fromkeys(work.edits), work.edits)
    return Generated(patch=patch, tests=work.kept, dropped=work.dropped, error=error)


class _Work:
    def __init__(self, budget: Budget, progress: Callable[[str], None]) -> None:
        self._budget, self._progress = budget, progress
        self.edits: dict[str, bytes] = {}
        self.kept: list[KeptTest] = []
        self.dropped: list[Refusal] = []

    def run(
        self, files: Archive, space: Workspace, gaps: Sequence[Gap], most: int, model: Writer | None
    ) -> None:
        self._progress("Collecting the tests")
        probing = Probing(space, self._budget)
        tests = probing.collect(Provocation([], load_all=True), {}).tests
        if probing.trouble:
            raise SandboxError(probing.trouble)
        writers: dict[Author, Writer] = {"model": model} if model else {}
        writers["template"] = partial(by_template, workspace=space)
        # The template gets the gaps for which none of the model's tests was kept.
        for author, write in writers.items():
            drafts: list[Draft] = []
            left = list(gaps[:most] if model else gaps)
            for gap in left:
                if len(drafts) < most and (draft := self._draft(gap, files, author, write)):
                    taken = {*files.names(), *self.edits, *(each.path for each in drafts)}
                    draft.path = path_for(draft, tests, taken)
                    drafts.append(draft)
            if drafts:
                self._vet(drafts, space)
            gaps = [gap for gap in left if not any(d.tests and d.target.gap is gap for d in drafts)]

    def _draft(self, gap: Gap, files: Archive, author: Author, write: Writer) -> Draft | None:
        self._budget.check()
        try:
            draft = write(target_of(gap, files))
        except Unfit as why:
            self.dropped.append(Refusal(function=_name(gap), author=author, reason=str(why)))
            return None
        self._progress(f"The {author} drafted {len(draft.tests)} test(s) for {_name(gap)}")
        return draft

    def _vet(self, drafts: list[Draft], space: Workspace) -> None:
        vetting = Vetting(Probing(space, self._budget), drafts, self._progress)
        vetting.run(self.edits)
        for draft in drafts:
            gap, author = draft.target.gap, draft.author
            self.dropped += (
                Refusal(function=_name(gap), test=name, author=author, reason=why)
                for name, why in draft.dropped.items()
            )
            for test in (f"{draft.path}::{name}" for name in draft.tests):
                proof = {"new_lines": vetting.lines[test], "mutant": vetting.mutants[test]}
                self.kept.append(KeptTest(test=test, author=author, file=gap.file, **proof))
            if draft.tests:
                self.edits[draft.path] = draft.content()


def _name(gap: Gap) -> str:
    return f"{gap.file}::{gap.function}"
