"""Reads and writes the state of objects that keep it where no attribute shows."""

from __future__ import annotations

import io
import sys
from contextlib import suppress
from contextvars import ContextVar
from random import Random
from typing import Any

_FILES = (io.TextIOWrapper, io.BufferedReader, io.BufferedRandom)
_MOST_BYTES = 8 << 20


def read(value: Any) -> Any:
    """Something to compare, and to give to `write`. None for any other kind of object."""
    kind = type(value)
    with suppress(Exception):
        if kind is Random:
            return value.getstate()
        if kind is ContextVar:
            return [value.get()]
        if kind is bytearray:
            return bytes(value)
        if kind in (io.StringIO, io.BytesIO):
            return value.tell(), value.getvalue()
        if kind in _FILES and value.mode.startswith("r") and value.fileno() > 2:
            return value.tell(), None
        if kind is _loaded("numpy", "ndarray") and not value.dtype.hasobject:
            return (value.shape, value.tobytes()) if value.nbytes < _MOST_BYTES else None
        if kind is _loaded("sqlite3", "Connection"):
            is_in_memory = not value.execute("pragma database_list").fetchone()[2]
            return list(value.iterdump()) if is_in_memory else None
    return None


def write(value: Any, state: Any) -> None:
    kind = type(value)
    if kind is Random:
        value.setstate(state)
    elif kind is ContextVar:
        value.set(state[0])
    elif kind is bytearray:
        value[:] = state
    elif kind is _loaded("numpy", "ndarray"):
        value.shape = state[0]
        value[...] = sys.modules["numpy"].frombuffer(state[1], value.dtype).reshape(state[0])
    elif kind is _loaded("sqlite3", "Connection"):
        earlier = kind(":memory:")
        earlier.executescript("\n".join(state))
        value.rollback()
        earlier.backup(value)
    else:
        if state[1] is not None:
            value.__init__(state[1])
        value.seek(state[0])


def _loaded(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)
