"""Finds the step that failed a test, and gathers what was going on at that moment."""

import math
import re
from functools import cached_property

from flakeproof_healer.playwright.traces.dom import Page
from flakeproof_healer.playwright.traces.network import Request
from flakeproof_healer.playwright.traces.reading import Call, Trace
from flakeproof_shared.reports.json_fields import Fields
from flakeproof_shared.reports.report import without_colour

READS = {
    *("textContent", "innerText", "innerHTML", "inputValue", "getAttribute", "title", "content"),
    *("isVisible", "isHidden", "isEnabled", "isDisabled", "isChecked", "isEditable"),
    *("queryCount", "querySelector", "querySelectorAll", "evalOnSelector", "evalOnSelectorAll"),
    *("evaluateExpression", "boundingBox"),
}
NAVIGATIONS = {"goto", "reload", "goBack", "goForward", "setContent"}
INPUTS = {
    *("click", "dblclick", "tap", "fill", "type", "press", "check", "uncheck", "selectOption"),
    *("hover", "setInputFiles", "dragAndDrop", "keyboardPress", "keyboardType", "mouseClick"),
}
_RESOLVED = re.compile(r"(?:locator|selector) resolved to (?!0 elements)|strict mode violation")
_WAITING = re.compile(r"waiting for ((?:locator|get_?[bB]y|frame_?[lL]ocator).*?)(?: to be \w+)?$")


class Failure:
    def __init__(self, trace: Trace, step: Call | None, message: str, stack: list[Fields]) -> None:
        """There is no step if the test's own code threw."""
        self.trace, self.step, self.message = trace, step, message
        self.stack = stack or (step.before.each("stack") if step else [])
        ending = [each.start for each in trace.steps if each.title == "After Hooks"]
        self.start = step.start if step else min(ending, default=math.inf)
        last = max(call.end if call.end < math.inf else call.start for call in self._all)
        self.time = min(step.end, last) if step else min(self.start, last)
        if ending and self.start <= ending[0]:
            self.time = min(self.time, ending[0])
        self.call = self._call_of(step) if step else None
        self.earlier = [c for c in trace.calls if c.start < self.start and c is not self.call]

    @property
    def _all(self) -> list[Call]:
        return self.trace.steps or self.trace.calls

    def _call_of(self, step: Call) -> Call | None:
        calls = self.trace.calls
        same = [call for call in calls if step.id in (call.id, call.before.text("stepId"))]
        during = [call for call in calls if step.start <= call.start <= self.time]
        failed = [call for call in during if call.error or call.end > self.time]
        return next(iter(same[-1:] or failed[-1:]), None)

    @cached_property
    def read(self) -> Call | None:
        """The one look at the page from which a plain assertion or check took its value."""
        last = self.earlier[-1] if self.earlier and not self.call else None
        return last if last and last.method in READS else None

    @property
    def subject(self) -> Call | None:
        return self.call or self.read

    @property
    def selector(self) -> str:
        return self.subject.params.text("selector") if self.subject else ""

    @property
    def locator(self) -> str:
        """As the test wrote it, where the trace says."""
        written = filter(None, map(_WAITING.match, self.log))
        return next((found[1] for found in written), self.selector) if self.selector else ""

    @cached_property
    def log(self) -> list[str]:
        quoted = self.message.partition("Call log:")[2].splitlines()
        lines = self.subject.log if self.subject else []
        return lines or [re.sub(r"^[\s\d\u00d7-]+", "", line) for line in quoted if line.strip()]

    @property
    def resolved(self) -> bool | None:
        """Whether the selector ever found an element. None if there is none, or no telling."""
        if not (self.subject and self.selector):
            return None
        if any(map(_RESOLVED.search, [self.message, *self.log])):
            return True
        if self.read:
            value = self.read.after["result"].raw.get("value")
            if self.read.method == "queryCount":
                return bool(value)
            return None if isinstance(value, bool | dict | None) else True
        return False

    @cached_property
    def page(self) -> Page | None:
        return self.trace.snapshots.page_at(self.subject.id if self.subject else "", self.time)

    @property
    def last_action(self) -> Call | None:
        return next((c for c in self.earlier[::-1] if c.method in INPUTS | NAVIGATIONS), None)

    @property
    def since_last_action(self) -> list[Call]:
        since = self.last_action.start if self.last_action else 0
        return [call for call in self.earlier if call.start > since]

    @cached_property
    def requests(self) -> list[Request]:
        """Those of the page that was open."""
        loads = [c.start for c in [*self.earlier, self.call] if c and c.method in NAVIGATIONS]
        since = max(loads, default=0)
        return [r for r in self.trace.requests if since <= r.start <= self.time and r.matters]

    @property
    def pending(self) -> list[Request]:
        moment = self.read.start if self.read else self.time
        return [request for request in self.requests if request.end > moment]

    @property
    def failed(self) -> list[Request]:
        """Unless a later try worked."""
        last = {str(r): r for r in sorted(self.requests, key=lambda request: request.start)}
        return [r for r in last.values() if r.has_failed and r.end <= self.time]

    @property
    def page_errors(self) -> list[str]:
        since = self.last_action.start if self.last_action else 0
        thrown = [text for time, text in self.trace.page_errors if since <= time <= self.time]
        return list(dict.fromkeys(thrown))


def failure_in(trace: Trace) -> Failure | None:
    """A step whose error the test caught, or retried, is no failure."""
    if not trace.steps:
        last = [call for call in trace.calls if call.error][-1:]
        return Failure(trace, last[0], last[0].error, []) if last else None
    ending = min((s.start for s in trace.steps if s.title == "After Hooks"), default=math.inf)
    if not trace.errors:
        # Early versions do not record the outcome. A failed step ends the test's body.
        last = [] if trace.tells_outcome else [s for s in trace.steps if s.start < ending][-1:]
        if last and (last[0].error or last[0].end > ending):
            return Failure(trace, last[0], last[0].error or "Test timeout exceeded.", [])
        return None
    first = trace.errors[0]
    message = without_colour(first.text("message"))
    if re.match(r'(Test|"before\w+" hook|Fixture ".*") timeout of \d+ms exceeded', message):
        steps = [s for s in trace.steps if s.start < ending <= s.end]
    else:
        words = _gist(message)
        steps = [s for s in trace.steps if s.error and _gist(s.error) == words]
    if not steps:
        # Such as `toPass`, whose error tells of its last try.
        steps = [s for s in trace.steps if s.error and _gist(s.error) in message]
    step = steps[-1] if steps else None
    if step and step.error and message.startswith("Test timeout"):
        message = step.error if "Test timeout" in step.error else f"{message}\n{step.error}"
    return Failure(trace, step, message, first.each("stack"))


def _gist(message: str) -> str:
    return re.sub(r"^\w*Error: ", "", message).partition("Call log:")[0].strip()
