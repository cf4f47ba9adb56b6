"""Finds the test code in a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from flakeproof_shared.syntax import language_of

_DEPENDENCIES = {"node_modules", "bower_components", "site-packages", "__pycache__"}
# Inside test code these are ordinary names, of a Java package for one.
_OUTPUT = {"build", "dist", "target", "out", "vendor", "third_party", "coverage", "venv"}
_TEST_FOLDER = re.compile(r"(\w+[-_])?(tests?|specs?|e2e)|__tests__|cypress|playwright|\w+Test|it")
_SAMPLES = {"fixtures", "__fixtures__", "testdata", "resources", "__snapshots__"}
_TEST_FILE = re.compile(
    r"(test_.*|.*_tests?|tests?|conftest)\.py|(Test[A-Z].*|.*(Tests?|TestCase|IT))\.java|"
    r"(.*[._-](test|spec|cy|e2e)|test|test-.*)\.[cm]?[jt]sx?"
)
_GENERATED = (".min.js", ".bundle.js", ".d.ts")


def _fail(error: OSError) -> None:
    raise error


def find_test_files(folder: Path) -> Iterator[Path]:
    """In the order of their names. Links to folders are not followed."""
    own_name = folder.resolve().name
    for parent, folders, files in os.walk(folder, onerror=_fail):
        here = Path(parent)
        steps = (own_name, *here.relative_to(folder).parts)
        among_tests = any(map(_TEST_FOLDER.fullmatch, steps))
        folders[:] = sorted(name for name in folders if not _is_skipped(here / name, among_tests))
        if "/src/main/" in f"/{'/'.join(steps)}/":
            files = [name for name in files if not name.endswith(".java")]
        all_count = among_tests and _SAMPLES.isdisjoint(steps)
        for name in sorted(files):
            wanted = language_of(name) and (all_count or _TEST_FILE.fullmatch(name))
            if wanted and not name.endswith(_GENERATED) and (here / name).is_file():
                yield here / name


def _is_skipped(folder: Path, among_tests: bool) -> bool:
    name = folder.name
    if name.startswith(".") or name in _DEPENDENCIES or (name in _OUTPUT and not among_tests):
        return True
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
