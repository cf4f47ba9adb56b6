"""Ways to make a function clean up after itself. Each edits a Target, or raises DoesNotApply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import libcst as cst
import libcst.matchers as m

from flakeproof_healer.inside.surroundings import SETTINGS
from flakeproof_healer.python.changes import Change, Reference, Site
from flakeproof_healer.python.source import DoesNotApply, Source


@dataclass(frozen=True)
class Undo:
    """Code that puts one piece of state back."""

    label: str
    saved: str | None
    """An expression for the value to keep, if one is needed."""
    restore: tuple[str, ...]
    """Statements, in which SAVED stands for that value."""
    cleanups: tuple[str, ...]
    """The same, as the arguments of calls that run last first."""
    guard: str | None = None
    """The same, as one call to monkeypatch."""


SAVED = "\0"
_HOME = "../home/"
_INNARDS = re.compile(r"\.(__defaults__|__closure__|patchings|_event_loop_policy)\b")
"""No test should reach into a function, or into asyncio."""
_ACCESSORS = {
    "Random": ("getstate", "setstate"),
    "ContextVar": ("get", "set"),
    **dict.fromkeys(("StringIO", "BytesIO", "TextIOWrapper", "BufferedReader"), ("tell", "seek")),
}


class Target:
    """One function, and the changes that were made while it ran."""

    def __init__(self, source: Source, made: Sequence[tuple[Change, Site]]) -> None:
        self.source = source
        self.made = made
        self.site = made[0][1]
        self.function = source.function(self.site.function, self.site.first_line)

    def undos(self, *, inside: bool = True) -> list[Undo]:
        """`inside` is whether the code goes into the function itself."""
        return list(dict.fromkeys(self.undo(*made, inside=inside) for made in self.made))

    def undo(self, change: Change, site: Site, *, inside: bool = True) -> Undo:
        if change.kind == "cwd":
            os = self.source.use("os")
            cwd = f"{os}.getcwd()"
            restore, guard = f"{os}.chdir({SAVED})", f"monkeypatch.chdir({cwd})"
            return Undo("cwd", cwd, (restore,), (f"{os}.chdir, {cwd}",), guard)
        if change.kind == "env":
            # All of it: a variable that is unset here may be set on another machine.
            return _refill(f"{self.source.use('os')}.environ", "dict")
        key = self.source.literal(change.key)
        if change.kind == "module":
            return _item(f"{self.source.use('sys')}.modules", key, change.existed, "module")
        if change.kind == "setting":
            module, reading, writing = SETTINGS[str(change.key)]
            name = self.source.use(module)
            reading, writing = (t.replace(f"{module}.", f"{name}.") for t in (reading, writing))
            return _by_call(_label(str(change.key)), reading, writing)
        if change.kind == "logger":
            return self._logger(change)
        if change.kind == "file":
            return self._file(change, site)
        if change.fixture or change.parameter or _INNARDS.search(change.path):
            raise DoesNotApply
        if change.mock_depth is not None and ("._mock_" in change.path or change.key == "called"):
            steps = site.holder.steps[: len(site.holder.steps) - change.mock_depth]
            outer = site.model_copy(
                update={"holder": Reference(module=site.holder.module, steps=steps)}
            )
            reset = f"{self._expression(change, outer, inside=False)}.reset_mock"
            return Undo("mock", None, (f"{reset}()",), (reset,))
        holder = self._expression(change, site, inside)
        if change.kind == "cache":
            return Undo("cache", None, (f"{holder}.cache_clear()",), (f"{holder}.cache_clear",))
        if change.kind == "opaque":
            if change.was not in _ACCESSORS:
                raise DoesNotApply
            reading, writing = _ACCESSORS[change.was]
            return _by_call(_label(holder), f"{holder}.{reading}()", f"{holder}.{writing}({{}})")
        if holder and change.counted_from is not None:
            counter = f"{self.source.use('itertools')}.count({change.counted_from})"
            guard = f"monkeypatch.setattr({holder}, {key}, {counter})"
            cleanup = f"setattr, {holder}, {key}, {counter}"
            return replace(_attribute(holder, key, change), guard=guard, cleanups=(cleanup,))
        if not holder:
            undo, name = _item("globals()", key, change.existed, str(change.key)), str(change.key)
            if undo.guard and name not in self._local_names():
                return replace(
                    undo, saved=name, guard=f"monkeypatch.setitem(globals(), {key}, {name})"
                )
            return undo
        if change.kind == "attr":
            return _attribute(holder, key, change)
        if change.kind == "item" and change.existed:
            return _item(holder, key, True, holder)
        return _refill(holder, change.container)

    def path(self, change: Change, reference: Reference) -> str:
        """An expression for a file's path: by a variable of the tests, if one leads there."""
        key, literal = str(change.key), self.source.literal
        if reference.steps:
            start = ".".join(str(name) for kind, name in reference.steps if kind == "attr")
            kind, rest = reference.steps[-1]
            if kind == "attr":
                return start
            return f"{self.source.use('os')}.path.join({start}, {literal(rest)})"
        if key.startswith(_HOME):
            return (
                f"{self.source.use('os')}.path.expanduser({literal(key.replace('../home', '~'))})"
            )
        if key.startswith("../"):
            raise DoesNotApply
        return literal(key)

    def remover(self, change: Change, is_new: bool = False) -> str:
        """On another machine, the path may hold someone's data, unless it always `is_new`."""
        key, tests = str(change.key), f"{PurePosixPath(self.site.file).parent}/"
        if key.startswith(_HOME) and not is_new:
            raise DoesNotApply
        if change.container != "folder":
            return f"{self.source.use('os')}.remove"
        is_scratch = key.startswith((tests, "/", "../tmp/"))
        if not (
            is_new or (is_scratch and not re.search("environ|getenv", self.source.module.code))
        ):
            raise DoesNotApply
        return f"{self.source.use('shutil')}.rmtree"

    def _file(self, change: Change, site: Site) -> Undo:
        path = self.path(change, site.holder)
        if not change.existed:
            remover = self.remover(change)
            return Undo("files", None, (f"{remover}({path})",), (f"{remover}, {path}",))
        file = f"{self.source.use('pathlib')}.Path({path})"
        return _by_call("file", f"{file}.read_bytes()", f"{file}.write_bytes({{}})")

    def _logger(self, change: Change) -> Undo:
        attribute, _, name = str(change.key).partition(" ")
        logger = f"{self.source.use('logging')}.getLogger({name and self.source.literal(name)})"
        if attribute == "level":
            return _by_call("level", f"{logger}.level", f"{logger}.setLevel({{}})")
        if attribute in ("handlers", "filters"):
            return _refill(f"{logger}.{attribute}", "list")
        existing = change.model_copy(update={"key": attribute, "existed": True})
        return _attribute(logger, self.source.literal(attribute), existing)

    def _expression(self, change: Change, site: Site, inside: bool) -> str:
        reference = site.holder
        first = reference.steps[0][1] if reference.steps else None
        if inside and not reference.module and first in self._local_names():
            reference = change.holder
        text = self.source.use(reference.module) if reference.module else ""
        for kind, key in reference.steps:
            text += f".{key}" if kind == "attr" else f"[{self.source.literal(key)}]"
        return text.removeprefix(".")

    def _local_names(self) -> set[str]:
        binding = m.Param() | m.AssignTarget(m.Name()) | m.AsName(m.Name())
        found = m.findall(self.function, binding)
        names = {getattr(node, "name", None) or getattr(node, "target", None) for node in found}
        shared = {self.source.code(n).strip(", ") for n in m.findall(self.function, m.NameItem())}
        return {name.value for name in names if isinstance(name, cst.Name)} - shared


