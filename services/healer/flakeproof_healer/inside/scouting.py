"""Cuts an order short as soon as it has done its work, which spares a bisection."""

from __future__ import annotations

import random
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from os import _exit, fork, waitpid
from time import monotonic
from typing import Any

import pytest

_SHARE = 0.2
"""Of the time, for peeks. The first, second, fourth, eighth... test get one in any case."""


def steps(
    order: list[Any], run: Callable[[Any, Any], str], wanted: str, seconds: float, patience: int
) -> Iterator[tuple[Any, Any]]:
    """Each item to run, with the node that it leaves set up. The last item always runs.

    Now and then a fork peeks at the last item's outcome, which `run` gives for such a pair. If
    that is the wanted one, or the seconds are over, the items between are left out.
    """
    last, began, spent, has_peeked = order[-1], monotonic(), 0.0, False
    for count, item in enumerate(order[:-1], 1):
        following, started = order[count], monotonic()
        is_late = started > began + seconds
        is_due = count & (count - 1) == 0 or spent < _SHARE * (started - began)
        kept = _common_parent(following, last) if is_late or (is_due and _can_fork()) else None
        yield item, kept or following
        if is_late or following is last:
            break
        # The test after a peek may have had to set up its wide fixtures again.
        started = started if has_peeked else monotonic()
        has_peeked = bool(kept) and _can_fork()
        if has_peeked and _peek(run, last, kept, wanted, patience):
            break
        spent += monotonic() - started
    yield last, None


def _can_fork() -> bool:
    """A fork would lose the other threads."""
    return threading.active_count() == 1


def _common_parent(one: Any, other: Any) -> Any:
    return next(node for node in reversed(one.parent.listchain()) if node in other.listchain())


class _OwnFixtures(ExitStack):
    """Tears down what a peek sets up. What it inherits is still in use."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> None:
        self.callback(fixturedef.finish, request)


def _peek(run: Callable[[Any, Any], str], item: Any, kept: Any, wanted: str, patience: int) -> bool:
    """A hang or a crash counts too: the real run that follows will show what it was."""
    generator = random.getstate()
    if child := fork():
        return waitpid(child, 0)[1] != 0
    is_wanted = True
    try:
        random.setstate(generator)  # A fork seeds it anew.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(patience)
        with _OwnFixtures() as fixtures:
            item.config.pluginmanager.register(fixtures)
            is_wanted = run(item, kept) == wanted
    finally:
        _exit(is_wanted)
