"""All that is known about why a test fails. Recipes work from it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from flakeproof_healer.inside.layout import Layout
from flakeproof_healer.python.blame import product_fault
from flakeproof_healer.python.changes import Change, Fixture
from flakeproof_healer.python.experiments import Experiments
from flakeproof_healer.python.probing import Probing
from flakeproof_healer.python.results import Result
from flakeproof_healer.runner import Edits, Fault, Finding
from flakeproof_healer.sandbox.archive import Archive

_WRONG = {"bool": "not {}", "int": "{} + 1", "float": "{} + 1", "str": "{} + '?'"}


class Situation:
    def __init__(
        self,
        probing: Probing,
        files: Archive,
        layout: Layout,
        finding: Finding,
        edits: Edits,
        basis: Edits,
    ) -> None:
        """Lines are those of the files with `basis` made."""
        self._probing, self._files = probing, files
        self.layout, self.finding, self.edits = layout, finding, edits
        self.cause = finding.cause
        self.failure = probing.ask(finding.failing, basis).last
        self.changes: Sequence[Change] = []
        self.fixtures: Sequence[Fixture] = []
        self.earlier: Sequence[Situation] = []
        """Those that the same repair has met."""
        self.after_set_up = False
        """The changes are to things that were set up for several tests."""
        is_brittle = finding.cause == "brittle"
        if is_brittle or finding.cause in ("polluted", "non_idempotent"):
            run = finding.passing if is_brittle else finding.failing
            alone = self.failure if is_brittle else Result(outcome="passed")
            experiments = Experiments(probing, run, basis, alone)
            self.changes = experiments.changes_that_matter()
            self.fixtures, self.after_set_up = experiments.fixtures, experiments.after_set_up
        self.product_fault = product_fault(
            self.changes, is_brittle, layout, lambda path: basis.get(path) or files.read(path)
        )

    @property
    def state(self) -> str | None:
        if self.finding.condition:
            return self.finding.condition.name
        more = f" and {len(self.changes) - 5} more" if len(self.changes) > 5 else ""
        return ", ".join(change.name for change in self.changes[:5]) + more or None

    @property
    def changed_at(self) -> str | None:
        if not self.changes:
            places = self.failure.places[-1:] if self.finding.condition else []
        else:
            change = self.changes[0]
            places = [(site.file, site.line) for site in change.sites[:1] if site.line]
            places += [change.origin] if change.origin else []
        return ", through ".join(f"{file}:{line}" for file, line in dict.fromkeys(places)) or None

    def read(self, path: str) -> bytes | None:
        return self.edits.get(path) or self._files.read(path)

    def patches(self, works: Callable[[Edits], bool]) -> Iterator[Edits]:
        from flakeproof_healer.python.patching import patches

        return patches(self, works)

    def faults(self) -> Iterator[Fault]:
        """A test that now sets a value itself no longer checks the product's default."""
        for change in self.changes[:2]:
            if (
                change.home
                and not self.layout.is_test_code(change.home)
                and change.was in _WRONG
                and change.key is not None
            ):
                place = change.path.removeprefix(".")
                line = f"\n{place} = {_WRONG[change.was].format(place)}\n".encode()
                is_caught = partial(self._fails_with, change.home, line)
                yield Fault(f"{change.name} starts with a wrong value", is_caught)

    def _fails_with(self, path: str, line: bytes, edits: Edits) -> bool:
        faulty = {**edits, path: (edits.get(path) or self._files.read(path) or b"") + line}
        return self._probing.ask(self.finding.passing, faulty).last.outcome != "passed"
