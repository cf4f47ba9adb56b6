"""Follows tests line by line, to see who makes a change and who fails to take it back."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FrameType
from typing import Any
from unittest import TestCase

from .layout import Layout
from .spelling import spell, spell_path
from .state import Holder

_SET_UP = re.compile(r"(async)?(set_?up|tear_?down)_?(class|module|method|function)?", re.I)
_RESET = re.compile(r"_?(reset|clear|restore)(?:_?(\w+))?", re.I)
_EVERYTHING = ("", "all", "state", "defaults")
_MOST_LINES = 50_000


class Authors:
    def __init__(self, layout: Layout, changes: list[Any]) -> None:
        self._layout, self._changes = layout, changes
        self._present: set[str] = set()
        self._lines = 0
        self._entered: dict[FrameType, dict[str, list[tuple[Holder, Any]]]] = {}
        """For each running reset, the changed objects as it found them."""
        self.facts: dict[str, dict[str, Any]] = {change.id: {} for change in changes}

    @contextmanager
    def following(self, item: Any, is_last: bool) -> Iterator[None]:
        self._test = inspect.unwrap(getattr(item, "function", None) or len)
        self._roles = {code_of(d.func): f"{d.scope} fixture" for d in fixtures_of(item)}
        self._roles[code_of(self._test)] = "test"
        self._is_unittest = issubclass(getattr(item, "cls", None) or object, TestCase)
        self._is_last = is_last
        self._outer: tuple[FrameType, int] | None = None
        """The line of the test, its fixture or its set-up that is running."""
        self._inner: tuple[FrameType, int] | None = None
        """The last line of the project that began."""
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(None)
            self._look()

    def _file(self, code: CodeType) -> str | None:
        return self._layout.relative(code.co_filename)

    def _on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        if not self._file(code):
            return None
        if not self._outer and (code in self._roles or _SET_UP.fullmatch(code.co_name)):
            self._look()
            self._outer = frame, frame.f_lineno
        elif self._lines > _MOST_LINES and not _RESET.fullmatch(code.co_name):
            return None
        if _RESET.fullmatch(code.co_name):
            present = [change for change in self._changes if change.holder and change.is_present()]
            self._entered[frame] = {c.id: [(Holder(v, ""), k) for v, k in _way(c)] for c in present}
        return self._on_line

    def _on_line(self, frame: FrameType, event: str, _: Any) -> Any:
        self._lines += 1
        self._look()
        is_outer = self._outer and self._outer[0] is frame
        if event != "return":
            self._inner = frame, frame.f_lineno
            self._outer = self._inner if is_outer else self._outer
            return self._on_line if is_outer or self._lines <= 2 * _MOST_LINES else None
        self._note_reset(frame)
        caller = frame.f_back
        while caller and not self._file(caller.f_code):
            caller = caller.f_back
        self._inner = (caller, caller.f_lineno) if caller else None
        self._outer = None if is_outer else self._outer
        return None

    def _look(self) -> None:
        for change in self._changes:
            if not change.is_present():
                self._present.discard(change.id)
            elif change.id not in self._present and not self._is_last:
                self._present.add(change.id)
                with suppress(Exception):
                    self.facts[change.id].update(self._whereabouts(change))

    def _whereabouts(self, change: Any) -> dict[str, Any]:
        sites, test = [], code_of(self._test)
        if self._outer:
            frame, line = self._outer
            sites.append(self._site(change, frame.f_code, frame.f_globals, line))
            if change.kind == "file":
                sites[0]["local"] = spell_path(change.path, {**frame.f_globals, **frame.f_locals})
        if test and not (self._outer and self._outer[0].f_code is test):
            sites.append(self._site(change, test, self._test.__globals__, None))
        inner = self._inner
        origin = [self._file(inner[0].f_code), inner[1]] if inner else None
        return {"sites": [site for site in sites if site["file"]], "origin": origin}

    def _site(self, change: Any, code: CodeType, names: Any, line: int | None) -> dict[str, Any]:
        holder = spell(change.holder, names) if change.holder else {"module": None, "steps": []}
        return {
            "file": self._file(code),
            "function": code.co_name,
            "first_line": code.co_firstlineno,
            "line": line,
            "role": self._roles.get(code, "set-up"),
            "is_unittest": self._is_unittest,
            "holder": spell_path(change.path, names) if change.kind == "file" else holder,
        }

    def _note_reset(self, frame: FrameType) -> None:
        """A function of the product whose name promises to undo a change that outlives it."""
        code = frame.f_code
        promise, file = _RESET.fullmatch(code.co_name), str(self._file(code))
        found = self._entered.pop(frame, {})
        caller = self._file(frame.f_back.f_code) if frame.f_back else None
        # The product may keep some state on purpose when it resets itself. A test relies on all.
        is_by_test = caller and self._layout.is_test_code(caller)
        if not promise or not is_by_test or self._layout.is_test_code(file):
            return
        verb, what = promise[1].lower(), (promise[2] or "").lower()
        is_method = code.co_argcount and code.co_varnames[0] in ("self", "cls")
        module = sys.modules.get(frame.f_globals.get("__name__", ""))
        subject = frame.f_locals.get(code.co_varnames[0]) if is_method else module
        for change in (change for change in self._changes if change.id in found):
            way = found[change.id]
            if any(key in (None, made.key) for holder, key in way for made in holder.changes()):
                continue  # It did do something about it, or replaced what holds it.
            if verb == "clear" and change.holder.container and not change.holder.read_contents():
                continue  # Nothing is left to clear.
            owners = [holder.value for holder, _ in way]
            # A plain `clear` speaks of contents, not of settings.
            in_full = what in _EVERYTHING and (verb != "clear" or change.kind != "attr")
            is_meant = in_full or (what and what.rstrip("s") in change.id.lower())
            is_owner = any(owner is subject or owner is type(subject) for owner in owners)
            if is_owner and is_meant and change.id in self._present:
                self.facts[change.id]["survives"] = [code.co_name, file, code.co_firstlineno]


def _way(change: Any) -> Iterator[tuple[Any, Any]]:
    """Each object from the changed one up to its module, and the key that leads to the change."""
    holder, key = change.holder, change.key
    while holder:
        yield holder.value, key
        holder, key = holder.parent, holder.steps[-1][1] if holder.steps else None


def code_of(function: Any) -> CodeType | None:
    return getattr(inspect.unwrap(function), "__code__", None)


def fixtures_of(item: Any) -> list[Any]:
    known = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    return [definition for definitions in known.values() for definition in definitions]
