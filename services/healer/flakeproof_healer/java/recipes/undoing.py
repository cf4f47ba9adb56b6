"""The ways to undo one change, those that a maintainer would like best first."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from flakeproof_healer.java.explanation import sites
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.recipes.access import Holder, first_value, holders
from flakeproof_healer.java.results import Change
from flakeproof_healer.java.source import (
    arguments,
    can_throw,
    find,
    fixture_kind,
    name_of,
    parameters,
    part,
    plain,
    statements,
    variables,
)
from flakeproof_healer.java.variables import settings_of
from flakeproof_shared.syntax import text

_RESETS = re.compile(
    r"(reset|clear|clean|restore|remove|unset|unregister|deregister|flush|invalidate|purge|evict"
    r"|tearDown|shutdown|close|destroy|dispose|stop|disable|init|reload|reinit)([A-Z]\w*)?"
)
_OPPOSITES = {
    "add": ("remove",),
    "put": ("remove",),
    "set": ("clear", "remove", "unset"),
    "register": ("unregister", "deregister"),
    "subscribe": ("unsubscribe",),
    "enable": ("disable",),
    "disable": ("enable",),
    "install": ("uninstall",),
    "push": ("pop",),
    "start": ("stop",),
    "open": ("close",),
    "create": ("delete",),
    "save": ("delete",),
}
# The type, a name, and how to read and to write it.
_JVM = {
    "locale": ("`java.util.Locale`", "Locale", "{type}.getDefault()", "{type}.setDefault({})"),
    "zone": ("`java.util.TimeZone`", "TimeZone", "{type}.getDefault()", "{type}.setDefault({})"),
    "out": ("`java.io.PrintStream`", "Out", "System.out", "System.setOut({})"),
    "err": ("`java.io.PrintStream`", "Err", "System.err", "System.setErr({})"),
    "in": ("`java.io.InputStream`", "In", "System.in", "System.setIn({})"),
    "security": (
        *("SecurityManager", "SecurityManager"),
        *("System.getSecurityManager()", "System.setSecurityManager({})"),
    ),
    "loader": (
        *("ClassLoader", "ClassLoader", "Thread.currentThread().getContextClassLoader()"),
        "Thread.currentThread().setContextClassLoader({})",
    ),
}
_BOXED = {"AtomicInteger": "int", "AtomicLong": "long", "AtomicBoolean": "boolean"}
_MOST_BORROWED = 6
SAVED = "\0"
"""Stands for the name of the field that holds the saved value."""


@dataclass(frozen=True)
class Undo:
    lines: tuple[str, ...]
    saved: tuple[str, str] | None = None
    """The type of a value to save before the test, and how to read it."""
    throws: bool = False


def topic(change: Change) -> str:
    """A part of a name, such as `TaxRate`."""
    if change.kind == "jvm":
        return _JVM[change.name][1] if change.name in _JVM else "State"
    names = [step for step in change.steps if step[0] != "["] if change.owner else []
    name = (
        names[-1]
        if names
        else change.name.rpartition("." if change.kind == "initialiser" else "/")[2]
    )
    words = re.findall(r"[A-Z]?[a-z][a-z\d]*|[A-Z][A-Z\d]*(?![a-z])", name)[-3:]
    return "".join(word.title() for word in words) or "State"


def undos(project: Project, basis: Project, change: Change, test_class: str) -> list[Undo]:
    """Lines of `change` are those of `basis`."""
    if change.kind == "variable":
        return list(_set_again(basis, change))
    if not change.owner:
        return list(_outside_classes(change))
    way = holders(project, change, test_class)
    last = way[-1] if way and len(way) == len(change.steps) else None
    resets, exact = list(_resets(way)), list(_exact(project, change, last) if last else ())
    # Where there was something, a reset might remove more than the test added.
    is_blank = change.was in ("null", "empty", "0", "0L", "false")
    ordered = [
        *([*resets[:2], *exact] if is_blank else exact),
        *_opposites(basis, change),
        *resets,
        *_borrowed(project, change),
        *_reflective(project, change, last),
    ]
    return list(dict.fromkeys(ordered))


def _outside_classes(change: Change) -> Iterator[Undo]:
    key = json.dumps(change.name)
    if change.kind == "property":
        lines = [f"if ({SAVED} == null) {{", f"\tSystem.clearProperty({key});", "} else {"]
        lines += [f"\tSystem.setProperty({key}, {SAVED});", "}"]
        yield Undo(tuple(lines), ("String", f"System.getProperty({key})"))
    elif change.kind == "jvm" and change.name in _JVM:
        kind, _, read, write = _JVM[change.name]
        yield Undo((write.format(SAVED, type=kind) + ";",), (kind, read.format(type=kind)))
    elif change.kind == "initialiser":
        note = "// Before these tests change the state that its static fields capture."
        yield Undo((note, f"Class.forName(`{change.name}`.class.getName());"), throws=True)
    elif change.kind == "file" and change.was == "null":
        if found := re.fullmatch(r"(?:\.\./)+(tmp|home)/(.*)", change.name):
            folder = "java.io.tmpdir" if found[1] == "tmp" else "user.home"
            key = f'System.getProperty("{folder}"), {json.dumps(found[2])}'
        yield Undo((f"new `java.io.File`({key}).delete();",))
        walk = "`java.nio.file.Files`.walk(folder.toPath())"
        lines = [f"`java.io.File` folder = new `java.io.File`({key});", "if (folder.exists()) {"]
        lines += [f"\t{walk}.sorted(`java.util.Comparator`.reverseOrder())"]
        lines += ["\t\t\t.forEach(path -> path.toFile().delete());", "}"]
        yield Undo(tuple(lines), throws=True)


def _set_again(basis: Project, change: Change) -> Iterator[Undo]:
    """The JDK cannot set an environment variable, but the call that did can."""
    for site in (site for stack in change.sites for site in sites(basis, stack)):
        for call in settings_of(site.statement, change.name):
            key, _, *rest = map(text, arguments(call))
            target = part(call, "object") + "." * bool(part(call, "object"))
            if change.was == "null":
                verbs = (
                    re.sub("^(set|put)", v, name_of(call)) for v in ("unset", "remove", "clear")
                )
                ways = [Undo((f"{target}{verb}({key});",)) for verb in verbs]
            else:
                line = f"{target}{name_of(call)}({', '.join([key, SAVED, *rest])});"
                ways = [Undo((line,), ("String", f"System.getenv({key})"))]
            yield from (replace(way, throws=throws) for way in ways for throws in (False, True))


def _exact(project: Project, change: Change, holder: Holder) -> Iterator[Undo]:
    """Through the field itself, or through its getter and its setter."""
    kind, reads = project.portable(holder.source, holder.type), holder.reads()[:2]
    if change.kind == "field":
        first = change.was if change.was not in ("", "empty") else first_value(project, holder)
        for write in holder.writes():
            # A getter may make the value that it returns.
            if change.was == "null":
                yield Undo((write.replace("{}", "null"),))
            yield from (Undo((write.replace("{}", SAVED),), (kind, read)) for read in reads)
            if first:
                yield Undo((write.replace("{}", first),))
        return
    inner = re.search(r"<(.*)>$", kind, re.S)
    for read in reads:
        if change.kind == "local":
            yield Undo((f"{read}.remove();",))
        elif change.kind == "box" and (boxed := inner[1] if inner else _BOXED.get(holder.type)):
            yield Undo((f"{read}.set({SAVED});",), (boxed, f"{read}.get()"))
        elif change.kind == "array":
            copy = f"System.arraycopy({SAVED}, 0, {read}, 0, {SAVED}.length);"
            yield Undo((copy,), (kind, f"{read}.clone()"))
        elif change.was == "empty":
            yield Undo((_emptied(change, read),))
        elif change.kind in ("map", "collection"):
            is_map = change.kind == "map"
            general, own = ("Map", "LinkedHashMap") if is_map else ("List", "ArrayList")
            of = inner[0] if inner else ""
            refill = f"{read}.{'putAll' if is_map else 'addAll'}({SAVED});"
            saved = (f"`java.util.{general}`{of}", f"new `java.util.{own}`{of}({read})")
            yield Undo((f"{read}.clear();", refill), saved)


def _emptied(change: Change, code: str) -> str:
    return f"{code}.setLength(0);" if change.kind == "text" else f"{code}.clear();"


def _resets(way: list[Holder]) -> Iterator[Undo]:
    """Methods that take nothing, named like a reset. Those that use the field come first."""
    found = [
        (holder.name not in variables(method), -depth, holder.callee(method), method)
        for depth, holder in enumerate(way)
        for method in holder.callable_methods()
        if not parameters(method) and _RESETS.fullmatch(name_of(method))
        if not fixture_kind(method)
    ]
    for *_, call, method in sorted(found, key=lambda each: each[:2]):
        yield Undo((f"{call}();",), throws=any(c.type == "throws" for c in method.children))


def _opposites(basis: Project, change: Change) -> Iterator[Undo]:
    """Of the statement that made the change, if that needs none of the test's variables."""
    for stack in change.sites[:2]:
        for site in sites(basis, stack)[:1]:
            call = next(find(site.statement, "method_invocation"), None)
            verb = re.match("[a-z]*", name_of(call)) if call else None
            if not (call and verb):
                continue
            target, values = part(call, "object"), list(map(text, arguments(call)))
            rest = name_of(call)[verb.end() :]
            codes = [f"{verb[0]}{rest}({change.was})"] * (change.was not in ("", "empty"))
            codes = codes if len(values) == 1 and verb[0] == "set" else []
            for other in _OPPOSITES.get(verb[0], ()):
                codes += dict.fromkeys(f"{other}{rest}({', '.join(values[:n])})" for n in (1, 0))
            for code in codes if target else ():
                yield Undo((basis.portable(site.source, f"{target}.{code};"),))


