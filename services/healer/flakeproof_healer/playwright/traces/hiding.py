"""What a trace holds that may be secret, yet has no shape by which the gate could know it."""

import re

from flakeproof_healer.playwright.traces.dom import SHOWN
from flakeproof_healer.playwright.traces.failure import Failure
from flakeproof_healer.playwright.traces.reading import Trace
from flakeproof_shared.redaction import bare_links

_TYPING = ("fill", "type", "keyboardType", "keyboardInsertText")
_SECRET_FIELD = re.compile(r"passw|passc|pwd|secret|token|api.?key|\b(pin|otp|cvv|cvc)\b", re.I)
_ATTRIBUTE = re.compile(r' ([\w:.@-]{1,99})="[^"]{0,999}"')
_LONG_SEGMENT = re.compile(r"(?<=/)[\w-]{20,}")


def typed_secrets(trace: Trace) -> list[str]:
    """The longest first. The keyboard types into the field that was last used."""
    found, is_secret = [], False
    for call in trace.calls:
        if selector := call.params.text("selector"):
            seen = (line for line in call.log if "resolved" in line)
            is_secret = any(map(_SECRET_FIELD.search, [selector, *seen]))
        typed = call.params.text("value") or call.params.text("text")
        if is_secret and call.method in _TYPING and len(typed) > 3:
            found.append(typed)
    return sorted(set(found), key=len, reverse=True)


def without_tokens(text: str) -> str:
    """Those in an address's query, and in its path, as in a link that resets a password."""
    return _LONG_SEGMENT.sub(
        lambda part: "***" if sum(map(str.isdigit, part[0])) > 2 else part[0], bare_links(text)
    )


def without_values(text: str, failure: Failure) -> str:
    """Of fields and attributes. Nor a word that Playwright cut short, which may be half a key."""
    call, shown = failure.subject, {*SHOWN, failure.trace.test_id_attribute}
    if call and (call.method == "inputValue" or ".value" in call.params.text("expression")):
        text = re.split(r"(?m)^(?:- )?(?:Expected|Received)", text)[0].strip()
    text = _ATTRIBUTE.sub(lambda each: each[0] if each[1] in shown else "", text)
    text = re.sub(r"(<textarea[^>]{0,999}>)[^<]*", r"\1", text)
    return re.sub(r'[^\s<>"]{12,999}(?=…)', "", text)
