"""Remembers the objects that tests share, so that each later change can be named and undone."""

from __future__ import annotations

import os
import sys
from collections import OrderedDict, deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import count
from logging import Logger
from pathlib import Path
from threading import local
from types import CellType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from . import opaque
from .surroundings import MISSING

FIXTURE, PARAMETER = "fixture ", "parameter "
"""Before the name of a fixture or of a test's parameter, where a module's would stand."""
_CACHE = type(lru_cache(len))
_SCALARS = {str, bytes, int, float, complex, bool, type(None)}
_CONTAINERS: dict[type, str] = {dict: "dict", list: "list", set: "set", deque: "deque"}
_MACHINERY = ("_pytest", "pytest", "pluggy", "flakeproof_inside", "__main__", "_frozen_importlib")
_CAPTURED = (
    "stdin",
    "stdout",
    "stderr",
    "unraisablehook",
    "last_type",
    "last_value",
    "last_traceback",
    "last_exc",
)
"""pytest sets these around each test."""
_LOGGERS_OWN = ("level", "parent", "manager", "_cache")
"""A logger's own books. `surroundings` names the same state as a test would set it."""
_MOST_DEPTH = 8
_MOST_HOLDERS = 200_000


class Holder:
    """An object that a module reaches by `steps`, and what was in it."""

    def __init__(self, value: Any, module: str, parent: Holder | None = None, step: Any = None):
        self.value, self.module, self.parent = value, module, parent
        self.steps: list[Any] = [*parent.steps, step] if parent else []
        self.ours: bool = bool(parent and parent.ours)
        self.container = next((n for t, n in _CONTAINERS.items() if is_a(value, t)), None)
        # A counter cannot be wound back, but it can be replaced by a copy.
        self.attributes = {
            name: eval(repr(each), {"count": count}) if type(each) is count else each
            for name, each in attributes(value).items()
        }
        self.contents = self.read_contents()

    def read_contents(self) -> Any:
        if self.container == "dict":
            return dict(dict.items(self.value))
        if is_a(self.value, _CACHE):
            return self.value.cache_info().currsize
        return list(self.value) if self.container else opaque.read(self.value)

    def children(self) -> Iterator[tuple[Any, Any]]:
        for name, value in self.attributes.items():
            if self._is_watched(name):
                yield ["attr", name], value
        if self.container == "dict":
            yield from ((["item", k], v) for k, v in self.contents.items() if _is_literal(k))
        elif self.container in ("list", "deque") or is_a(self.value, tuple):
            yield from ((["item", i], v) for i, v in enumerate(self.value))

    def _is_watched(self, name: Any) -> bool:
        if self.value is sys and name in _CAPTURED:
            return False
        return _is_plain(name) and not (name in _LOGGERS_OWN and is_a(self.value, Logger))

    def changes(self) -> Iterator[Change]:
        for name in _differing(self.attributes, attributes(self.value)):
            if self._is_watched(name):
                yield Change("attr", self, name, self.attributes.get(name, MISSING))
        if self.container == "dict":
            keys = _differing(self.contents, self.read_contents())
            if len(keys) <= 20 and all(map(_is_literal, keys)):
                yield from (Change("item", self, k, self.contents.get(k, MISSING)) for k in keys)
                return
        kind = "cache" if is_a(self.value, _CACHE) else "contents" if self.container else "opaque"
        if self.contents is not None and (change := Change(kind, self)).is_present():
            yield change


class Change:
    def __init__(self, kind: str, holder: Holder, key: Any = None, old: Any = None) -> None:
        self.kind, self.holder, self.key, self.old = kind, holder, key, old
        self.id = ascii([kind, holder.module, holder.steps, key])

    def is_present(self) -> bool:
        holder = self.holder
        if self.kind == "attr":
            return not _same(attributes(holder.value).get(self.key, MISSING), self.old)
        if self.kind == "item":
            return not _same(dict.get(holder.value, self.key, MISSING), self.old)
        old, new = holder.contents, holder.read_contents()
        if not holder.container:
            return bool(old != new)
        if holder.container == "dict":
            return bool(_differing(old, new))
        if holder.container == "set":
            return set(old) != set(new)
        return len(old) != len(new) or not all(map(_same, old, new))

    def undo(self) -> None:
        target = self.holder.value
        if self.kind == "cache":
            target.cache_clear()
        elif self.kind == "opaque":
            opaque.write(target, self.holder.contents)
        elif self.kind == "contents":
            target.clear()
            refill = target.update if self.holder.container in ("dict", "set") else target.extend
            refill(self.holder.contents)
        elif self.kind == "attr":
            base: Any = next(kind for kind in (type, local, object) if is_a(target, kind))
            if self.old is MISSING:
                base.__delattr__(target, self.key)
            else:
                base.__setattr__(target, self.key, self.old)
        elif self.old is MISSING:
            _writable(target).__delitem__(target, self.key)
        else:
            _writable(target).__setitem__(target, self.key, self.old)


