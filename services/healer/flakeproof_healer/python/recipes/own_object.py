"""Makes an object for each test that the tests' module or class made once."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import libcst as cst
import libcst.matchers as m

from flakeproof_healer.python.import_lines import blank_lines
from flakeproof_healer.python.recipes import Bench, Patch
from flakeproof_healer.python.source import DoesNotApply, Source, prepend, with_body

_SHORT = 80
_ANY = m.ZeroOrMore()


def patches(bench: Bench) -> Iterator[Patch]:
    changes, polluter = bench.situation.changes, bench.situation.finding.failing.order[0]
    file = polluter.partition("::")[0]
    if any(change.home != file for change in changes):
        return
    # With no change found, as for a used-up generator, anything that the test names may be it.
    named = {key for c in changes for _, key in [*c.holder.steps, (c.kind, c.key)][:2]}
    source = bench.open(file)
    test = source.test(polluter)
    for scope, way in ((source.owner(test), _in_set_up), (source.module, _in_test)):
        body: Any = scope.body.body if isinstance(scope, cst.ClassDef) else scope and scope.body
        made = {_target(line): line for line in body or [] if _target(line)}
        used = [name for name in made if m.findall(test.body, m.Name(name))]
        chosen = [name for name in used if name in named]
        for names in [chosen] if changes else [[name] for name in used[:8]]:
            with suppress(DoesNotApply):
                source = bench.open(file)
                way(source, test, [made[name] for name in names])
                yield {file: source.render()}


def _target(line: Any) -> str:
    is_simple = m.matches(line, m.SimpleStatementLine([m.Assign([m.AssignTarget(m.Name())])]))
    return str(line.body[0].targets[0].target.value) if is_simple else ""


def _in_test(source: Source, test: cst.FunctionDef, lines: list[Any]) -> None:
    if not lines or m.findall(test, m.Global()):
        raise DoesNotApply
    for line in lines:
        name = m.Name(_target(line))
        if len(m.findall(source.module, name)) == 1 + len(m.findall(test.body, name)):
            source.remove(line)
        elif len(source.code(line.body[0])) > _SHORT:
            raise DoesNotApply
    own = [line.with_changes(leading_lines=[]) for line in lines]
    source.replace(test, prepend(test, own))


def _in_set_up(source: Source, test: cst.FunctionDef, lines: list[Any]) -> None:
    owner: Any = source.owner(test)
    if not lines:
        raise DoesNotApply
    heirs = m.findall(
        source.module, m.ClassDef(bases=[_ANY, m.Arg(m.Name(owner.name.value)), _ANY])
    )
    # The set-up would hide a subclass's own value.
    targets = [m.AssignTarget(m.Name(_target(line))) for line in lines]
    if any(m.findall(heir, target) for heir in heirs for target in targets):
        raise DoesNotApply
    own = [cst.parse_statement(f"self.{source.code(line.body[0])}") for line in lines]
    methods = {f.name.value: f for f in owner.body.body if isinstance(f, cst.FunctionDef)}
    for line in lines:
        source.remove(line)
    if existing := methods.get("setUp") or methods.get("setup_method"):
        source.replace(existing, prepend(existing, own))
        return
    bases = [source.code(base.value) for base in owner.bases]
    is_unittest = any("TestCase" in base for base in bases)
    if not set(bases) <= {"object", "TestCase", "unittest.TestCase"}:
        if not is_unittest:
            raise DoesNotApply  # It might hide a set-up of the base class.
        own.insert(0, cst.parse_statement("super().setUp()"))
    empty: Any = cst.parse_statement(f"def {'setUp' if is_unittest else 'setup_method'}(self): 0")
    first = next(iter(methods.values()))
    is_alone = owner.body.body.index(first) == len(lines)
    set_up = with_body(empty, own).with_changes(leading_lines=blank_lines(0 if is_alone else 1))
    source.replace(first, set_up, first.with_changes(leading_lines=_spaced(first)))


def _spaced(function: cst.FunctionDef) -> list[Any]:
    return [*blank_lines(1), *(line for line in function.leading_lines if line.comment)]
