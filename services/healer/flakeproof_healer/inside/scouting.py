"""Cuts an order short as soon as it has done its work, which spares a bisection."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from os import _exit, fork, waitpid
from time import monotonic
from typing import Any

_SHARE = 0.2
"""Of the time, for peeks. The first, second, fourth, eighth... test get one in any case."""


def steps(
    order: list[Any], outcome_of: Callable[[Any], str], wanted: str, seconds: float, patience: int
) -> Iterator[tuple[Any, Any]]:
    """Each item to run, with the node that it leaves set up. The last item always runs.

    Now and then a fork peeks at the last item's outcome. If that is the wanted one, or the
    seconds are over, the items between are left out.
    """
    last, began, spent, has_peeked = order[-1], monotonic(), 0.0, False
    for count, item in enumerate(order[:-1], 1):
        following, started = order[count], monotonic()
        is_late = started > began + seconds
        is_due = count & (count - 1) == 0 or spent < _SHARE * (started - began)
        yield item, _common_parent(following, last) if is_due or is_late else following
        if is_late or following is last:
            break
        # The test after a peek may have had to set up its wide fixtures again.
        started = started if has_peeked else monotonic()
        # A fork would lose the other threads.
        has_peeked = is_due and threading.active_count() == 1
        if has_peeked and _peek(lambda: outcome_of(last) == wanted, patience):
            break
        spent += monotonic() - started
    yield last, None


def _common_parent(one: Any, other: Any) -> Any:
    return next(node for node in reversed(one.parent.listchain()) if node in other.listchain())


def _peek(is_wanted: Callable[[], bool], patience: int) -> bool:
    """A hang or a crash counts too: the real run that follows will show what it was."""
    if child := fork():
        return waitpid(child, 0)[1] != 0
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(patience)
        _exit(is_wanted())
    finally:
        _exit(1)
