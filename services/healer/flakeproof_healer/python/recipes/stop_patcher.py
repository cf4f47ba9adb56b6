"""Stops a mock's patcher that was started and left running."""

from collections.abc import Iterator
from typing import Any

import libcst as cst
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
            calls = [call for call in calls if "patch" in source.code(call.func.value).lower()]
            naming, stops = [], []
            for call in calls:
                patcher = source.code(call.func.value)
                # `patch.stopall` would also stop those that other tests rely on.
                if isinstance(call.func.value, cst.Call):
                    made, patcher = patcher, source.new_name("patcher")
                    naming.append(f"{patcher} = {made}")
                    line = line.deep_replace(call.func.value, cst.Name(patcher))
                stops.append(f"{register}({patcher}.stop)")
            group = [*statements(naming), line, *statements(stops)]
            if naming:
                group[len(naming)] = line.with_changes(leading_lines=[])
                group[0] = group[0].with_changes(leading_lines=line.leading_lines)
            body += group
        if len(body) > len(body_of(function)):
            new = with_body(function, body)
            is_pytests = register.startswith("request")
            source.replace(function, with_parameter(new, "request") if is_pytests else new)
            yield {site.file: source.render()}
