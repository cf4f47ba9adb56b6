"""How a test file would refer to an object or a path."""

from __future__ import annotations

import os
from pathlib import PurePath
from types import ModuleType
from typing import Any

from .state import Holder, attributes, is_a


def spell_path(path: str, names: dict[str, Any]) -> dict[str, Any]:
    """The variable that comes closest to the path, and the rest of the way."""
    scopes: dict[tuple[str, ...], dict[str, Any]] = {(): names}
    if "self" in names:
        scopes["self",] = {**attributes(type(names["self"])), **attributes(names["self"])}
    ways = []
    for owner, scope in scopes.items():
        for name, value in list(scope.items()):
            is_path = is_a(value, (str, PurePath)) or type(value).__name__ == "LocalPath"
            if is_path and name.isidentifier() and not name.startswith("__") and str(value):
                start = os.path.abspath(str(value))  # noqa: PTH100
                if f"{path}/".startswith(f"{start}/"):
                    ways.append((len(path) - len(start), (*owner, name), path[len(start) + 1 :]))
    if not ways:
        return {"module": None, "steps": []}
    _, variable, rest = min(ways)
    steps = [["attr", name] for name in variable]
    return {"module": None, "steps": [*steps, *([["item", rest]] if rest else [])]}


def spell(holder: Holder, names: dict[str, Any]) -> dict[str, Any]:
    """The shortest way to an object from a file's own names; failing that, from an import."""
    if holder.module == names.get("__name__"):
        return {"module": None, "steps": holder.steps}
    known: dict[int, list[Any]] = {}
    scopes: list[tuple[list[Any], dict[str, Any]]] = [([], names)]
    for steps, scope in scopes:
        for name, value in list(scope.items()):
            if id(value) in known or not name.isidentifier() or name.startswith("__"):
                continue
            inner = attributes(value) if is_a(value, ModuleType) else {}
            # Follow a package to its own modules, but not a module to what it imports.
            if inner and steps and inner.get("__name__") != f"{scope.get('__name__')}.{name}":
                continue
            known[id(value)] = [*steps, ["attr", name]]
            if str(inner.get("__name__")).split(".")[0] == holder.module.split(".")[0]:
                scopes.append((known[id(value)], inner))
    ancestor: Holder | None = holder
    while ancestor and id(ancestor.value) not in known:
        ancestor = ancestor.parent
    if not ancestor:
        return {"module": holder.module, "steps": holder.steps}
    rest = holder.steps[len(ancestor.steps) :]
    return {"module": None, "steps": known[id(ancestor.value)] + rest}
