"""Waits for the test's own threads to end, in place of a sleep."""

from collections.abc import Iterator
from typing import Any

import libcst.matchers as m

from flakeproof_healer.python.recipes import Bench, Patch
from flakeproof_healer.python.source import body_of, statements, with_body

_SLEEPING = m.Call(m.Name("sleep") | m.Attribute(attr=m.Name("sleep")))
SLEEP = m.SimpleStatementLine([m.Expr(_SLEEPING | m.Await(_SLEEPING))])
_START = m.SimpleStatementLine(
    [m.Expr(m.Call(m.Attribute(m.Name() | m.Attribute(), m.Name("start")), []))]
)


def patches(bench: Bench) -> Iterator[Patch]:
    file, source, line = bench.failing_statement()
    function = source.enclosing(line)
    body: list[Any] = body_of(function)
    if line not in body:
        return
    at = body.index(line)
    threads = [source.code(s.body[0].value.func.value) for s in body[:at] if m.matches(s, _START)]
    start = at - 1 if m.matches(body[at - 1], SLEEP) else at

    def patch(*forms: str) -> Patch:
        lines = statements([form.format(thread) for thread in threads for form in forms])
        source.replace(function, with_body(function, [*body[:start], *lines, *body[at:]]))
        return {file: source.render()}

    # To join a thread that never ends is to sleep.
    if threads and bench.works(patch("{}.join(timeout=3)", "assert not {}.is_alive()")):
        yield patch("{}.join(timeout=10)")
