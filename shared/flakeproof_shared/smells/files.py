"""Finds the test code in a folder, and reads it."""

import functools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from flakeproof_shared.errors import BadInput
from flakeproof_shared.smells import Finding, find_smells
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.syntax import LANGUAGES, language_of

LARGEST = 5_000_000

_DEPENDENCIES = {"node_modules", "bower_components", "site-packages", "__pycache__"}
# Inside test code these are ordinary names, of a Java package for one.
_OUTPUT = {"build", "dist", "target", "out", "vendor", "third_party", "coverage", "venv"}
_TEST_FOLDER = re.compile(r"(\w+[-_])?(tests?|specs?|e2e)|__tests__|cypress|playwright|\w+Test|it")
_SAMPLES = {"fixtures", "__fixtures__", "testdata", "resources", "__snapshots__"}
_TEST_FILE = re.compile(
    r"(test_.*|.*_tests?|tests?|conftest)\.py|(Test[A-Z].*|.*(Tests?|TestCase|IT))\.java|"
    r"(.*[._-](test|spec|cy|e2e)|test|test-.*)\.[cm]?[jt]sx?"
)
_SETUP_FILE = re.compile(r"conftest\.py|(setupTests|(jest|vitest)[.-]setup)\.[cm]?[jt]sx?")
_NEVER_RUN = (".min.js", ".bundle.js", ".d.ts", "-d.ts", ".tst.ts")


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
            if wanted and not name.endswith(_NEVER_RUN) and (here / name).is_file():
                yield here / name


def _is_skipped(folder: Path, among_tests: bool) -> bool:
    name = folder.name
    if name.startswith(".") or name in _DEPENDENCIES or (name in _OUTPUT and not among_tests):
        return True
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()


class Reader:
    """Reads each file together with the set-up files above it, as far as the repository's root."""

    def __init__(self) -> None:
        self._setups = functools.cache(self._read_setups)

    def smells(self, file: Path) -> list[Finding]:
        in_python = file.suffix == ".py"
        above = self._setups(file.resolve().parent)
        setups = [setup for setup in above if (setup.language == "python") == in_python]
        return find_smells(str(file), _read(file), setups=setups)

    def _read_setups(self, folder: Path) -> list[Outline]:
        is_root = folder == folder.parent or os.path.lexists(folder / ".git")
        setups = [] if is_root else list(self._setups(folder.parent))
        with suppress(BadInput, OSError):  # at worst, a precaution goes unseen
            for file in folder.iterdir():
                if _SETUP_FILE.fullmatch(file.name) and file.is_file():
                    setups.append(Outline(LANGUAGES[file.suffix], _read(file)))
        return setups


def _read(file: Path) -> bytes:
    if file.stat().st_size > LARGEST:
        raise BadInput(f"it is larger than {LARGEST // 1_000_000} MB")
    source = file.read_bytes()
    if b"\0" in source[:100]:
        raise BadInput("it is not UTF-8 text")
    return b"\n".join(source.splitlines())
