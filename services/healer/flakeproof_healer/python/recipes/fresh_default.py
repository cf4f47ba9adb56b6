"""Replaces a mutable default argument, which all calls share, where it is written."""

from collections.abc import Iterator
from typing import Any

import libcst as cst
import libcst.matchers as m

from flakeproof_healer.python.recipes import Bench, Patch
from flakeproof_healer.python.source import prepend


def patches(bench: Bench) -> Iterator[Patch]:
    changes = bench.situation.changes
    steps = changes[0].holder.steps if changes else []
    if ("attr", "__defaults__") not in steps[:-1]:
        return
    at, file = steps.index(("attr", "__defaults__")), changes[0].home or ""
    name, number = str(steps[at - 1][1]), int(steps[at + 1][1])
    for function in bench.open(file, product=True).functions(name):
        given = [*function.params.posonly_params, *function.params.params]
        for parameter in [each for each in given if each.default][number : number + 1]:
            source, own = bench.open(file, product=True), parameter.name.value
            default: Any = parameter.default
            lines = [f"if {own} is None:\n    {own} = {source.code(default)}"]
            new: Any = function.deep_replace(default, cst.Name("None"))
            if not m.findall(function.body, m.Comparison(m.Name(own))):  # None may mean something.
                source.replace(function, prepend(new, lines))
                yield {file: source.render()}