def save_and_restore(undos: Sequence[Undo], prefix: str = "") -> tuple[list[str], list[str]]:
    """Statements for before and for after. The values are kept in names that start with prefix."""
    saving: list[str] = []
    restoring: list[str] = []
    for number, undo in enumerate(undos):
        repeated = any(other.label == undo.label for other in undos[:number])
        name = f"{prefix}saved_{undo.label}{f'_{number + 1}' if repeated else ''}"
        if undo.saved:
            saving.append(f"{name} = {undo.saved}")
        restoring += [line.replace(SAVED, name) for line in undo.restore]
    return saving, restoring


def _label(expression: str) -> str:
    words = re.findall(r"[a-z][a-z0-9_]*", expression.lower())
    return words[-1].rstrip("_") if words else "state"


def _by_call(label: str, reading: str, writing: str) -> Undo:
    """`writing` is a call whose last argument is `{}`."""
    before = writing.removesuffix("{})")
    cleanup = (
        f"{before[:-1]}, {reading}"
        if before.endswith("(")
        else f"lambda old: {before}old), {reading}"
    )
    return Undo(label, reading, (f"{before}{SAVED})",), (cleanup,))


def _attribute(holder: str, key: str, change: Change) -> Undo:
    place = f"{holder}.{change.key}"
    if change.existed:
        # Reading a static or class method through its class would unwrap it.
        value = f"vars({holder})[{key}]" if change.is_descriptor else place
        arguments = f"{holder}, {key}, {value}"
        restore, guard = f"{place} = {SAVED}", f"monkeypatch.setattr({arguments})"
        return Undo(_label(place), value, (restore,), (f"setattr, {arguments}",), guard)
    if change.on_class:
        return Undo(_label(place), None, (f"del {place}",), (f"delattr, {holder}, {key}",))
    return _item(f"vars({holder})", key, False, place)


def _item(holder: str, key: str, existed: bool, label: str) -> Undo:
    if not existed:
        restore, cleanup = f"{holder}.pop({key}, None)", f"{holder}.pop, {key}, None"
        return Undo(_label(label), None, (restore,), (cleanup,))
    place = f"{holder}[{key}]"
    cleanup = f"{holder}.update, {{{key}: {place}}}"
    guard = f"monkeypatch.setitem({holder}, {key}, {place})"
    return Undo(_label(label), place, (f"{place} = {SAVED}",), (cleanup,), guard)


def _refill(holder: str, container: str | None) -> Undo:
    """In place, because other modules may hold the same container."""
    copy = f"{container if container in ('dict', 'set') else 'list'}({holder})"
    fill = f"{holder}.{'update' if container in ('dict', 'set') else 'extend'}"
    restore = [f"{holder}.clear()", f"{fill}({SAVED})"]
    if container == "list":
        restore = [f"{holder}[:] = {SAVED}"]
    return Undo(_label(holder), copy, tuple(restore), (f"{fill}, {copy}", f"{holder}.clear"))