def _borrowed(project: Project, change: Change) -> Iterator[Undo]:
    """What the project's other fixtures do with the class that holds the state."""
    simple = re.split("[.$]", change.owner or "")[-1]
    tests = filter(project.is_test_code, project.paths.values())
    mentioning = (path for path in tests if f"{simple}.".encode() in project.read(path))
    found: Counter[Undo] = Counter()
    for source in map(project.source, itertools.islice(mentioning, 300)):
        for method in filter(fixture_kind, find(source.root, "method_declaration")):
            for statement in statements(method):
                is_static = all(name[0].isupper() for name in variables(statement))
                if is_static and plain(statement).startswith(f"{simple}."):
                    code = project.portable(source, plain(statement))
                    found[Undo((code,), throws=can_throw(method))] += 1
    return (undo for undo, _ in found.most_common(_MOST_BORROWED))


def _reflective(project: Project, change: Change, last: Holder | None) -> Iterator[Undo]:
    """For a private field that nothing else reaches."""
    if len(change.steps) == 1:
        owner, holder = change.owner, "null"
    elif last and last.code:
        owner, holder = project.resolve(last.source, name_of(last.owner)), last.code
    else:
        return
    value = change.was if change.was not in ("", "empty") else last and first_value(project, last)
    cast = {"map": "`java.util.Map`<?, ?>", "collection": "`java.util.Collection`<?>"}
    cast |= {"text": "StringBuilder", "local": "ThreadLocal<?>"}
    if last and change.kind == "box":
        cast["box"] = project.portable(last.source, last.type)
    held = f"(({cast.get(change.kind)}) field.get({holder}))"
    if change.kind == "field" and value:
        action = f"field.set({holder}, {value});"
    elif change.kind == "box" and last and value:
        action = f"{held}.set({value});"
    elif change.kind == "local":
        action = f"{held}.remove();"
    elif change.kind in cast and change.was == "empty":
        action = _emptied(change, held)
    else:
        return
    find_it = f'`{owner}`.class.getDeclaredField("{change.steps[-1]}")'
    lines = (f"`java.lang.reflect.Field` field = {find_it};", "field.setAccessible(true);", action)
    yield Undo(lines, throws=True)
