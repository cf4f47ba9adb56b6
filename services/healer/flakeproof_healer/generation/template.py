"""Drafts tests that record what a simple function does today."""

import ast
import builtins
from collections.abc import Iterator

from pydantic import BaseModel, Field

from flakeproof_healer.generation.samples import calls_for
from flakeproof_healer.generation.simple import require_simple
from flakeproof_healer.generation.target import Draft, Target, Unfit
from flakeproof_healer.python import results
from flakeproof_healer.python.assertions import parse
from flakeproof_healer.sandbox.workspace import Workspace

_MOST_TESTS = 12
_PATIENCE_SECONDS = 60


class _Sample(BaseModel):
    call: int = Field(ge=0)
    lines: set[int] = set()
    value: str | None = Field(default=None, max_length=1000)
    error: str = ""
    raised_at: int = 0


def by_template(target: Target, workspace: Workspace) -> Draft:
    require_simple(target)
    guesses, name = calls_for(target), target.node.name
    calls = list(guesses)
    request = {"root": target.root, "module": target.module, "name": name, "calls": calls}
    started = workspace.start("sampling", [], {}, {}, _PATIENCE_SECONDS).ended == "done"
    events = workspace.ask(request, _PATIENCE_SECONDS).events if started else []
    if not events:
        raise Unfit("it could not be imported and called")
    samples = [results.parse(_Sample, event) for event in events]
    bodies = [
        (sample, body)
        for sample in samples
        if sample.call < len(calls)
        and (body := _body(target, f"{name}({calls[sample.call]})", sample))
    ]
    # The guess at its parameters' types that gets furthest is likely the one that was meant.
    reach: dict[str, set[int]] = {}
    for sample, _ in bodies:
        reach.setdefault(guesses[calls[sample.call]], set()).update(sample.lines)
    meant = max(reach, key=lambda guess: len(reach[guess]), default="")
    bodies.sort(key=lambda pair: guesses[calls[pair[0].call]] != meant)
    tests, imported = {}, {name}
    for number, (sample, body) in enumerate(_covering(bodies, set(target.gap.lines)), 1):
        test = f"test_{name.strip('_')}_as_recorded_{number}"
        tests[test] = f"def {test}():\n    {body}"
        imported |= {sample.error} - {"", *vars(builtins)}
    if not tests:
        raise Unfit(
            "no sample arguments reach the untested lines with a result that can be written"
        )
    header = parse(f"import pytest\nfrom {target.module} import {', '.join(sorted(imported))}")
    imports = [node for node in header.body if isinstance(node, ast.Import | ast.ImportFrom)]
    return Draft(target, "template", imports, tests)


def _body(target: Target, call: str, sample: _Sample) -> str | None:
    """What the sandbox reported becomes code only as a literal or a name."""
    if sample.error:
        # An error that the code does not raise on purpose only shows that the arguments were silly.
        raises = (node.lineno for node in ast.walk(target.tree) if isinstance(node, ast.Raise))
        is_meant = sample.error.isidentifier() and sample.raised_at in raises
        return f"with pytest.raises({sample.error}):\n        {call}" if is_meant else None
    try:
        value = ast.literal_eval(sample.value or "")
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return None
    if value is None or isinstance(value, bool):
        return f"assert {call} is {value}"
    if isinstance(value, float):
        return f"assert {call} == pytest.approx({value:.9g})"
    return f"assert {call} == {value!r}"


def _covering(bodies: list[tuple[_Sample, str]], left: set[int]) -> Iterator[tuple[_Sample, str]]:
    """Few that run the most lines. An empty result tells less than another."""

    def worth(pair: tuple[_Sample, str]) -> tuple[int, bool]:
        return len(pair[0].lines & left), pair[0].value not in ("0", "0.0", "''", "[]", "{}")

    for _ in range(_MOST_TESTS):
        best = max(bodies, key=worth, default=None)
        if not best or not worth(best)[0]:
            return
        left = left - best[0].lines
        yield best
