"""The PII gate, for any JSON that leaves for an agent."""

from collections.abc import Callable
from typing import Any

from flakeproof.mcp.workplace import Answer
from flakeproof_shared.redaction import Redactor, bare_links, why_held


def cleared(answer: Answer, redactor: Redactor) -> Answer:
    """Every text is redacted, however deep. A patch passes byte for byte, or is held."""
    rest = {name: value for name, value in answer.items() if name != "patch"}
    found: dict[str, str] = {}
    _mapped(rest, lambda text: found.setdefault(text, text))
    clean = dict(zip(found, map(bare_links, redactor.redact(list(found))), strict=True))
    result: Answer = _mapped(rest, clean.__getitem__)
    if patch := answer.get("patch"):
        reason = why_held(patch, redactor)
        result["patch"] = None if reason else patch
        if reason:
            result["held"] = f"patch: {reason}; `flakeproof heal` in a terminal prints it"
    return result


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
