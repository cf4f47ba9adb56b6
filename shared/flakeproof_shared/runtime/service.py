"""What a service gives the runtime, and what it may rely on in return."""

from collections.abc import Callable, Mapping, Sequence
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
    correlation_id: str = ""


@dataclass(frozen=True)
class Service:
    handle: Callable[[Delivery], None] | None = None
    """Called in a worker thread for one message at a time, for as long as it needs.

    The message is acknowledged when this returns. `BadInput` dead-letters it, `Stopped` hands it
    back, `Away` waits and calls again for as long as it takes, and any other error retries
    it after a delay, then dead-letters it. It may come again in any case, and out of order, so
    handling it twice must change nothing. Only repairs run beside other calls.
    """
    sweep: Callable[[], None] | None = None
    """Called in a worker thread every few seconds, never while `handle` runs."""
    due: Callable[[], float] | None = None
    """The `time.monotonic()` at which `sweep` is next wanted, if sooner. It must not block."""
    follow: Callable[[Delivery], None] | None = None
    """Like `handle`, and never at the same time, for the public subjects."""
    handle_all: Callable[[Sequence[Delivery]], int | None] | None = None
    """In place of `handle`, for messages that are waiting together, of any repositories.

    After any error, each comes again in a list of its own. It may stop early, and return how many
    of the first it has handled, at least one: the rest then come again in the same way.
    """
    follow_all: Callable[[Sequence[Delivery]], None] | None = None
    linger: float = 0
    """Seconds to let a batch grow, when over 20 messages a second are coming."""
    replies: Mapping[str, Callable[[bytes], bytes]] = field(default_factory=dict)
    """Answers to requests, by subject. Called in another worker thread."""
    web: ASGIApp | None = None
    """Served beside the health and metrics routes."""
