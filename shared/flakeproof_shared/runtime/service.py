"""What a service gives the runtime, and what it may rely on in return."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import IO

from starlette.types import ASGIApp


@dataclass(frozen=True)
class Delivery:
    subject: str
    headers: Mapping[str, str]
    body: IO[bytes]
    received: datetime
    """When the stream stored the message: the same on every redelivery."""
    waiting: int
    """How many messages were behind it."""


@dataclass(frozen=True)
class Service:
    handle: Callable[[Delivery], None] | None = None
    """Called in a worker thread for one message at a time, for as long as it needs.

    The message is acknowledged when this returns. `BadInput` dead-letters it, `Stopped` hands it
    back, and any other error retries it after a delay, then dead-letters it. It may come again
    in any case, so handling it twice must change nothing.
    """
    sweep: Callable[[], None] | None = None
    """Called in a worker thread every few seconds, never while `handle` runs."""
    follow: Callable[[Delivery], None] | None = None
    """Like `handle`, and never at the same time, for the public subjects in `queues.FOLLOWED`."""
    replies: Mapping[str, Callable[[bytes], bytes]] = field(default_factory=dict)
    """Answers to requests, by subject. Called in another worker thread."""
    web: ASGIApp | None = None
    """Served beside the health and metrics routes."""
