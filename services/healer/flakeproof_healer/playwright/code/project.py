"""The project's source files: which are test code, and which tests a change can reach."""

import posixpath
import re
from collections.abc import Collection, Iterable
from functools import cache, cached_property

from tree_sitter import Node

from flakeproof_healer.runner import Edits
from flakeproof_healer.sandbox.archive import Archive
from flakeproof_shared.syntax import language_of, parse

CONFIG = re.compile(r"(^|/)playwright\.config\.[cm]?[jt]s$")
_IMPORT = re.compile(rb"""\b(?:from|import|require)\s*\(?\s*["']([^"'\n]{1,300})["']""")
_TEST_FOLDER = re.compile(r"(^|/)(tests?|e2e|specs?|__tests__|playwright)/|\.(spec|test)\.")
_USES_PLAYWRIGHT = re.compile(rb"""["']@?playwright[/"']|\.(locator|getByTestId|getByRole)\(""")
_STAGES = re.compile(r"(^|[/._-])((mock|stub|fake)s?|global[-._]?([sS]etup|[tT]eardown))[/._A-Z-]")
_SERVES = re.compile(rb"\bcreateServer\(|\.listen\(")
_SUFFIXES = ("", ".ts", ".js", ".tsx", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".json")


def is_script(path: str) -> bool:
    return language_of(path) in ("javascript", "typescript", "tsx")


def tree(path: str, source: bytes | None) -> Node:
    return parse(language_of(path) or "javascript", source or b"")


class Project:
    def __init__(self, files: Archive, specs: Iterable[str]) -> None:
        self._files, self._specs = files, list(dict.fromkeys(specs))
        self._imports = cache(self._find_imports)

    def read(self, path: str, edits: Edits) -> bytes | None:
        return edits[path] if path in edits else self._files.read(path)

    def reached_from(self, spec: str) -> list[str]:
        """The file itself, and all that it imports from the project, the nearest first."""
        found = [spec]
        for path in found:
            found += [each for each in self._imports(path) if each not in found]
        return found

    def specs_affected(self, paths: Collection[str]) -> list[str]:
        """A file that no test imports, such as a page of the app, may affect any."""
        if not all(self.is_test_code(path, {}) and path in self._imported for path in paths):
            return self._specs
        return [spec for spec in self._specs if set(paths) & set(self.reached_from(spec))]

    def is_test_code(self, path: str, edits: Edits) -> bool:
        """Data that tests import counts too: it may be what they expect."""
        versions = [self._files.read(path) or b"", edits.get(path) or b""]
        if path in self._specs or (is_script(path) and any(map(_USES_PLAYWRIGHT.search, versions))):
            return True
        if _STAGES.search(path) or path in self._configuration:
            return True
        is_near = path in self._imported or bool(_TEST_FOLDER.search(path))
        return is_near and not _SERVES.search(versions[0])

    @cached_property
    def _imported(self) -> set[str]:
        return {path for spec in self._specs for path in self.reached_from(spec)}

    @cached_property
    def _configuration(self) -> set[str]:
        configs = filter(CONFIG.search, self._files.names())
        return {path for config in configs for path in self.reached_from(config)}

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in filter(is_script, self._files.names()):
            stem = posixpath.splitext(path)[0].removesuffix("/index")
            found.setdefault(posixpath.basename(stem), []).append(path)
        return found

    def _find_imports(self, path: str) -> list[str]:
        source = self._files.read(path) or b""
        if not is_script(path) or (_SERVES.search(source) and path not in self._specs):
            return []
        found = []
        for written in (each.decode(errors="replace") for each in _IMPORT.findall(source)):
            if written.startswith("."):
                base = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
                stems = (base, base.removesuffix(".js"), f"{base}/index")
                paths = (stem + suffix for stem in stems for suffix in _SUFFIXES)
                found += [each for each in paths if self._files.read(each) is not None][:1]
            elif "/" in written and "playwright" not in written:
                # An alias from tsconfig.json, such as @pages/cart.
                found += self._by_ending.get(posixpath.basename(written), [])
        return list(dict.fromkeys(found))