class State:
    """The project's modules and fixtures in depth; of libraries, what their modules name."""

    def __init__(self, project: Path, given: dict[str, Any], libraries: bool) -> None:
        """`given` are the values of fixtures and parameters."""
        self._libraries = libraries
        self._holders: list[Holder] = []
        self._seen = {id(os.environ), id(sys.modules), id(sys.path_importer_cache)}
        modules = {n: m for n, m in list(sys.modules.items()) if is_a(m, ModuleType)}
        # Modules are listed as their imports finish, so an object is named where it is defined.
        for name, module in modules.items():
            # A module that is made at run time has no file of its own.
            home = module if "__file__" in attributes(module) else modules.get(name.split(".")[0])
            is_ours = belongs(home, project)
            is_wanted = is_ours or libraries or module is sys
            if is_wanted and id(module) not in self._seen and not name.startswith(_MACHINERY):
                self._keep(Holder(module, name)).ours = is_ours
        self._seen.update(map(id, modules.values()))
        for name, value in given.items():
            if id(value) not in self._seen and not type(value).__module__.startswith(_MACHINERY):
                self._keep(Holder(value, name)).ours = True
        ours = {holder.module for holder in self._holders if holder.ours}
        for holder in self._holders:  # It grows: the shortest way to an object is found first.
            if len(holder.steps) < _MOST_DEPTH and (holder.ours or _is_shallow(holder)):
                with suppress(Exception):
                    self._descend(holder, ours)

    def _descend(self, holder: Holder, ours: set[str]) -> None:
        for step, value in holder.children():
            if type(value) in _SCALARS or id(value) in self._seen:
                continue
            is_class = is_a(value, type)
            home = str(attributes(value if is_class else type(value)).get("__module__"))
            is_process_wide = holder.value is sys and step[1] in ("path", "argv", "meta_path")
            if is_class:
                # A class that a library makes for the project is not among that library's names.
                is_made = getattr(sys.modules.get(home), "__dict__", {}).get(value.__name__) is None
                is_own = home in ours or (holder.ours and is_made)
                wanted = holder.ours if is_own else not holder.ours and self._libraries
            else:
                is_registry = self._libraries and (
                    is_a(value, (dict, list, set)) or _is_local(value)
                )
                wanted = is_process_wide or ((holder.ours or is_registry) and value is not sys.path)
            if wanted and not home.startswith(_MACHINERY) and len(self._holders) < _MOST_HOLDERS:
                with suppress(Exception):
                    self._keep(Holder(value, holder.module, holder, step)).ours |= is_process_wide

    def _keep(self, holder: Holder) -> Holder:
        self._seen.add(id(holder.value))
        self._holders.append(holder)
        return holder

    def expect(self, kind: str, module: str, steps: list[Any], key: Any) -> Change | None:
        """A change that has not happened yet."""
        for holder in self._holders:
            if holder.module == module and holder.steps == steps:
                before = {"attr": holder.attributes, "item": holder.contents}.get(kind)
                old = None if before is None else before.get(key, MISSING)
                return Change(kind, holder, key, old)
        return None

    def changes(self) -> list[Change]:
        found: list[Change] = []
        for holder in self._holders:
            with suppress(Exception):
                found += holder.changes()
        return found


def is_a(value: Any, kind: type | tuple[type, ...]) -> bool:
    """Unlike isinstance, this wakes no lazy proxy."""
    return issubclass(type(value), kind)


def belongs(module: Any, project: Path) -> bool:
    file = attributes(module).get("__file__")
    return isinstance(file, str) and file.startswith(f"{project}{os.sep}")


def attributes(value: Any) -> dict[str, Any]:
    """An object's own attributes, read without running its code."""
    if is_a(value, type):
        return dict(type.__dict__["__dict__"].__get__(value))
    found: dict[str, Any] = {}
    if type(value) in _CONTAINERS:
        return found
    with suppress(Exception):
        base: Any = local if is_a(value, local) else object
        found.update(base.__getattribute__(value, "__dict__"))
    hidden = {FunctionType: ("__defaults__", "__closure__"), CellType: ("cell_contents",)}
    for name in hidden.get(type(value), ()):
        with suppress(ValueError):
            found[name] = getattr(value, name)
    for base in type(value).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if type(slot) is MemberDescriptorType:
                with suppress(AttributeError):
                    found[name] = slot.__get__(value)
    return found


def is_import(change: Change) -> bool:
    """A package gets an attribute for each of its modules that is imported."""
    is_new = change.kind == "attr" and change.old is MISSING and not change.holder.steps
    return is_new and f"{change.holder.module}.{change.key}" in sys.modules


def _is_local(value: Any) -> bool:
    """Libraries keep the current request, session or connection in such an object."""
    return is_a(value, local) or type(value).__name__ in ("Local", "LocalStack", "ContextVar")


def _is_shallow(holder: Holder) -> bool:
    return not holder.steps or _is_local(holder.value)


def _writable(mapping: Any) -> Any:
    """An OrderedDict has books of its own to keep. Any other subclass may refuse."""
    return OrderedDict if is_a(mapping, OrderedDict) else dict


def _is_plain(name: Any) -> bool:
    bookkeeping = ("__builtins__", "__spec__", "__loader__", "__warningregistry__", "__path__")
    is_pytests = name in ("pytestmark", "__pytest_wrapped__", "_pytestfixturefunction")
    return type(name) is str and name.isidentifier() and not (name in bookkeeping or is_pytests)


def _is_literal(key: Any) -> bool:
    """A key that is the same in every trial, which an address is not."""
    if type(key) is str:
        return len(key) <= 200 and key.isprintable() and " at 0x" not in key
    return type(key) is int and abs(key) < 1 << 32


def _same(a: Any, b: Any) -> bool:
    if type(a) is type(b) is count:
        return repr(a) == repr(b)
    return a is b or (type(a) is type(b) and type(a) in _SCALARS and bool(a == b))


def _differing(old: dict[Any, Any], new: dict[Any, Any]) -> list[Any]:
    return [k for k in {**old, **new} if not _same(old.get(k, MISSING), new.get(k, MISSING))]
