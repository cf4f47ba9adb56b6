"""Why a Playwright test fails, and the patches that may cure it."""

from collections.abc import Callable, Iterator
from typing import Any

from flakeproof_healer.playwright import identity
from flakeproof_healer.playwright.code.assertions import assertion_in
from flakeproof_healer.playwright.code.project import Project
from flakeproof_healer.playwright.conditions import expect_timeout
from flakeproof_healer.playwright.probing import Probing
from flakeproof_healer.playwright.recipes import (
    await_response,
    longer_timeout,
    stable_locator,
    statements_at,
    web_first,
)
from flakeproof_healer.playwright.results import Call, Place, Run
from flakeproof_healer.playwright.screenshots.proposing import measured
from flakeproof_healer.runner import Edits, Fault, Finding
from flakeproof_shared.vocabulary import Cause

_LINGER = 4000
"""How much longer a failed step is watched, to tell late from never."""
_MOST_STEPS = 8
_MOST_TRIES = 12


class Situation:
    def __init__(self, probing: Probing, project: Project, finding: Finding, edits: Edits) -> None:
        self._probing, self._project, self._finding, self._edits = probing, project, finding, edits
        self.cause: Cause = finding.cause
        self.state = finding.condition.name if finding.condition else None
        self.product_fault: str | None = None
        self._drift: identity.Drift | None = None
        self.failure = probing.seek(finding.failing, edits, "failed") or Run()
        # Under a delay, a step that gave up may still have met a selector that fails by chance.
        if finding.cause != "timing" or identity.may_have_strayed(self.failure):
            self._compare_runs()
        if self.cause == "timing":
            self.state = self._how_it_waits() or self.state
        if summary := measured(self.failure):
            self.state = (
                f"a screenshot that differs under {self.state or 'some runs'}. {summary[:-1]}"
            )

    @property
    def changed_at(self) -> str | None:
        places = self._drift.call.at if self._drift else _stack(self.failure)
        return "{}:{}".format(*places[0]) if places else None

    def _compare_runs(self) -> None:
        probing, finding, edits = self._probing, self._finding, self._edits
        passing = probing.seek(finding.passing, edits, "passed", rivals=[])
        if not passing:
            return
        rivals = {offer.selector for call in passing.calls for offer in identity.twins_of(call)}
        last = self.failure.calls[-1:]
        reads = [
            "{}:{}".format(*place) for call in last if not call.failed for place in call.at[:1]
        ]
        watch: dict[str, Any] = {"rivals": sorted(rivals), "linger": _LINGER, "reads": reads}
        failing = probing.seek(finding.failing, edits, "failed", **watch)
        if not failing:
            return
        is_chance = finding.cause in ("random", "unknown")
        if failing.calls and failing.calls[-1].late:
            self.cause = "timing" if is_chance else self.cause
        elif drift := identity.drift(passing, failing):
            self.cause, self._drift = "selector", drift
            self.state = f"the selector {drift.call.selector}, which at times misses its element"
        elif is_chance:
            for good, bad in identity.counterparts(passing, failing):
                self._judge(good, bad)

    def _judge(self, good: Call, bad: Call) -> None:
        if identity.is_gone(good, bad):
            self.product_fault = (
                f"the element that {bad.selector} names is missing from the page in some runs"
            )
        elif bad.failed and bad.kind == "input" and bad.found != 1:
            self.cause = "selector"
            self.state = f"the selector {bad.selector}, whose element has no stable test id or role"

    def _how_it_waits(self) -> str | None:
        calls = self.failure.calls
        since = max((n for n, call in enumerate(calls) if call.is_action), default=0)
        slept = sum(call.timeout or 0 for call in calls[since:] if call.kind == "sleep")
        for _, statement in statements_at(self._project, _stack(self.failure)[:1], self._edits):
            if (assertion := assertion_in(statement)) and assertion.is_one_shot:
                return f"a fixed wait of {slept:.0f} ms" if slept else "a one-shot read of the page"
        if slept := sum(call.timeout or 0 for call in calls if call.kind == "sleep"):
            return f"a fixed wait of {slept:.0f} ms"
        if (call := self.failure.gave_up) and (call.timeout or 0) < self._delay + call.ms:
            return f"a step that gives up after {call.timeout or call.ms:.0f} ms"
        return None

    @property
    def _delay(self) -> int:
        return max(self._finding.failing.settings.values(), default=0)

    def patches(self, works: Callable[[Edits], bool]) -> Iterator[Edits]:
        if self._drift:
            spec = self._probing.tests({})[self._finding.failing.test].file
            yield from self._selector_patches(spec, self._drift, works)
        elif self.cause == "timing":
            self._tries = 0
            yield from self._timing_patches(self.failure, self._edits, works, _MOST_STEPS)

    def _selector_patches(
        self, spec: str, drift: identity.Drift, works: Callable[[Edits], bool]
    ) -> Iterator[Edits]:
        for edits in stable_locator.patches(self._project, spec, drift, self._edits):
            if works(edits):
                yield edits
            elif _progress(self._probing.last) > _progress(self.failure):
                # The test got further, and met the next unstable selector.
                yield from Situation(self._probing, self._project, self._finding, edits).patches(
                    works
                )

    def _timing_patches(
        self, failure: Run, edits: Edits, works: Callable[[Edits], bool], steps: int
    ) -> Iterator[Edits]:
        """Only what was seen to fail is changed, one statement after another."""
        for patched in self._mended(failure, edits) if steps else ():
            self._tries += 1
            if self._tries > _MOST_TRIES:
                return
            if works(patched):
                yield patched
            elif _progress(run := self._probing.last) > _progress(failure):
                yield from self._timing_patches(run, patched, works, steps - 1)

    def _mended(self, failure: Run, edits: Edits) -> Iterator[Edits]:
        places = list(statements_at(self._project, _stack(failure), edits))[:1]
        for source, statement in places:
            yield from web_first.patches(
                source, statement, failure.reading_lines, expect_timeout(failure)
            )
        is_asleep = any(call.kind == "sleep" for call in failure.calls)
        if is_asleep and (passing := self._probing.seek(self._finding.passing, edits, "passed")):
            yield from await_response.patches(self._project, passing, edits)
        if call := failure.gave_up:
            for source, statement in places:
                yield from longer_timeout.patches(source, statement, call.timeout or call.ms)

    def faults(self) -> Iterator[Fault]:
        return iter(())


def _stack(run: Run) -> list[Place]:
    call = run.gave_up
    return (run.result.at if run.result else []) or (call.at if call else [])


def _progress(run: Run) -> tuple[int, int]:
    actions = sum(call.is_action and not call.failed for call in run.calls)
    return actions, sum(
        bool(run.result) and each.path == getattr(run.result, "path", ()) for each in run.held
    )
