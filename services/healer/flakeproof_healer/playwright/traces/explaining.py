"""What `flakeproof trace` says."""

import re
from collections.abc import Iterator
from typing import IO

from flakeproof_healer.playwright.traces.causes import Judgement, judge, locator_for
from flakeproof_healer.playwright.traces.dom import Element
from flakeproof_healer.playwright.traces.failure import Failure, failure_in
from flakeproof_healer.playwright.traces.hiding import typed_secrets, without_tokens, without_values
from flakeproof_healer.playwright.traces.reading import Trace
from flakeproof_shared.messages.base import Record
from flakeproof_shared.redaction import Redactor
from flakeproof_shared.vocabulary import Cause

_MOST_ELEMENTS = 60
_MOST_REQUESTS = 10
_MOST_LINES = 30
_LONGEST_LINE = 300


class Explained(Record):
    failed: bool
    cause: Cause
    kind: str
    """The rule that decided."""
    evidence: list[str]
    advice: str = ""
    test: str = ""
    action: str = ""
    location: str = ""
    error: str = ""
    selector: str = ""
    selector_resolved: bool | None = None
    suggested_locator: str = ""
    pending_requests: list[str] = []
    failed_requests: list[str] = []
    page_errors: list[str] = []
    url: str = ""
    dom: list[str] = []
    """The notable elements at that moment, around the one in question."""


def explain(file: IO[bytes], redactor: Redactor) -> Explained:
    """All that it quotes is redacted. Raises BadInput."""
    trace = Trace(file)
    if failure := failure_in(trace):
        fields = _fields(failure, judge(failure))
    else:
        fields = Explained(
            failed=False, cause="unknown", kind="passed", evidence=["The trace shows no failure."]
        )
    values = fields.model_dump() | {"test": trace.title}
    secrets = typed_secrets(trace)

    def clean(texts: list[str]) -> list[str]:
        """Shortened last: half a secret would escape redaction."""
        for secret in secrets:
            texts = [text.replace(secret, "***") for text in texts]
        return [
            "\n".join(map(_shortened, text.splitlines()[:_MOST_LINES]))
            for text in redactor.redact([without_tokens(text) for text in texts])
        ]

    for name, value in values.items():
        if isinstance(value, str | list):
            values[name] = clean(value) if isinstance(value, list) else clean([value])[0]
    return Explained(**values)


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"


def _fields(failure: Failure, judgement: Judgement) -> Explained:
    test_id, meant = failure.trace.test_id_attribute, judgement.element
    place = failure.stack[0] if failure.stack else None
    file = re.split(r"[/\\]", place.text("file"))[-1] if place else ""
    pending = [
        f"{request}, unanswered for {max(0, failure.time - request.start):.0f} ms"
        for request in failure.pending[:_MOST_REQUESTS]
    ]
    failed = [f"{r}: {r.failure or r.status}" for r in failure.failed[:_MOST_REQUESTS]]
    error = without_values(failure.message.partition("Call log:")[0].strip(), failure)
    evidence = [
        judgement.reason,
        *_facts(failure, error),
        *([f"The likely element is {meant.markup(test_id)}"] if meant else []),
        *(f"Pending: {request}" for request in pending),
        *([] if pending else ["No request was pending."]),
        *(f"Failed: {request}" for request in failed),
        *(f"The page threw: {text}" for text in failure.page_errors[:3]),
    ]
    return Explained(
        failed=True,
        cause=judgement.cause,
        kind=judgement.kind,
        evidence=evidence,
        advice=judgement.advice,
        action=_action(failure),
        location=f"{file}:{place.count('line')}" if place else "",
        error=error,
        selector=failure.locator,
        selector_resolved=failure.resolved,
        suggested_locator=(meant and locator_for(meant, test_id)) or "",
        pending_requests=pending,
        failed_requests=failed,
        page_errors=failure.page_errors[:10],
        url=failure.page.url if failure.page else "",
        dom=_outline(failure, meant),
    )


def _action(failure: Failure) -> str:
    """Never a call's title, which may hold what was typed."""
    call = failure.call
    if not call or call.method.startswith("expect"):
        named = re.search(r"\bto[A-Z]\w+", failure.step.title if failure.step else "")
        expression = call.params.text("expression") if call else ""
        return f"expect {named[0] if named else expression}" if named or call else ""
    if call.method.lower().strip("_") in ("waitforeventinfo", "waitinfo"):
        return f"wait for {call.params['info'].text('event') or call.params.text('event')}".strip()
    return f"{call.method} {re.split('[?#]', call.params.text('url'))[0]}".strip()


def _facts(failure: Failure, error: str) -> Iterator[str]:
    if action := _action(failure):
        target = f" on {failure.locator}" if failure.locator else ""
        took = failure.time - failure.start
        yield f"The failing action is {action}{target}, after {took:.0f} ms."
    yield f"The error is: {error.partition(chr(10))[0]}"
    yield from re.findall(r"(?m)^(?:Expected|Received)[\w ]{0,12}: .*", error)[:2]
    if failure.resolved is False:
        yield f"The selector {failure.selector} never resolved to an element."
    elif failure.resolved:
        found = [line.partition("resolved to ")[2] for line in failure.log if "resolved to" in line]
        shown = without_values(found[-1], failure) if found else "an element"
        yield f"The selector resolved to {shown}"
    covered = [line for line in failure.log if "intercepts pointer events" in line]
    yield from (without_values(line, failure) for line in covered[-1:])


def _outline(failure: Failure, meant: Element | None) -> list[str]:
    test_id = failure.trace.test_id_attribute
    elements = failure.page.elements if failure.page else []
    marked = [each for each in elements if "__playwright_target__" in each.attributes]
    meant = meant or (marked[-1] if marked and failure.resolved else None)
    shown = [each for each in elements if each is meant or each.is_notable(test_id)]
    first = max(0, shown.index(meant) - _MOST_ELEMENTS // 2) if meant else 0
    lines = [each.markup(test_id) for each in shown[first : first + _MOST_ELEMENTS]]
    more = len(shown) - len(lines)
    return [*lines, *([f"and {more} more elements"] if more else [])]
