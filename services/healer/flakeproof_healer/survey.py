"""Finds a project's flaky tests with no history, by running its suite in different ways."""

import random
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from flakeproof_healer.budget import Budget, OutOfTime
from flakeproof_healer.runner import Provocation, Runner
from flakeproof_healer.runners import runners_of
from flakeproof_healer.sandbox import Sandbox, SandboxError
from flakeproof_healer.sandbox.archive import pack
from flakeproof_healer.sandbox.workspace import open_workspace
from flakeproof_healer.sweeps import mixture
from flakeproof_shared.errors import BadInput

_SHUFFLES = 6
_ROUGH_RUNS = 2


def survey(
    repo: Path,
    sandbox: Sandbox,
    *,
    seconds: float,
    progress: Callable[[str], None],
    stop: threading.Event,
) -> list[str]:
    """Tests that both passed and failed. `seconds` is for each run. Raises SandboxError."""
    if not repo.is_dir():
        raise BadInput(f"{repo} is not a folder")
    budget = Budget(seconds, stop)
    flaky: list[str] = []
    try:
        with pack({".": repo}, budget) as files:
            errors: list[SandboxError] = []
            collected = 0
            for kind in runners_of(files):
                budget.allow(seconds * (_SHUFFLES + _ROUGH_RUNS + 5))
                with open_workspace(sandbox, files, budget) as space:
                    try:
                        runner = kind(space, files, sandbox.python, budget)
                        collected += len(runner.tests({}))
                    except SandboxError as error:
                        errors.append(error)
                        progress(f"One kind of test is left out. {str(error).splitlines()[0]}")
                    else:
                        flaky += _varying(runner, progress)
    except OutOfTime:
        raise SandboxError("The suite is too slow to survey; raise `repair_seconds`.") from None
    if not collected:
        raise errors[0] if errors else SandboxError("No test could be collected.")
    return flaky


def _varying(runner: Runner, progress: Callable[[str], None]) -> list[str]:
    tests = runner.tests({})
    seen: defaultdict[str, set[str]] = defaultdict(set)

    def run(provocation: Provocation) -> None:
        """After a test that hangs or crashes, the rest run in a new process."""
        order = list(provocation.order)
        while order:
            trial = runner.trial(replace(provocation, order=order), {})
            for test, outcome in trial.outcomes.items():
                seen[test].add(outcome)
            rest = [test for test in order if test not in trial.outcomes]
            order = rest if trial.stuck and len(rest) < len(order) else []

    for number, provocation in enumerate(_runs(runner, tests), 1):
        progress(f"Looking for flaky tests among {len(tests)}: run {number}")
        run(provocation)
    for test in tests:
        if seen[test] == {"failed"}:
            run(Provocation([test]))
    return [test for test in tests if seen[test] >= {"passed", "failed"}]


def _runs(runner: Runner, tests: Sequence[str]) -> Iterator[Provocation]:
    if runner.is_slow:
        yield from (Provocation(tests, True, {runner.seed: n}) for n in range(_SHUFFLES))
        yield from (Provocation(tests, True, {c: c.values[0]}) for c in runner.conditions)
        return
    for order in (tests, tests[::-1], [test for test in tests for _ in range(2)]):
        yield Provocation(order, load_all=True)
    gentle = [condition for condition in runner.conditions if not condition.is_rough]
    for number in range(_SHUFFLES):
        shuffled = random.Random(number).sample(tests, len(tests))
        yield Provocation(shuffled, True, mixture([*gentle, runner.seed], number))
    rough = [condition for condition in runner.conditions if condition.is_rough]
    for number in range(_ROUGH_RUNS):
        yield Provocation(tests, True, mixture(rough, number))
