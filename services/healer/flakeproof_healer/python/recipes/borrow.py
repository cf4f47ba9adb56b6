"""Gives a test that leans on another the few statements of it that it needs."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import libcst as cst
import libcst.matchers as m

from flakeproof_healer.python.import_lines import IMPORT, imported_names
from flakeproof_healer.python.recipes import Bench, Patch
from flakeproof_healer.python.restoring.borrowed import with_undoing
from flakeproof_healer.python.restoring.monkeypatch import with_parameter
from flakeproof_healer.python.source import DoesNotApply, Source, body_of, checks_in, prepend
from flakeproof_healer.search import minimise

_SILENT = m.SimpleStatementLine([m.Expr(m.SimpleString() | m.Yield()) | m.Pass() | m.Return()])
_CONSTANT = m.SimpleStatementLine([m.Assign([m.AssignTarget(m.Name())])])
_FOR_ITS_EFFECT = cst.TrailingWhitespace(
    cst.SimpleWhitespace("  "), cst.Comment("# noqa: F401 (imported for its side effect)")
)
Donor = tuple[Source, cst.FunctionDef]


def patches(bench: Bench) -> Iterator[Patch]:
    if bench.situation.failure.phase == "teardown":
        return
    for donors in _donors(bench):
        own = bench.open(bench.file)
        pool = [line for donor in donors for line in _borrowable(*donor, own)]
        known = [*(line for source, _ in donors for line in _constants(source, own)), *pool]

        def works(some: Sequence[Any], donors: list[Donor] = donors, known: Any = known) -> bool:
            return bench.works(_with_set_up(bench, donors, _with_definitions(some, known)))

        # A setter may end by cleaning up, or by going on to other things.
        for end in range(len(pool), max(0, len(pool) - 8), -1):
            if works(pool[:end]):
                # Backwards, so that of two statements that would do, the earlier is kept.
                lines = _with_definitions(minimise(pool[:end][::-1], works), known)
                patch = _with_set_up(bench, donors, lines)
                yield from with_undoing(bench, patch, len(lines))
                yield patch
                break


def _donors(bench: Bench) -> Iterator[list[Donor]]:
    """The fixture or set-up that made the change, if it was one; then the setters."""
    for site in (site for change in bench.situation.changes[:1] for site in change.sites[:1]):
        if site.role != "test":
            with suppress(DoesNotApply):
                source = bench.open(site.file)
                yield [(source, source.function(site.function, site.first_line))]
    setters = bench.situation.finding.passing.order[:-1]
    sources = [bench.open(setter.partition("::")[0]) for setter in setters]
    yield [(source, source.test(name)) for source, name in zip(sources, setters, strict=True)]


def _definitions(source: Source) -> dict[str, list[str]]:
    """Each name of the file, with the code of the statements that bind it."""
    found = {
        name: [f"import {name}" if statement.startswith(f"import {name}.") else statement]
        for name, statement in imported_names(source.module).items()
    }
    for line in source.module.body:
        for name in () if m.matches(line, IMPORT) else _bound(line):
            found.setdefault(name, []).append(source.code(line).strip())
    return found


def _homonyms(donor: Source, own: Source) -> set[str]:
    """Names that both files have, for different things."""
    theirs, ours = _definitions(donor), _definitions(own)
    return {name for name in theirs.keys() & ours.keys() if theirs[name] != ours[name]}


def _borrowable(donor: Source, function: cst.FunctionDef, own: Source) -> list[Any]:
    homonyms = _homonyms(donor, own)
    lines = (line for old in body_of(function) for line in _effects(old))
    return [line for line in lines if not _names(line) & homonyms]


def _constants(donor: Source, own: Source) -> list[Any]:
    """Those of the donor's file that the test's lacks, and that mean the same there."""
    definitions = _definitions(donor)
    of_its_place = {"__file__", "__name__", *_homonyms(donor, own)}
    return [
        line.with_changes(leading_lines=[])
        for line in donor.module.body
        if m.matches(line, _CONSTANT)
        and not _names(line) & of_its_place
        and all(name not in own.names and len(definitions[name]) == 1 for name in _bound(line))
    ]


def _effects(statement: Any) -> list[Any]:
    """The statement without its assertions, but with the calls that those make."""
    if m.matches(statement, _SILENT):
        return []
    if not (checks := checks_in(statement)):
        return [statement.with_changes(leading_lines=[])]
    if isinstance(statement, cst.SimpleStatementLine):
        check: Any = checks[0]
        tested = [check.test] if isinstance(check, cst.Assert) else [a.value for a in check.args]
        sides = [getattr(value, "left", value) for value in tested[:2]]
        calls = [
            side
            for side in sides
            if isinstance(side, cst.Call)
            and not m.matches(side.func, m.Name("len") | m.Name("isinstance"))
        ]
        return [cst.SimpleStatementLine([cst.Expr(call)]) for call in calls]
    if isinstance(statement, cst.For | cst.With) and not checks_in(
        statement.with_changes(body=cst.IndentedBlock([]))
    ):
        inner = [line for old in body_of(statement) for line in _effects(old)]
        return (
            [statement.with_changes(body=cst.IndentedBlock(inner), leading_lines=[])]
            if inner
            else []
        )
    return []


def _names(*nodes: Any) -> set[str]:
    everywhere = (found for node in nodes for found in m.findall(node, m.Name()))
    members = {id(a.attr) for node in nodes for a in m.findall(node, m.Attribute())}  # type: ignore[attr-defined]
    return {cst.ensure_type(name, cst.Name).value for name in everywhere if id(name) not in members}


def _bound(statement: Any) -> set[str]:
    if isinstance(statement, cst.FunctionDef | cst.ClassDef):
        return {statement.name.value}
    targets = m.AssignTarget(m.Name() | m.Tuple()) | m.AsName() | m.ImportAlias()
    return _names(*m.findall(statement, targets))


def _with_definitions(chosen: Sequence[Any], pool: Sequence[Any]) -> list[Any]:
    """Add what defines the names that they read, and drop names that nothing reads."""
    needed: list[Any] = []
    wanted: set[str] = set()
    for statement in reversed(pool):
        bound = _bound(statement)
        if any(statement is other for other in chosen) or bound & wanted:
            result = m.SimpleStatementLine([m.Assign([m.AssignTarget(m.Name())], m.Call())])
            if m.matches(statement, result) and not bound & wanted:
                statement = statement.with_changes(body=[cst.Expr(statement.body[0].value)])
            elif m.matches(statement, IMPORT) and not bound & wanted:
                statement = statement.with_changes(trailing_whitespace=_FOR_ITS_EFFECT)
            wanted |= _names(statement)
            needed.insert(0, statement)
    return needed


def _with_set_up(bench: Bench, donors: list[Donor], lines: Sequence[Any]) -> Patch:
    source = bench.open(bench.file)
    test = source.test(bench.test)
    read = _names(*lines)
    function = prepend(test, lines, apart=True)
    for donor_source, donor in donors:
        source.share_imports(donor_source, read)
        parameters = (parameter.name.value for parameter in donor.params.params)
        for name in itertools.filterfalse(("self", "cls").__contains__, parameters):
            function = with_parameter(function, name) if name in read else function
    source.replace(test, function)
    return {bench.file: source.render()}
