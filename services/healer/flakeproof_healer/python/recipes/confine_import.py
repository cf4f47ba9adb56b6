"""Moves what a test file changes on import into a fixture for that file's tests."""

from collections.abc import Iterator

import libcst as cst

from flakeproof_healer.python.recipes import Bench, Patch
from flakeproof_healer.python.restoring.fixture import add_automatic
from flakeproof_healer.python.restoring.monkeypatch import as_call
from flakeproof_healer.python.source import DoesNotApply


def patches(bench: Bench) -> Iterator[Patch]:
    places = [(change, *change.origin) for change in bench.situation.changes if change.origin]
    sources = {file: bench.open(file) for _, file, _ in places}
    for file, source in sources.items():
        body = {}
        for change, _, line in sorted((p for p in places if p[1] == file), key=lambda p: p[2]):
            statement = source.statement(line)
            call = as_call(statement, change, source) if statement else None
            if not (statement and call and statement in source.module.body):
                raise DoesNotApply
            comments = [above for above in statement.leading_lines if above.comment]
            body[statement] = statement.with_changes(body=[cst.Expr(call)], leading_lines=comments)
            source.replace(statement)
        add_automatic(source, "module_overrides", list(body.values()), "monkeypatch")
    if sources:
        yield {file: source.render() for file, source in sources.items()}
