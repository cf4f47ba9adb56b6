"""Waiting for a call that nothing can interrupt."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")


def wait_for(blocking: Callable[[], T], check: Callable[[], None]) -> T:
    """The call's result. `check` is asked ten times a second, and abandons the call by raising."""
    future: Future[T] = Future()

    def call() -> None:
        try:
            future.set_result(blocking())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    while not wait([future], timeout=0.1).done:
        check()
    return future.result()
