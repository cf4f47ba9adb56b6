"""Lists and runs the tests of one Playwright configuration. Each run is a new process."""

import json
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from flakeproof_healer import inside
from flakeproof_healer.budget import Budget
from flakeproof_healer.playwright.conditions import SEED, plan_for
from flakeproof_healer.playwright.names import name_of
from flakeproof_healer.playwright.results import Listed, Run, read_events
from flakeproof_healer.runner import Edits, Outcome, Provocation
from flakeproof_healer.sandbox import SandboxError
from flakeproof_healer.sandbox.archive import Archive, pack
from flakeproof_healer.sandbox.workspace import Workspace, quoting

_SCRIPTS = Path(inside.__file__).parent / "playwright"
_FLAGS = ("--workers=1", "--retries=0")
_FIRST_PATIENCE = 15_000
_LEAST_PATIENCE = 3000
_TIMED_OUT = re.compile(r"Timeout \d+ms exceeded")
_BETWEEN = r"(?:\s+@\S+)*\s*"
"""Playwright greps the project, file and titles, joined by spaces, each followed by its tags."""


@dataclass(frozen=True)
class Past:
    provocation: Provocation
    edits: Edits
    plan: Mapping[str, Any]
    """What was asked for besides."""
    run: Run
    provoked: dict[str, int]
    is_cheap: bool

    def is_like(self, provocation: Provocation, provoked: dict[str, int], cheap: bool) -> bool:
        """Whether a new process for these would be the same experiment."""
        unused = {} if "random" in self.run.signs else {"seed": 0}
        ours, theirs = unused | self.provoked, unused | provoked
        is_cut_short = any(_TIMED_OUT.search(each.message) for each in self.run.ended)
        return (
            (ours, list(self.provocation.order)) == (theirs, list(provocation.order))
            and bool(self.run.outcome and not self.plan and not self.run.hung)
            and (cheap or not (self.is_cheap and is_cut_short))
        )


