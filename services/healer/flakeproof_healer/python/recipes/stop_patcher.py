"""Stops a mock's patcher that was started and left running."""

from collections.abc import Iterator
from typing import Any

import libcst.matchers as m

from flakeproof_healer.python.recipes import Bench, Patch
from flakeproof_healer.python.restoring.monkeypatch import with_parameter
from flakeproof_healer.python.source import body_of, statements, with_body

_START = m.Call(m.Attribute(attr=m.Name("start")), [])


def patches(bench: Bench) -> Iterator[Patch]:
    for site in (site for change in bench.situation.changes[:1] for site in change.sites[:1]):
        source = bench.open(site.file)
        function = source.function(site.function, site.first_line)
        if site.role == "set-up" and site.function not in ("setUp", "setUpClass"):
            return
        register = "request.addfinalizer"
        if site.is_unittest and not site.role.endswith("fixture"):
            kind = "addClassCleanup" if site.function == "setUpClass" else "addCleanup"
            register = f"{function.params.params[0].name.value}.{kind}"
        body: list[Any] = []
        for line in body_of(function):
            calls: Any = m.findall(line, _START) if m.matches(line, m.SimpleStatementLine()) else []
            stops = [f"{register}({_stop(source.code(call.func.value))})" for call in calls]
            body += [line, *statements([stop for stop in stops if "patch" in stop.lower()])]
        if len(body) > len(body_of(function)):
            new = with_body(function, body)
            is_pytests = register.startswith("request")
            source.replace(function, with_parameter(new, "request") if is_pytests else new)
            yield {site.file: source.render()}


def _stop(patcher: str) -> str:
    """One that is started as it is made has no name to stop it by."""
    maker, is_made, _ = patcher.partition("(")
    return f"{maker.partition('patch')[0]}patch.stopall" if is_made else f"{patcher}.stop"
