"""Runs a service's sweep between its messages."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

from flakeproof_shared.errors import Away, Stopped
from flakeproof_shared.runtime.logs import log

SWEEP_SECONDS: float = 5


class Turn(asyncio.Lock):
    """Held while any of a service's handlers, or its sweep, runs."""

    def __init__(self) -> None:
        super().__init__()
        self.ended = asyncio.Event()

    def release(self) -> None:
        super().release()
        self.ended.set()


async def keep_sweeping(
    sweep: Callable[[], None], due: Callable[[], float] | None, turn: Turn
) -> None:
    while True:
        wanted = None  # After a failure, what is due would be due again at once.
        try:
            async with turn:
                await asyncio.to_thread(sweep)
            wanted = due
        except Away as error:
            log.warning("a sweep is put off: %s", error)
        except Stopped:
            return
        except Exception:
            log.exception("a sweep failed")
        latest = time.monotonic() + SWEEP_SECONDS
        while (left := min(latest, wanted() if wanted else math.inf) - time.monotonic()) > 0:
            turn.ended.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await (turn.ended.wait() if wanted else asyncio.Future())
