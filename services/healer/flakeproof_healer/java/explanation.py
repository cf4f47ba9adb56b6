"""All that is known about why a test fails. Recipes work from it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tree_sitter import Node

from flakeproof_healer.java.experiments import Experiments
from flakeproof_healer.java.mocks import mocks_that_matter
from flakeproof_healer.java.probing import Probing
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.results import Change, Result
from flakeproof_healer.java.source import (
    Source,
    arguments,
    enclosing,
    field_named,
    find,
    fixture_kind,
    methods,
    name_of,
    part,
)
from flakeproof_healer.runner import Edits, Fault, Finding
from flakeproof_healer.splicing import spliced, wrapping
from flakeproof_shared.syntax import text

_WRONG = {"boolean": ("!(", ")"), "int": ("1 + (", ")"), "long": ("1 + (", ")")}
_WRONG["String"] = ("(", ') + "?"')
_RESETS_ALL = re.compile(r"(reset|clear)(All|State|Defaults|ToDefaults|ForTest\w*)?")


class Site(NamedTuple):
    """A statement of the test code, in the class that the JVM named."""

    owner: str
    source: Source
    statement: Node

    def __str__(self) -> str:
        return f"{self.source.path}:{self.statement.start_point[0] + 1}"


def sites(project: Project, places: Sequence[tuple[str, int]]) -> list[Site]:
    """The innermost first."""
    found = []
    for owner, line in places:
        path = project.path_of(owner)
        if path and project.is_test_code(path):
            source = project.source(path)
            found += [Site(owner, source, node) for node in [source.statement_at(line)] if node]
    return found


def _receivers(owner: str, files: Iterable[Source]) -> re.Pattern[str]:
    """The class, and variables that have its type or are given one of its static members."""
    kind = rf"(?:[a-z]\w*\.){{0,20}}{re.escape(owner)}\b"
    variable = re.compile(
        rf"\b{kind}(?:<[^;=()]*>)?\s+(\w+)\s*[=;,)]|\b(\w+)\s*=\s*{kind}\.\w+(?:\(\))?\s*;"
    )
    names = {typed or given for f in files for typed, given in variable.findall(text(f.root))}
    return re.compile("|".join([kind, *(rf"(?:this\.)?{name}$" for name in names)]))


class Situation:
    def __init__(
        self,
        probing: Probing,
        finding: Finding,
        edits: Edits,
        basis: Edits,
        earlier: Sequence["Situation"],
    ) -> None:
        """`earlier` are those that the same repair has met."""
        self.probing, self.finding, self.earlier = probing, finding, earlier
        self.cause = finding.cause
        self.project = probing.version(edits)
        """What a patch builds on."""
        self.basis = probing.version(basis)
        """What was run, and what lines refer to."""
        self.failure = probing.ask(finding.failing, basis).last
        self.changes: Sequence[Change] = []
        if finding.cause == "brittle":
            experiments = Experiments(probing, finding.passing, basis, self.failure)
            self.changes = experiments.changes_that_matter()
        elif finding.cause in ("polluted", "non_idempotent"):
            experiments = Experiments(probing, finding.failing, basis, Result(outcome="passed"))
            mocks = mocks_that_matter(probing, finding.failing, basis)
            self.changes = mocks or experiments.changes_that_matter()

    @property
    def state(self) -> str | None:
        if self.finding.condition:
            return self.finding.condition.name
        more = f" and {len(self.changes) - 5} more" if len(self.changes) > 5 else ""
        return ", ".join(map(str, self.changes[:5])) + more or None

    @property
    def changed_at(self) -> str | None:
        stacks = [stack for change in self.changes for stack in change.sites[-1:]]
        stacks += [self.failure.places] if self.finding.condition else []
        found = sites(self.basis, stacks[0]) if stacks else []
        return ", through ".join(dict.fromkeys(map(str, [*found[-1:], *found[:1]]))) or None

    @property
    def product_fault(self) -> str | None:
        """The test did call the product's own reset afterwards, and the change survived that."""
        for change in self.changes if self.finding.cause != "brittle" else ():
            home = self.basis.declaration(change.owner or "")
            if not home or self.basis.is_test_code(home[0].path):
                continue
            resets = {name_of(m): m for m in methods(home[1]) if _RESETS_ALL.fullmatch(name_of(m))}
            if name := self._last_reset(change, name_of(home[1]), resets):
                place = f"{home[0].path}:{resets[name].start_point[0] + 1}"
                return f"{name}() at {place} does not reset {change}"
        return None

    def _last_reset(self, change: Change, owner: str, resets: Collection[str]) -> str | None:
        """One that is called after everything else that changed the state."""
        stacks = [found for stack in change.sites if (found := sites(self.basis, stack))]
        classes = {site.owner for stack in stacks for site in stack}
        files = {source for name in classes for source, _ in self.basis.lineage(name)}
        receiver = _receivers(owner, files)

        def among(calls: Iterable[Node]) -> str | None:
            named = (call for call in calls if name_of(call) in resets and not arguments(call))
            return next((name_of(c) for c in named if receiver.match(part(c, "object"))), None)

        # A faulty reset may itself change the state, to another wrong value.
        later = None
        for stack in reversed(stacks):
            if not (own := among(find(stack[0].statement, "method_invocation"))):
                return later or among(self._calls_after(stack[-1]))
            later = own
        return None

    def _calls_after(self, site: Site) -> Iterator[Node]:
        method = enclosing(site.statement, "method_declaration")
        if not method or fixture_kind(method) in ("after", "before all", "after all"):
            return
        end = site.statement.end_byte
        yield from (call for call in find(method, "method_invocation") if call.start_byte >= end)
        for _, owner in self.basis.lineage(site.owner):
            for fixture in (m for m in methods(owner) if fixture_kind(m) == "after"):
                yield from find(fixture, "method_invocation")

    def patches(self, works: Callable[[Edits], bool]) -> Iterator[Edits]:
        from flakeproof_healer.java.recipes import patches

        return patches(self, works)

    def faults(self) -> Iterator[Fault]:
        """A test that now sets a value itself no longer checks the product's default."""
        for change in self.changes[:2]:
            if self._spoilt(change, {}):
                yield Fault(f"{change} starts with a wrong value", partial(self._fails, change))

    def _spoilt(self, change: Change, edits: Edits) -> Edits:
        project = self.probing.version(edits)
        home = project.declaration(change.owner or "")
        if not home or project.is_test_code(home[0].path) or len(change.steps) != 1:
            return {}
        field = field_named(home[1], change.steps[0])
        value = field.child_by_field_name("value") if field else None
        wrong = _WRONG.get(part(field.parent, "type")) if field and field.parent else None
        if not (value and wrong):
            return {}
        return {home[0].path: spliced(home[0].content, wrapping(value, *wrong))}

    def _fails(self, change: Change, edits: Edits) -> bool:
        spoilt = self._spoilt(change, edits)
        answer = self.probing.ask(self.finding.passing, edits, rewritten=spoilt, fault=[-1])
        return not spoilt or answer.last.outcome != "passed"
