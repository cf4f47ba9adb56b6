"""Typed, keyed stand-ins for values, such as <EMAIL_ADDRESS:3f9a1c2b>."""

import hmac
from typing import get_args

from flakeproof_pii_gate.findings import Kind

_UNGROUPED = set(get_args(Kind)) - {"SECRET", "EMAIL_ADDRESS", "IP_ADDRESS", "USER_NAME"}


def placeholder_pattern(team_kinds: tuple[str, ...]) -> bytes:
    """Known kinds only, or `<PASSWORD:12345678>` would pass for a placeholder."""
    inside = rb"(?:%b):[0-9a-f]{8}" % "|".join([*get_args(Kind), *team_kinds]).encode()
    return rb"<%b>|&lt;%b&gt;" % (inside, inside)


def placeholder(key: bytes, kind: str, value: bytes) -> bytes:
    """Only a secret is taken byte for byte: case and grouping do not change who is meant."""
    if kind != "SECRET":
        value = value.lower()
    if kind in _UNGROUPED:
        value = value.translate(None, b" .-()/")
    digest = hmac.digest(key, kind.encode() + b":" + value, "sha256")
    return f"<{kind}:{digest[:4].hex()}>".encode()
