"""Gives a test an event loop of its own, in place of the one that all tests share."""

from collections.abc import Iterator
from typing import Any

import libcst as cst
import libcst.matchers as m

from flakeproof_healer.python.recipes import Bench, Patch

_SHARED = m.Call(m.Attribute(m.Name("asyncio"), m.Name("get_event_loop")))
_RUN = m.Call(m.Attribute(_SHARED, m.Name("run_until_complete")))


def patches(bench: Bench) -> Iterator[Patch]:
    if "event loop" not in bench.situation.failure.message.lower():
        return
    file, source, line = bench.failing_statement()
    function = source.enclosing(line)
    runs: Any = m.findall(function, _RUN)
    calls: Any = m.findall(function, _SHARED)
    if len(calls) > len(runs) and len(calls) > 1:
        return  # Each would get another loop, where the test means one.
    for call in calls:
        source.replace(call.func.attr, cst.Name("new_event_loop"))
    for call in runs:
        source.replace(call.func, cst.parse_expression("asyncio.run"))
    if calls:
        yield {file: source.render()}
