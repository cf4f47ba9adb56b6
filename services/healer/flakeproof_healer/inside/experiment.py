"""Undoes some of what earlier tests changed before the last one runs."""

from __future__ import annotations

import itertools
import os
import sys
import tempfile
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from . import surroundings
from .authors import Authors, code_of, fixtures_of
from .layout import Layout
from .state import FIXTURE, PARAMETER, State, attributes, belongs, is_a, is_import
from .surroundings import MISSING, Family

_MOST_CHANGES = 5000


class _Outside:
    """A change to the surroundings, which looks like a change to an object."""

    holder = None

    def __init__(self, family: Family, key: str, project: Path) -> None:
        self._family, self.kind, self.key = family, family.kind, key
        self.id = ascii([self.kind, None, [], key])
        self.old = family.old.get(key, MISSING)
        self.path = os.path.normpath(project / key)

    def is_present(self) -> bool:
        return self._family.differs(self.key)

    def undo(self) -> None:
        self._family.undo(self.key)


class Experiment:
    def __init__(self, project: Path, layout: Layout, plan: dict[str, Any], first: Any) -> None:
        """The plan's `undo` and `trace` list changes by kind, module, steps and key."""
        self._first = first
        self._project, self._layout, self._plan = project, layout, plan
        for name in plan["preload"]:
            with suppress(Exception):
                import_module(name)
        # A change must have the same name in every trial.
        tempfile._get_candidate_names().rng.seed(0)  # type: ignore[attr-defined]
        self._modules = set(sys.modules)
        self._state: State | None = None
        self._families: list[Family] = []
        self._authors: Authors | None = None
        if not plan["after_set_up"]:
            self.remember(None)

    @property
    def has_begun(self) -> bool:
        return self._state is not None

    def remember(self, item: Any) -> None:
        values = {FIXTURE + d.argname: d.cached_result[0] for d in _wide(item) if d.cached_result}
        parameters = getattr(getattr(self._first, "callspec", None), "params", {})
        values.update({PARAMETER + name: value for name, value in parameters.items()})
        self._state = State(self._project, values, self._plan["libraries"])
        files = [key for kind, _, _, key in self._plan["undo"] if kind == "file"]
        self._families = [
            surroundings.Environment(),
            surroundings.Directory(),
            surroundings.Files(self._project, files),
            surroundings.Loggers(),
            surroundings.Settings(),
            surroundings.Modules(),
        ]
        families = {family.kind: family for family in self._families}
        traced = [
            _Outside(families[kind], key, self._project)
            if kind in families
            else self._state.expect(kind, module, steps, key)
            for kind, module, steps, key in self._plan["trace"]
        ]
        self._authors = Authors(self._layout, list(filter(None, traced))) if traced else None

    def following(self, item: Any, is_last: bool) -> AbstractContextManager[None]:
        return self._authors.following(item, is_last) if self._authors else nullcontext()

    def facts(self) -> dict[str, Any]:
        return self._authors.facts if self._authors else {}

    def conclude(self, last: Any) -> dict[str, Any]:
        changes: list[Any] = self._state.changes() if self._state else []
        for family in self._families:
            changes += [_Outside(family, key, self._project) for key in family.changed()]
        described = [self._describe(change) for change in changes[:_MOST_CHANGES]]
        new = [(n, m) for n, m in list(sys.modules.items()) if n not in self._modules]
        undo = set(map(ascii, self._plan["undo"]))
        for change in changes:
            if change.id in undo:
                with suppress(Exception):
                    change.undo()
        # The earlier test's fixture may do harm merely by not being torn down yet.
        wide = dict.fromkeys([*_wide(last), *_wide(self._first)])
        fixtures = [(d.argname, code_of(d.func)) for d in wide]
        return {
            "changes": described,
            "imported": [name for name, module in new if belongs(module, self._project)],
            "fixtures": [
                [name, file, code.co_name, code.co_firstlineno]
                for name, code in fixtures
                if code and (file := self._layout.relative(code.co_filename))
            ],
        }

    def _describe(self, change: Any) -> dict[str, Any]:
        holder = change.holder
        facts = {
            "id": change.id,
            "kind": change.kind,
            "key": change.key,
            "existed": change.old is not MISSING,
        }
        if not holder:
            is_folder = change.kind == "file" and Path(change.path).is_dir()
            return {
                **facts,
                "container": "folder" if is_folder else None,
                "is_import": change.kind == "module",
            }
        home = attributes(sys.modules.get(holder.module)).get("__file__")
        return {
            **facts,
            "holder": {"module": holder.module, "steps": holder.steps},
            "home": self._layout.relative(home) if isinstance(home, str) else None,
            "container": holder.container,
            "on_class": is_a(holder.value, type),
            "is_descriptor": is_a(holder.value, type)
            and hasattr(type(change.old), "__get__")
            and not is_a(change.old, type(_wide)),
            "was": type(holder.value if change.kind == "opaque" else change.old).__name__,
            "counted_from": _first(change.old),
            "mock_depth": _mock_depth(holder),
            "ours": holder.ours,
            "is_import": is_import(change),
        }


def _first(counter: Any) -> int | None:
    digits = repr(counter)[len("count(") : -1] if type(counter) is itertools.count else ""
    return int(digits) if digits.isdigit() else None


def _mock_depth(holder: Any) -> int | None:
    """How many steps lead from the change's holder up to the outermost mock that it is part of."""
    depth, found = 0, None
    while holder:
        found = depth if "_mock_children" in holder.attributes else found
        holder, depth = holder.parent, depth + 1
    return found


def _wide(item: Any) -> list[Any]:
    return [definition for definition in fixtures_of(item) if definition.scope != "function"]
