"""A webhook, signed as the Standard Webhooks specification says."""

import hmac
import json
import time
from base64 import b64decode, b64encode

from flakeproof_dispatcher.clients.http import InDoubt, Later, Refused, Remote

_ENCODED = "whsec_"


def deliver(remote: Remote, secret: str, message_id: str, payload: object) -> None:
    body, timestamp = json.dumps(payload).encode(), str(int(time.time()))
    signed = f"{message_id}.{timestamp}.".encode() + body
    signature = b64encode(hmac.digest(_key(secret), signed, "sha256")).decode()
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{signature}",
    }
    try:
        remote.call("POST", "", body, headers=headers)
    except InDoubt as error:
        # By the specification an error is a request to send it again, under the same id.
        raise (Later(str(error)) if error.status else error) from None


def _key(secret: str) -> bytes:
    if not secret.startswith(_ENCODED):
        return secret.encode()
    try:
        return b64decode(secret.removeprefix(_ENCODED), validate=True)
    except ValueError:
        raise Refused(f"a webhook secret that begins with {_ENCODED} must be base64") from None
