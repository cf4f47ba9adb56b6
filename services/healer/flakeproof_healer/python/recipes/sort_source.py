"""Sorts what a test loops over or picks from, where it comes in no promised order."""

from collections.abc import Iterator
from typing import Any

import libcst as cst
import libcst.matchers as m

from flakeproof_healer.python.assertions import PAIRING, speaks_of_order
from flakeproof_healer.python.recipes import Bench, Patch

_MOST_PLACES = 8
_PAIRING = m.Call(m.Name(m.MatchIfTrue(PAIRING.__contains__)))


def patches(bench: Bench) -> Iterator[Patch]:
    file, source, line = bench.failing_statement()
    function = source.enclosing(line)
    if speaks_of_order(function.name.value):
        return
    loops: Any = m.findall(function, m.For())
    places = [
        place
        for loop in loops
        for place in (
            [a.value for a in loop.iter.args] if m.matches(loop.iter, _PAIRING) else [loop.iter]
        )
    ]
    assigned: Any = m.findall(function, m.Assign([m.AssignTarget(m.Name())], m.Call()))
    for node in assigned[::-1]:
        if m.findall(line, m.Subscript(m.Name(node.targets[0].target.value))):
            places.append(node.value)
    for place in places[:_MOST_PLACES]:
        source = bench.open(file)
        source.replace(place, cst.Call(cst.Name("sorted"), [cst.Arg(place)]))
        yield {file: source.render()}
