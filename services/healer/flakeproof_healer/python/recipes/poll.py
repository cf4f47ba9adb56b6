"""Waits for what the failing assertion expects, in place of the sleep before it."""

from collections.abc import Iterator
from typing import Any

import libcst as cst
import libcst.matchers as m

from flakeproof_healer.python.recipes import Bench, Patch
from flakeproof_healer.python.recipes.join_thread import SLEEP
from flakeproof_healer.python.source import DoesNotApply, Source, body_of, statements, with_body

_CONDITIONS = {
    "assertTrue": "{}",
    "assertFalse": "not {}",
    "assertEqual": "{} == {}",
    "assertIn": "{} in {}",
    "assertIsNotNone": "{} is not None",
}


def patches(bench: Bench) -> Iterator[Patch]:
    file, source, line = bench.failing_statement()
    function = source.enclosing(line)
    body: list[Any] = body_of(function)
    if line not in body[1:] or not m.matches(body[body.index(line) - 1], SLEEP):
        return
    at, time, deadline = body.index(line), source.use("time"), source.new_name("deadline")
    condition = _condition(source, line.body[0])
    sleeping = body[at - 1].body[0].value
    is_awaited = isinstance(sleeping, cst.Await)
    sleep = f"await {source.code(sleeping.expression.func)}" if is_awaited else f"{time}.sleep"
    waiting = f"while not {condition} and {time}.monotonic() < {deadline}:\n    {sleep}(0.01)"
    body[at - 1 : at] = statements([f"{deadline} = {time}.monotonic() + 10", waiting])
    source.replace(function, with_body(function, body))
    yield {file: source.render()}


def _condition(source: Source, check: Any) -> str:
    if isinstance(check, cst.Assert):
        text = source.code(check.test)
    elif (
        m.matches(check, m.Expr(m.Call(m.Attribute())))
        and check.value.func.attr.value in _CONDITIONS
    ):
        arguments = (source.code(argument.value) for argument in check.value.args)
        text = _CONDITIONS[check.value.func.attr.value].format(*arguments)
    else:
        raise DoesNotApply
    return f"({text})" if " " in text else text
