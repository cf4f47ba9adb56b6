"""Rules that name the cause of a failure, the most telling first."""

import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from flakeproof_healer.playwright import selectors
from flakeproof_healer.playwright.traces.dom import Element
from flakeproof_healer.playwright.traces.failure import NAVIGATIONS, Failure
from flakeproof_shared.errors import BadInput
from flakeproof_shared.vocabulary import Cause

_BUSY = re.compile(r"\b(loading|saving|spinner|skeleton|progressbar|please wait)\b", re.I)
_NETWORK = re.compile(r"net::ERR_\w+|NS_ERROR_\w+|\bE(CONN\w+|NOTFOUND|AI_AGAIN)|socket hang up")
_OBSTACLES = {
    "intercepts pointer events": "another element covered it",
    "element is not stable": "it kept moving",
    "detached from the DOM": "it kept being replaced",
    "not attached to the DOM": "it had been replaced",
    "element is not visible": "it stayed hidden",
    "element is not enabled": "it stayed disabled",
    "element is not editable": "it stayed read-only",
    "outside of the viewport": "it stayed outside the viewport",
}
_TIMED_OUT = re.compile(r"timeout .*exceeded|timed out", re.I)


class Judgement(NamedTuple):
    cause: Cause
    kind: str
    reason: str
    advice: str
    element: Element | None = None
    """What the test probably meant."""


def judge(failure: Failure) -> Judgement:
    return next(found for rule in _RULES for found in rule(failure))


def _screenshot(failure: Failure) -> Iterator[Judgement]:
    if not re.search(r"toHaveScreenshot|Screenshot comparison|pixels \(ratio", failure.message):
        return
    from flakeproof_healer.playwright.screenshots.comparing import compare

    trace, reason = failure.trace, "The screenshot differs from its baseline."
    for step in [step for step in trace.steps if step.start >= failure.start]:
        images = [trace.attachment(step, f"-{name}.png") for name in ("expected", "actual")]
        if images[0] and images[1]:
            try:
                reason += f" {compare(images[0], images[1]).summary}"
            except BadInput as error:
                reason += f" It was not measured: {error}."
            break
    if failure.pending:
        yield Judgement("timing", "screenshot", reason, "Wait for the page to finish loading.")
    advice = "If the change is meant, `flakeproof heal` proposes a new baseline for review."
    yield Judgement("unknown", "screenshot", reason, advice)


def _unreachable(failure: Failure) -> Iterator[Judgement]:
    advice = "Check that the server is up and can be reached, then run the test again."
    if found := _NETWORK.search(failure.message.partition("\n")[0]):
        if found[0] == "net::ERR_ABORTED":
            advice = "Wait for the earlier navigation to end before starting the next."
            yield Judgement("timing", "navigation", "The navigation was cut short.", advice)
        yield Judgement("network", "unreachable", f"The request failed with {found[0]}.", advice)
    if failure.call and failure.call.method in NAVIGATIONS and _TIMED_OUT.search(failure.message):
        yield Judgement("network", "slow_navigation", "The page did not load in time.", advice)


def _ambiguous(failure: Failure) -> Iterator[Judgement]:
    if found := re.search(r"strict mode violation.*? resolved to (\d+) elements", failure.message):
        reason = f"The selector is ambiguous: it matches {found[1]} elements."
        advice = "Name the one that is meant by its test id, or by its role and name."
        yield Judgement("selector", "ambiguous_selector", reason, advice)


def _renamed(failure: Failure) -> Iterator[Judgement]:
    if failure.resolved is not False or not failure.page:
        return
    for attribute, wanted in selectors.names_in(failure.selector):
        values = [
            (element, value)
            for element in failure.page.elements
            for whole in [element.attributes.get(attribute, "")]
            for value in (whole.split() if attribute == "class" else [whole])
        ]
        alike = [
            (element, value) for element, value in values if selectors.is_variant(wanted, value)
        ]
        # Among row-1 and row-2, row-3 is missing, not renamed.
        is_listed = re.search(r"[-_]\d+$", wanted) and len({value for _, value in alike}) > 1
        if alike and not is_listed and wanted not in (value for _, value in values):
            reason = (
                f"The selector is unstable: it asks for the generated {attribute} {wanted}, "
                f"and the page has {alike[0][1]} instead."
            )
            advice = "Use a test id, or a role and name."
            element = alike[0][0] if len(alike) == 1 else None
            yield Judgement("selector", "unstable_selector", reason, advice, element)


def _bad_response(failure: Failure) -> Iterator[Judgement]:
    # One from before the last action only explains an element that never came.
    since = failure.last_action.start if failure.last_action and failure.resolved else 0
    if failure.read and failure.pending:
        return
    for request in failure.failed:
        if request.is_outage and request.start >= since:
            reason = f"{request} failed with {request.failure or request.status}."
            advice = "Look at why that request failed: the test only saw the result."
            yield Judgement("network", "failed_request", reason, advice)
    for request in failure.failed:
        if failure.page and failure.page.url.startswith(request.url):
            reason = f"The page itself was answered with {request.status}."
            yield Judgement("unknown", "bad_page", reason, "Treat it as a defect.")


