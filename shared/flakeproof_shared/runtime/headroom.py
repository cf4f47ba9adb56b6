"""Keeps our own senders clear of a stream's limit.

nats-server 2.9 leaves a message's subject and framing out when it asks whether the message fits.
If it then does not, the server makes room by deleting the oldest message, which was accepted.
"""

from collections import Counter
from weakref import WeakKeyDictionary

from nats.js import JetStreamContext
from nats.js.errors import ServiceUnavailableError

from flakeproof_shared.errors import BadInput

# Shares of a stream: what is left free, and what one process may send between two looks.
_FREE, _UNSEEN = 1 / 16, 1 / 256
_FRAMING_BYTES = 512
_allowances: WeakKeyDictionary[JetStreamContext, Counter[str]] = WeakKeyDictionary()


async def claim(js: JetStreamContext, stream: str, size: int) -> None:
    """Raises as the server does when the stream is full."""
    allowance, size = _allowances.setdefault(js, Counter()), size + _FRAMING_BYTES
    if allowance[stream] < size:
        info = await js.stream_info(stream)
        if (limit := info.config.max_bytes or 0) <= 0:
            return
        if size > (usable := int(limit * (1 - _FREE))):
            raise BadInput("the body is larger than the setting `stream_megabytes` allows")
        if size > (free := usable - info.state.bytes):
            raise ServiceUnavailableError(code=503, description=f"{stream} is full")
        allowance[stream] = min(free, int(limit * _UNSEEN))
    allowance[stream] -= size
