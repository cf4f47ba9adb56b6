"""Each script stands for a test, in a folder of the machine's /tmp that is made here."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from flakeproof_healer.inside.files import remove_strays
from tests.healer.projects import write

WATCHED = """
import contextlib, os, pathlib, shutil, sys
from flakeproof_healer.inside import strays
strays.watch(pathlib.Path(sys.argv[1]))
make = lambda name: open(os.getcwd() + "/" + name, "a").close()
at = lambda name: os.getcwd() + "/" + name
with contextlib.suppress(OSError):
    {}
"""
# What the test does, what another program then makes, and all that must be left.
CASES = {
    "its own": ('os.makedirs(at("a/b")); make("a/b/c"); open("a/d", "w")', [], ["old"]),
    "its own, moved": ('os.mkdir(at("a")); make("a/b"); os.rename("a", at("c"))', [], ["old"]),
    "from the sandbox": (
        'os.makedirs(sys.argv[1] + "/a/b"); os.rename(sys.argv[1] + "/a", at("a"))',
        [],
        ["old"],
    ),
    "moved into its folder": ('os.mkdir(at("a")); os.rename("old", at("a/b"))', [], ["a", "a/b"]),
    "moved over its file": ('make("a"); os.replace("old", at("a"))', [], ["a"]),
    "replaced": ('make("a"); os.replace("a", at("old"))', [], ["old"]),
    "another's, in its folder": ('os.mkdir(at("a")); make("a/b")', ["a/c"], ["a", "a/c", "old"]),
    "another's, where it had one": ('make("a"); os.remove(at("a"))', ["a"], ["a", "old"]),
    "another's, where it failed": ('make("a/b")', ["a/b"], ["a", "a/b", "old"]),
    "named through a missing folder": ('make("a/../old")', [], ["old"]),
    "named as a folder": ('os.mkdir(at("old/"))', [], ["old"]),
    "behind a link": ('os.symlink(at("old"), at("a"))', [], ["old"]),
}


@pytest.mark.parametrize(("script", "others", "left"), CASES.values(), ids=CASES)
def test_only_what_a_test_created_is_removed(tmp_path, script, others, left):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = write(Path(name).resolve() / "shared", {"old": ""})
        root = write(folder.parent / "sandbox", {"pytest.ini": ""})
        subprocess.run([sys.executable, "-c", WATCHED.format(script), root], cwd=folder, check=True)
        write(folder, dict.fromkeys(others, ""))
        remove_strays(root)
        assert sorted(str(path.relative_to(folder)) for path in folder.rglob("*")) == left