def _page_error(failure: Failure) -> Iterator[Judgement]:
    if failure.page_errors and not failure.pending:
        reason = "The page's own script threw an error before the step failed."
        yield Judgement("unknown", "page_error", reason, "Treat it as a defect in the page.")


def _too_early(failure: Failure) -> Iterator[Judgement]:
    since = [call.method for call in failure.since_last_action]
    is_settled = {"expect", "waitForSelector", "waitForFunction"} & set(since)
    advice = "Use a web-first assertion, such as `await expect(locator).toHaveText(...)`."
    if failure.read and (failure.pending or _is_busy(failure) or not is_settled):
        if "waitForTimeout" in since:
            reason = "The test slept for a fixed time, and then read the page only once."
            yield Judgement("timing", "fixed_wait", reason, advice)
        reason = "The test read the page only once, without waiting for it to change."
        yield Judgement("timing", "one_shot_read", reason, advice)
    if failure.pending:
        reason = "A race: the step gave up while the page still waited for a response."
        advice = "Wait for that response, or find out why it is slow."
        yield Judgement("timing", "pending_request", reason, advice)
    if failure.call and _is_busy(failure):
        reason = "A race: the step gave up while the page still showed that it was loading."
        yield Judgement("timing", "still_loading", reason, "Find out what the page waits for.")


def _is_busy(failure: Failure) -> bool:
    if failure.resolved:  # Then what other parts of the page say does not count.
        seen = [line for line in failure.log if "resolved to" in line][-1:]
        return any(map(_BUSY.search, [*seen, *re.findall("Received.*", failure.message)]))
    return any(
        each.attributes.get("aria-busy") == "true"
        or _BUSY.match(each.text)
        or _BUSY.search(f"{each.attributes.get('class')} {each.attributes.get('role')}")
        for each in (failure.page.elements if failure.page else [])
        if "hidden" not in each.attributes and "none" not in each.attributes.get("style", "")
    )


def _not_actionable(failure: Failure) -> Iterator[Judgement]:
    for line in [failure.message.partition("\n")[0], *reversed(failure.log)]:
        for sign, obstacle in _OBSTACLES.items():
            if sign in line:
                reason = f"The element was found, but {obstacle}."
                advice = "Wait for what clears the way. If nothing ever does, it is a defect."
                yield Judgement("timing", "not_actionable", reason, advice)
    if re.search("context was destroyed|interrupted by another navigation", failure.message):
        reason = "The page navigated away during the step."
        yield Judgement("timing", "navigation", reason, "Wait for the new page first.")


def _missing(failure: Failure) -> Iterator[Judgement]:
    if failure.resolved is not False or failure.read:
        return
    names = [name.value for name in selectors.names_in(failure.selector)]
    if selectors.is_positional(failure.selector) or any(map(selectors.looks_generated, names)):
        reason = "The selector rests on a position or a generated name, and matches nothing."
        advice = "If the element is on the page, use a test id or a role. If not, it is a defect."
        yield Judgement("selector", "unstable_selector", reason, advice)
    reason = "The element is not on the page, nothing like it is, and the page had stopped loading."
    if not failure.page:
        reason = "The element was not found, and the trace has no snapshot to show why."
    advice = "Treat it as a defect, unless the element was removed or renamed on purpose."
    yield Judgement("unknown", "missing_element", reason, advice)


def _otherwise(failure: Failure) -> Iterator[Judgement]:
    if re.search(r'waiting for event "(response|request|download|popup|page)"', failure.message):
        reason = "The awaited event did not come. It may have passed before the wait began."
        advice = "Start waiting before the action that causes it."
        yield Judgement("timing", "missed_event", reason, advice)
    if "expect(" in failure.message or (failure.call and failure.call.method == "expect"):
        reason = "The assertion failed on a wrong value, and nothing was still loading."
        yield Judgement("unknown", "wrong_value", reason, "Treat it as a defect.")
    if _TIMED_OUT.search(failure.message):
        reason = "The time ran out, and the trace does not show what was being waited for."
        yield Judgement("timing", "timeout", reason, "Look at the slowest steps.")
    yield Judgement("unknown", "error", "The test threw an error.", "Treat it as a defect.")


_RULES: list[Callable[[Failure], Iterator[Judgement]]] = [
    *(_screenshot, _unreachable, _ambiguous, _renamed, _bad_response, _page_error),
    *(_too_early, _not_actionable, _missing, _otherwise),
]


def locator_for(element: Element, test_id: str) -> str | None:
    """A likely locator. Only a browser can prove it."""
    if value := element.attributes.get(test_id):
        return f"getByTestId({json.dumps(value, ensure_ascii=False)})"
    role = element.attributes.get("role") or {"button": "button", "a": "link"}.get(element.tag)
    name = json.dumps(element.attributes.get("aria-label") or element.text, ensure_ascii=False)
    return f'getByRole("{role}", {{ name: {name} }})' if role and name != '""' else None
