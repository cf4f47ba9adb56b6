"""Has a brittle test do for itself what it relied on another test to do."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from flakeproof_healer.java.assertions import is_check
from flakeproof_healer.java.draft import Draft
from flakeproof_healer.java.explanation import Situation, sites
from flakeproof_healer.java.recipes.restore import add_undos
from flakeproof_healer.java.recipes.undoing import topic, undos
from flakeproof_healer.java.results import Change
from flakeproof_healer.java.source import (
    Source,
    arguments,
    calls,
    field_named,
    find,
    fixture_kind,
    methods,
    name_of,
    plain,
    statements,
    variables,
)
from flakeproof_healer.runner import Edits
from flakeproof_healer.search import minimise
from flakeproof_healer.splicing import indent_unit, indentation
from flakeproof_shared.syntax import text


class Step(NamedTuple):
    """A statement of the other test, or a call that one of its assertions makes."""

    source: Source
    owner: Node
    node: Node


def patches(situation: Situation, works: Callable[[Edits], bool]) -> Iterator[Edits]:
    steps = [
        step for test in situation.finding.passing.order[:-1] for step in _steps(situation, test)
    ]
    stacks = [stack for change in situation.changes for stack in change.sites]
    made = [site.statement for stack in stacks for site in sites(situation.basis, stack)]
    traced = [step for step in steps if any(_overlap(step.node, node) for node in made)]

    def patch(chosen: Sequence[Step], throws: bool, restores: bool = False) -> Edits:
        return _patch(situation, _with_declarations(chosen, steps), throws, restores)

    for start in (traced, steps):
        if start and works(patch(start, throws=True)):
            needed = minimise(start, lambda some: works(patch(some, throws=True)))
            for restores in (True, False):
                yield from (patch(needed, throws, restores) for throws in (False, True))
            return


def _steps(situation: Situation, test: str) -> Iterator[Step]:
    """In the order in which they run, without the set-up that the brittle test has too."""
    owner, _, name = test.partition("#")
    brittle = situation.finding.failing.test.partition("#")[0]
    shared = [node for _, node in situation.basis.lineage(brittle)]
    classes = list(situation.basis.lineage(owner))[::-1]
    for kind in ("before all", "before", None):
        for source, node in classes:
            for method in methods(node):
                if fixture_kind(method) == kind and (
                    node not in shared if kind else name_of(method) == name
                ):
                    for statement in statements(method):
                        yield from (Step(source, node, each) for each in _effects(statement))


def _effects(statement: Node) -> Iterator[Node]:
    inner = statements(statement)[:1]
    if statement.type == "expression_statement" and is_check(inner[0]):
        for call in (
            c for c in find(inner[0], "method_invocation") if name_of(c).startswith("assert")
        ):
            yield from (value for value in arguments(call) if value.type == "method_invocation")
    elif not re.match(r"super\.|System\.(out|err)\.|return|assert ", plain(statement)):
        yield statement


def _overlap(a: Node, b: Node) -> bool:
    return any(a == node for node in find(b, a.type)) or any(b == node for node in find(a, b.type))


def _with_declarations(chosen: Sequence[Step], steps: Sequence[Step]) -> list[Step]:
    """Also the earlier steps that give their variables a value."""
    kept: list[Step] = []
    used: set[str] = set()
    for step in reversed(steps):
        given = {name_of(node) for node in step.node.children_by_field_name("declarator")}
        if assigned := re.match(r"(?:this\.)?(\w+)=(?!=)", plain(step.node)):
            given.add(assigned[1])
        if step in chosen or given & used:
            kept.insert(0, step)
            used |= variables(step.node)
    return kept


def _patch(situation: Situation, steps: Sequence[Step], throws: bool, restores: bool) -> Edits:
    project, test = situation.project, situation.finding.failing.test
    owner, _, name = test.partition("#")
    own = [(s, n, m) for s, n in project.lineage(owner) for m in methods(n) if name_of(m) == name]
    if not own or not statements(own[0][2]):
        return project.edits
    source, node, method = own[0]
    draft = Draft(project, source.path)
    inherited = {source.path for source, _ in project.lineage(owner)}
    lines: list[str] = []
    borrowed: set[str] = set()
    for step in steps:
        for field in _fields(step, borrowed) if step.source.path not in inherited else ():
            lines += _code(situation, draft, step.source, field, declares=True)
        lines += _code(situation, draft, step.source, step.node)
    declared = {name_of(n) for step in steps for n in find(step.node, "variable_declarator")}
    if (declared | borrowed) & variables(method) or len(lines) > 4:
        helper = draft.fresh_name("setUp" + "".join(map(topic, situation.changes[:1])))
        draft.add_method(node, [f"private void {helper}(){' throws Exception' * throws}"], lines)
        lines = [f"{helper}();"]
    draft.insert_before(statements(method)[0], lines)
    if throws:
        draft.declare_exceptions(method)
    # Or the test would become a polluter.
    settings = [
        change for change in situation.changes if _is_setting(change, steps if restores else ())
    ]
    ways = [(c, [u for u in undos(project, project, c, owner) if u.saved]) for c in settings]
    chosen = [(change, some[0]) for change, some in ways if some]
    if chosen and owner in source.types:
        add_undos(draft, owner, "after", situation.probing.framework_of(test), chosen)
    return draft.edits()


def _is_setting(change: Change, steps: Sequence[Step]) -> bool:
    """A field that changes as a side effect may belong to a set-up that only works once."""
    if change.kind != "field":
        return change.kind in ("property", "jvm")
    name = re.escape(change.steps[-1])
    return any(re.match(rf"[\w.()]+\.({name}=|set{name}\()", plain(s.node), re.I) for s in steps)


def _fields(step: Step, borrowed: set[str]) -> Iterator[Node]:
    """Those of the other test's class that the step uses, each after those that it needs."""
    for name in sorted(variables(step.node) - borrowed):
        if name not in borrowed and (field := field_named(step.owner, name)):
            borrowed.add(name)
            yield from _fields(step._replace(node=field), borrowed)
            yield field


def _code(
    situation: Situation, draft: Draft, source: Source, node: Node, declares: bool = False
) -> list[str]:
    code = textwrap.dedent(indentation(source.content, node) + text(node)).replace("\r", "")
    if declares and node.parent:
        code = f"{text(node.parent.child_by_field_name('type'))} {code.lstrip()}"
    code += ";" * (declares or node.type == "method_invocation")
    if source.path != draft.source.path:
        code = situation.basis.portable(source, code)
        used = {*calls(node), *variables(node)}
        for name, line in source.imports.items():
            if "static" in text(line).split() and name.rpartition(".")[2] in used:
                draft.static_import(name)
    unit = indent_unit(source.content)
    margin = re.compile(f"^(?:{re.escape(unit)})+")
    return [
        margin.sub(lambda m: "\t" * (len(m[0]) // len(unit)), each) for each in code.split("\n")
    ]
