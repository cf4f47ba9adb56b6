"""Characters that would steer a terminal, turn text around, or fail to encode."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def defused(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)
