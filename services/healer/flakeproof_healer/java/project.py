"""A module's Java files, and those of the modules that it needs, with some edits made."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from tree_sitter import Node

from flakeproof_healer.java.source import Source
from flakeproof_healer.runner import Edits
from flakeproof_healer.sandbox.archive import Archive
from flakeproof_shared.syntax import text

_TYPE_NAME = re.compile(r"(?<![\w.`])[A-Z]\w*")
_parsed = functools.lru_cache(maxsize=256)(Source)


class Project:
    def __init__(self, files: Archive, roots: Mapping[str, str], edits: Edits) -> None:
        """`roots` are source folders, each `main` or `test`."""
        self._files, self._roots, self.edits = files, roots, edits

    def edited(self, edits: Edits) -> "Project":
        """With these edits in place of its own."""
        return self if edits == self.edits else Project(self._files, self._roots, edits)

    @functools.cached_property
    def paths(self) -> dict[str, str]:
        """Each file by the name of its class."""
        return {
            path[len(root) + 1 : -len(".java")].replace("/", "."): path
            for path in [*self._files.names(), *self.edits]
            if path.endswith(".java") and self.edits.get(path, b"") is not None
            for root in self._roots
            if path.startswith(f"{root}/")
        }

    def scope_of(self, path: str) -> str | None:
        return next((s for root, s in self._roots.items() if path.startswith(f"{root}/")), None)

    def is_test_code(self, path: str) -> bool:
        scope = self.scope_of(path)
        return scope == "test" if scope else bool(re.search(r"(^|/)src/test/", path))

    def read(self, path: str) -> bytes:
        return (self.edits[path] if path in self.edits else self._files.read(path)) or b""

    def source(self, path: str) -> Source:
        return _parsed(path, self.read(path))

    def path_of(self, owner: str) -> str | None:
        return self.paths.get(owner.partition("$")[0])

    def declaration(self, owner: str) -> tuple[Source, Node] | None:
        path = self.path_of(owner)
        node = self.source(path).types.get(owner) if path else None
        return (self.source(path), node) if path and node else None

    def lineage(self, owner: str) -> Iterator[tuple[Source, Node]]:
        """A class, and then its superclasses as far as they are the project's."""
        seen = set()
        while owner not in seen and (found := self.declaration(owner)):
            seen.add(owner)
            yield found
            parent = found[1].child_by_field_name("superclass")
            owner = self.resolve(found[0], text(parent.named_children[-1])) if parent else ""

    def resolve(self, source: Source, written: str) -> str:
        """The JVM's name for a type as the file writes it, or nothing if that is not known."""
        first, *inner = re.sub(r"<.*|\s", "", written, flags=re.S).split(".")
        if first[:1].islower():
            return _binary(".".join([first, *inner])) if inner else ""
        packages = [source.package, *(name[:-2] for name in source.imports if name[-1] == "*")]
        found = [
            *(name for name in source.types if re.split("[.$]", name)[-1] == first),
            *(_binary(name) for name in source.imports if name.endswith(f".{first}")),
            *(n for p in packages if (n := f"{p}.{first}".lstrip(".")) in self.paths),
        ]
        return "$".join([found[0], *inner]) if found else ""

    def portable(self, source: Source, code: str) -> str:
        """With each type that needs an import in backticks, as a draft takes it."""

        def qualified(name: re.Match[str]) -> str:
            full = self.resolve(source, name[0])
            if not full and "java.util.*" in source.imports and re.search(_JAVA_UTIL, name[0]):
                full = f"java.util.{name[0]}"
            return f"`{full}`" if full else name[0]

        pieces = re.split(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')""", code)
        return "".join(p if n % 2 else _TYPE_NAME.sub(qualified, p) for n, p in enumerate(pieces))

    def named_by(self, paths: Iterable[str], scope: str, deeply: bool = False) -> list[str]:
        """The files of a scope whose classes these files name."""
        found: dict[str, None] = {}
        waiting = list(paths)
        for path in waiting:
            content = self.read(path)
            for word in dict.fromkeys(re.findall(rb"[A-Z]\w*", content)):
                for package, other in self._by_stem.get(word, ()):
                    is_near = PurePosixPath(other).parent == PurePosixPath(path).parent
                    is_new = other not in found and self.scope_of(other) == scope
                    if is_new and (is_near or package in content):
                        found[other] = None
                        waiting += [other] * deeply
        return list(found)

    def users_of(self, paths: Iterable[str]) -> list[str]:
        """The files that may have to be compiled again when these change."""
        stems = b"|".join(re.escape(PurePosixPath(path).stem.encode()) for path in paths)
        pattern = re.compile(rb"\b(?:%s)\b" % stems)
        return [path for path in self.paths.values() if stems and pattern.search(self.read(path))]

    @functools.cached_property
    def _by_stem(self) -> dict[bytes, list[tuple[bytes, str]]]:
        found: dict[bytes, list[tuple[bytes, str]]] = {}
        for name, path in self.paths.items():
            package, _, stem = name.encode().rpartition(b".")
            found.setdefault(stem, []).append((package, path))
        return found


_JAVA_UTIL = r"(Map|List|Set|Queue|Deque|Collections?|Arrays|Locale|TimeZone|Date|Properties)$"


def _binary(name: str) -> str:
    """`a.Outer.Inner` is `a.Outer$Inner`."""
    package, classes = re.findall(r"((?:[a-z_][\w$]*\.)*)(.*)", name)[0]
    return str(package + classes.replace(".", "$"))
