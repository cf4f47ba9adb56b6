"""Who may do what on NATS, for `up`, Compose and Kubernetes alike.

A permission covers only the subject that a client publishes on. The client still chooses where the
answer goes, and where a consumer delivers, and the server publishes there with its own rights. So
outsiders get accounts of their own: whatever they aim at stays in that account, and only what is
exported here crosses into the one with the streams.
"""

from collections.abc import Mapping
from typing import Any

from flakeproof.stack import SERVICES
from flakeproof_shared import subjects

ADMIN, CI, OPS = "admin", "ci", "ops"
USERS = (*SERVICES, ADMIN, CI, OPS)

_ACCOUNT = "FLAKEPROOF"
_PUBLIC_STREAM = "FLAKEPROOF_PUBLIC"
_PUBLIC = f"{subjects.PUBLIC}.>"
_REPLIES = "_INBOX.>"

_SOLE_PUBLISHER = {
    subjects.PUBLIC: "pii_gate",
    subjects.QUARANTINES: "dispatcher",
    **dict.fromkeys((subjects.REVIEWS, subjects.LISTINGS, subjects.DRAFTS), "api"),
}
_REQUESTS = {
    # No bucket: whoever may store an object may also empty the bucket, with a Nats-Rollup header.
    CI: [f"{each}.*" for each in (subjects.RESULTS, subjects.REPORT, subjects.LOG)],
    # No consumers: their owner may have them deliver to any subject of the stream's account.
    OPS: [f"$JS.API.STREAM.{verb}.{_PUBLIC_STREAM}" for verb in ("INFO", "MSG.GET")],
}
"""What each outsider may publish on."""
_HEARD = {CI: [], OPS: [_PUBLIC]}


def accounts(passwords: Mapping[str, str]) -> dict[str, Any]:
    """The `accounts` block of nats-server's configuration."""
    exports = [
        {kind: subject, "accounts": [name.upper()]}
        for name, requests in _REQUESTS.items()
        for kind, allowed in (("service", requests), ("stream", _HEARD[name]))
        for subject in allowed
    ]
    users = [_insider(name, passwords[name]) for name in (*SERVICES, ADMIN)]
    outside = {name.upper(): _outside_account(name, passwords[name]) for name in _REQUESTS}
    return {_ACCOUNT: {"jetstream": "enabled", "users": users, "exports": exports}, **outside}


def _insider(name: str, password: str) -> dict[str, Any]:
    barred = [f"{prefix}.>" for prefix, sole in _SOLE_PUBLISHER.items() if sole != name]
    return {"user": name, "password": password, "permissions": {"publish": {"deny": barred}}}


def _outside_account(name: str, password: str) -> dict[str, Any]:
    requests = _REQUESTS[name]
    # The server answers $JS.API itself, with a refusal, in an account that has no streams.
    renamed = {each: each.replace("$JS.", "imported.") for each in requests if "$JS." in each}
    imports: list[dict[str, Any]] = [
        {"service": {"account": _ACCOUNT, "subject": each}, "to": renamed.get(each, each)}
        for each in requests
    ]
    imports += [{"stream": {"account": _ACCOUNT, "subject": each}} for each in _HEARD[name]]
    permissions = {
        "publish": {"allow": [*requests, *renamed.values()]},
        "subscribe": {"allow": [_REPLIES, *_HEARD[name]]},
    }
    user = {"user": name, "password": password, "permissions": permissions}
    return {"users": [user], "imports": imports, "mappings": renamed}
