"""Replaces a mutable default argument, which all calls share, where it is written."""

import re
from collections.abc import Iterator
from typing import Any

import libcst as cst
import libcst.matchers as m

from flakeproof_healer.python.recipes import Bench, Patch
from flakeproof_healer.python.source import Source, prepend

_ON_PURPOSE = re.compile(r"^_|cache|memo|regist|instance|seen|count|state", re.I)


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
            # None may mean something already.
            if _is_an_accident(source, function, own) and not m.findall(
                function.body, m.Comparison(m.Name(own))
            ):
                optional = parameter.with_changes(default=cst.Name("None"))
                if parameter.annotation:
                    old = source.code(parameter.annotation.annotation)
                    hint = cst.parse_expression(f"{source.use('typing')}.Optional[{old}]")
                    optional = optional.with_changes(annotation=cst.Annotation(hint))
                new: Any = function.deep_replace(parameter, optional)
                lines = [f"if {own} is None:\n    {own} = {source.code(default)}"]
                source.replace(function, prepend(new, lines))
                yield {file: source.render()}


def _is_an_accident(source: Source, function: cst.FunctionDef, name: str) -> bool:
    """A default that never leaves its function is that function's memory, as for a counter."""
    inward = m.Call(m.Name("len") | m.Name("next") | m.Name(function.name.value))
    users = map(source.parent, m.findall(function.body, m.Name(name)))
    return not _ON_PURPOSE.search(name) and any(
        isinstance(user, cst.Return | cst.Assign)
        or (isinstance(user, cst.Arg) and not m.matches(source.parent(user), inward))
        for user in users
    )
