"""Calls a function with sample arguments, and reports what it did and which lines ran."""

from __future__ import annotations

import ast
import importlib
import json
import os
import signal
import sys
import traceback
from pathlib import Path
from types import FrameType
from typing import Any

from . import imports
from .watching import tracing

_MOST_STEPS = 20_000
_LONGEST = 300
_CPU_SECONDS = 10


class _Endless(BaseException):
    pass


def main(requests: int, events: int) -> None:
    imports.prefer(Path.cwd())
    with os.fdopen(events, "w", buffering=1) as out:
        out.write("\n")
        for line in os.fdopen(requests):
            request = json.loads(line)
            if child := os.fork():
                os.waitpid(child, 0)
                out.write("\n")
                continue
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
                sys.path.append(str(Path(request["root"]).resolve()))
                function = getattr(importlib.import_module(request["module"]), request["name"])
                for number, call in enumerate(request["calls"]):
                    out.write(json.dumps({"call": number, **_observe(function, call)}) + "\n")
            finally:
                os._exit(0)


def _observe(function: Any, arguments: str) -> dict[str, Any]:
    file, lines = function.__code__.co_filename, []

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        if frame.f_code.co_filename != file:
            return None
        if event == "line":
            lines.append(frame.f_lineno)
            if len(lines) > _MOST_STEPS:
                raise _Endless
        return trace

    try:
        with tracing(trace):
            value = eval(f"function({arguments})", {"function": function})
    except _Endless:
        return {}
    except Exception as error:
        frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
        raised_at = line if frame.f_code.co_filename == file else 0
        return {"lines": sorted(set(lines)), "error": type(error).__name__, "raised_at": raised_at}
    try:
        text = repr(value)
        is_literal = len(text) <= _LONGEST and ast.literal_eval(text) == value
    except (ValueError, SyntaxError):
        is_literal = False
    return {"lines": sorted(set(lines)), "value": text} if is_literal else {}