class Probing:
    def __init__(self, workspace: Workspace, files: Archive, budget: Budget) -> None:
        self._workspace, self._budget, self._origin = workspace, budget, files.origin
        with pack({"playwright": _SCRIPTS}, budget) as scripts:
            workspace.unpack(scripts, "supplied")
        self.config = PurePosixPath()
        self.test: Listed | None = None
        """The one in question. Without one, all are watched and provoked alike."""
        self.history: list[Past] = []
        self._questions: list[tuple[Provocation, Edits, str]] = []
        self._started: Edits | None = None
        self._listings: list[tuple[PurePosixPath, Edits, Run]] = []

    @property
    def last(self) -> Run:
        return self.history[-1].run

    def listing(self, edits: Edits) -> Run:
        for config, made, run in self._listings:
            if (config, made) == (self.config, edits):
                return run
        run = self._ask(["--list"], {"list": True}, edits)
        self._listings.append((self.config, dict(edits), run))
        return run

    def tests(self, edits: Edits) -> dict[str, Listed]:
        return {name_of(test.path): test for test in self.listing(edits).listed}

    def run(self, provocation: Provocation, edits: Edits, cheap: bool = True, **more: Any) -> Run:
        """A cheap run does not wait long for an element that never comes."""
        tests = self._selection(provocation)
        if not tests:
            return Run()
        target = self.tests({})[provocation.test]
        provoked = _provoked(provocation, cheap)
        plan = {**provoked, **({"test": target.path} if self.test else {}), **more}
        if cheap:
            late = max(provoked.get(kind, 0) for kind in ("responses", "timers"))
            plan["patience"] = self._patience() + late
        arguments = [*_FLAGS, "--trace=off", "--max-failures=1000000", *self._repeats(provocation)]
        if len(tests) < len(self.tests({})):
            files = dict.fromkeys(_escaped(f"/{test.file}") + "$" for test in tests)
            titles = "|".join(self._patterns(tests))
            arguments += [f"--grep=/^{_BETWEEN}(?:{titles}){_BETWEEN}$/", *files]
        run = self._ask(arguments, plan, edits)
        own = [ended for ended in run.ended if ended.path == target.path]
        run.result = next((e for e in own if e.outcome != "passed"), own[-1] if own else None)
        if self.test and not edits:
            self._check_that_it_ran(run)
        self.history.append(Past(provocation, edits, more, run, provoked, cheap))
        return run

    def recall(
        self, provocation: Provocation, edits: Edits, purpose: Literal["trial", "fresh", "watched"]
    ) -> Run | None:
        """An earlier run that answers a new question. Whoever asks twice wants another run.

        The runs that chose a patch are no evidence for it, so they never answer.
        """
        if (question := (provocation, edits, purpose)) in self._questions:
            return None
        self._questions.append(question)
        cheap = purpose == "trial"
        for past in reversed(self.history):
            is_usable = past.edits == edits and not (edits and past.is_cheap)
            if is_usable and past.is_like(provocation, _provoked(provocation, cheap), cheap):
                return past.run
        return None

    def seek(
        self, wanted: Provocation, edits: Edits, outcome: Outcome, tries: int = 8, **more: Any
    ) -> Run | None:
        """A run with this outcome, which may take luck. An earlier one will do."""
        for past in reversed(self.history):
            is_same = replace(past.provocation, load_all=wanted.load_all) == wanted
            if (
                is_same
                and past.edits == edits
                and past.run.outcome == outcome
                and _covers(past, more)
            ):
                return past.run
        for _ in range(tries):
            if self.run(wanted, edits, **more).outcome == outcome:
                return self.last
        return None

    def command(self, provocation: Provocation) -> str:
        tests = self._selection(provocation)
        folder = self.config.parent
        places = [f"{PurePosixPath(test.file).name}:{test.line}" for test in tests]
        projects = [f"--project={test.path[0]}" for test in tests if test.path[0]]
        words = ["npx", "playwright", "test", *dict.fromkeys([*places, *projects]), *_FLAGS]
        plan: dict[str, object] = {**plan_for(provocation.settings)}
        if browser := shutil.which("chromium"):
            plan["chromium"] = browser
        variables = {
            "FLAKEPROOF_PLAN": json.dumps(plan),
            "NODE_OPTIONS": f"--require {json.dumps(str(_SCRIPTS / 'provoke.cjs'))}",
        }
        prefix = "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items())
        where = f"cd {shlex.quote(str(folder))} && " if folder.name else ""
        return where + prefix + shlex.join([*words, *self._repeats(provocation)])

    def _selection(self, provocation: Provocation) -> Sequence[Listed]:
        """Nothing, if Playwright cannot run them in this order."""
        tests, wanted = self.tests({}), dict.fromkeys(provocation.order)
        if [name for name in tests if name in wanted] != list(wanted):
            return []
        # A serial group's earlier tests are part of each later one.
        chosen, groups = [], set()
        for name, test in reversed(tests.items()):
            if name in wanted or test.serial in groups:
                chosen.append(test)
                groups |= {test.serial} - {None}
        return chosen[::-1]

    def _patterns(self, tests: Sequence[Listed]) -> list[str]:
        """One for a whole file where that will do: an argument's length is limited."""
        chosen = Counter(test.path[:2] for test in tests)
        there = Counter(test.path[:2] for test in self.listing({}).listed)
        paths = (t.path[:2] if chosen[t.path[:2]] == there[t.path[:2]] else t.path for t in tests)
        return [
            _BETWEEN.join(map(_escaped, path)) + " .*" * (len(path) == 2)
            for path in dict.fromkeys(paths)
        ]

    def _repeats(self, provocation: Provocation) -> list[str]:
        return ["--repeat-each=2"] if list(provocation.order) == [provocation.test] * 2 else []

    def _patience(self) -> float:
        if not self.history:
            return _FIRST_PATIENCE
        calls = self.history[0].run.calls
        waits = [call.ms for call in calls if not call.failed and call.kind != "sleep"]
        return max(_LEAST_PATIENCE, 3 * max(waits, default=0))

    def _check_that_it_ran(self, run: Run) -> None:
        message = run.result.message if run.result else ""
        if "browserType.launch" in message:
            raise SandboxError(quoting("The browser could not be started.", message[:1500]))
        if self.history or run.outcome in ("passed", "failed") or run.hung:
            return
        if failed := [e.message for e in run.ended if e.outcome == "failed"] or run.errors:
            raise SandboxError(quoting("Playwright did not get as far as the test.", failed[0]))

    def _ask(self, arguments: Sequence[str], plan: Mapping[str, Any], edits: Edits) -> Run:
        patience = self._budget.seconds / 3
        if self._started != edits:
            origin = str(self._origin or "")
            reply = self._workspace.start("playwright_probe", [origin], {}, edits, patience)
            if reply.ended != "done":
                raise SandboxError(quoting("node_modules could not be linked.", reply.output))
            self._started = dict(edits)
        request = {
            "folder": str(self.config.parent),
            "arguments": [f"--config={self.config.name}", *arguments],
            "plan": plan,
        }
        reply = self._workspace.ask(request, patience)
        if reply.ended != "done":
            self._started = None
        run = read_events(reply.events)
        run.hung = reply.ended == "hung"
        if not (run.listed or run.ended or run.errors):
            run.errors.append(reply.output)
        return run


def _provoked(provocation: Provocation, cheap: bool) -> dict[str, int]:
    return plan_for({SEED: 0, **provocation.settings} if cheap else provocation.settings)


def _covers(past: Past, more: Mapping[str, Any]) -> bool:
    """Whether a run has seen all that one with these additions would."""
    if "fault" in past.plan or not more.keys() <= past.plan.keys():
        return False
    tried = {rival for call in past.run.calls if call.element for rival in call.element.rivals}
    return set(more.get("rivals", ())) <= tried


def _escaped(text: str) -> str:
    """For JavaScript, which reads some of Python's escapes in its own way."""
    return re.sub(r"[\\^$.*+?()[\]{}|/:]", r"\\\g<0>", text).replace("\n", r"\n")
