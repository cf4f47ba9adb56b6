"""Finds by experiment which of earlier tests' changes decide the last one's outcome."""

import re
from collections.abc import Sequence
from dataclasses import replace

from flakeproof_healer.java.marks import Marked
from flakeproof_healer.java.probing import Probing
from flakeproof_healer.java.results import Answer, Change, Result, Traced
from flakeproof_healer.java.seeding import test_code
from flakeproof_healer.java.variables import variable_that_matters
from flakeproof_healer.python.results import parse
from flakeproof_healer.runner import Edits, Provocation
from flakeproof_healer.search import minimise

_MOST_SINGLES = 20
_MOST_LEFT_OUT = 3


class Experiments:
    def __init__(self, probing: Probing, run: Provocation, edits: Edits, alone: Result) -> None:
        """`alone` is the result that undoing the right changes brings back."""
        self._probing, self._run, self._edits, self._alone = probing, run, edits, alone
        self._project = probing.version(edits)
        self._initialisers: list[str] = []
        """Classes whose early initialisation changes the outcome."""

    def changes_that_matter(self) -> list[Change]:
        """The fewest, each with where it was made."""
        # The first value that differs is read with and without the earlier tests.
        read = set(self._probing.loaded(replace(self._run, order=[self._run.test]), self._edits))
        earlier = replace(self._run, order=self._run.order[:-1])
        shared = [name for name in self._probing.loaded(earlier, self._edits) if name in read]
        ours = [name for name in shared if self._project.path_of(name)]
        for owners in (ours, [*ours, *(name for name in shared if name not in ours)]):
            owners, suspects = self._observe(owners)
            if needed := self._needed(owners, suspects):
                return self._traced(owners, needed)
        captured = [Change(kind="initialiser", name=name) for name in self._initialisers[:1]]
        return variable_that_matters(self._probing, self._run, self._edits) or captured

    def _observe(self, owners: list[str]) -> tuple[list[str], list[Change]]:
        for _ in range(_MOST_LEFT_OUT):
            owners = [name for name in owners if name not in self._initialisers]
            answer = self._ask(owners, observe=[""])
            if not self._is_as_alone(answer):
                kept = [e for e in answer.having("kind") if re.fullmatch(".{1,2000}", e["name"])]
                return owners, [parse(Change, event) for event in kept]
            if self._is_as_alone(self._ask([])):
                break
            self._initialisers += minimise(owners, lambda some: self._is_as_alone(self._ask(some)))
        return owners, []

    def _needed(self, owners: list[str], suspects: list[Change]) -> Sequence[Change]:
        def undoes(some: Sequence[Change]) -> bool:
            return self._is_as_alone(self._ask(owners, undo=[change.id for change in some]))

        # Undoing too much can break a test in a new way.
        by_owner: dict[str, list[Change]] = {}
        for change in suspects:
            by_owner.setdefault(change.owner or change.kind, []).append(change)
        groups = [suspects, *by_owner.values(), *([change] for change in suspects)]
        distinct = {tuple(change.id for change in group): group for group in groups if group}
        for group in list(distinct.values())[:_MOST_SINGLES]:
            if undoes(group):
                # Minimising keeps the last of equals, and the first have the shortest names.
                needed = minimise(group[::-1], undoes)[::-1]
                if undoes(needed):
                    return needed
        return []

    def _traced(self, owners: list[str], changes: Sequence[Change]) -> list[Change]:
        paths = test_code(self._project, list(self._run.order[:-1]))
        rewritten = Marked(self._project).steps(paths).files
        answer = self._ask(owners, rewritten, trace=[change.id for change in changes])
        seen = [parse(Traced, event) for event in answer.having("traced")]
        return [
            c.model_copy(
                update={"sites": [s.places for s in seen if s.traced == c.id and s.places]}
            )
            for c in changes
        ]

    def _is_as_alone(self, answer: Answer) -> bool:
        return answer.last.is_like(self._alone)

    def _ask(
        self, owners: Sequence[str], rewritten: Edits | None = None, **more: Sequence[str]
    ) -> Answer:
        request = {"experiment": [""], "initialise": owners, **more}
        return self._probing.ask(
            self._run, self._edits, cheap=True, rewritten=rewritten, patience=None, **request
        )
