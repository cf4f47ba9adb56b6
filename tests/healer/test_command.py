import argparse
import json
import os
import signal
import subprocess
import sys
import uuid

import pytest

from flakeproof.commands.heal import configure
from flakeproof.main import main
from flakeproof.sandboxes import sandbox_from
from flakeproof_healer.diffs import unified_diff
from flakeproof_shared.settings import Settings
from tests.healer import projects
from tests.healer.projects import (
    POLLUTED,
    hanging_test,
    heal_command,
    processes_with,
    shell,
    write,
)
from tests.support.processes import eventually


def heal(test, repo, *flags):
    return main(["heal", test, "--repo", str(repo), "--python", projects.PYTHON, *flags])


def test_apply_in_a_folder_of_a_larger_repository(tmp_path, capsys):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    repo = write(tmp_path / "part", POLLUTED)
    assert heal("test_victim", repo, "--apply", "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert {"outcome", "cause", "related_test", "state", "patch", "proof"} <= set(result)
    assert shell(result["reproduce"], repo) == 0


def test_diagnose_and_verify(tmp_path, capsys, monkeypatch, lean_python):
    repo = write(tmp_path / "repo", POLLUTED)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    flags = ["test_victim", "--repo", str(repo), "--python", lean_python, "--json"]
    assert main(["diagnose", *flags, "--keep"]) == 0
    assert json.loads(capsys.readouterr().out)["changed_at"] == "test_shop.py:9"
    assert len(list(tmp_path.glob("flakeproof-kept-*/test_shop.py"))) == 1

    old = (repo / "test_shop.py").read_bytes()
    versions = {0: old + b'    shop.SETTINGS["currency"] = "EUR"\n', 1: old.replace(b"==", b"!=")}
    for code, new in versions.items():
        (tmp_path / "fix").write_text(unified_diff({"test_shop.py": old}, {"test_shop.py": new}))
        assert main(["verify", str(tmp_path / "fix"), *flags]) == code
        answer = json.loads(capsys.readouterr().out)
        assert answer["accepted"] is (code == 0) and answer["reasons"]
    assert (repo / "test_shop.py").read_bytes() == old
    for bad in ("words", "--- /dev/null\n+++ b/../outside\n@@ -0,0 +1 @@\n+x\n"):
        (tmp_path / "fix").write_text(bad)
        assert main(["verify", str(tmp_path / "fix"), *flags]) == 2


def test_quoted_failures_are_redacted(tmp_path, capsys):
    write(tmp_path, {"test_it.py": "raise KeyError('jane.doe@acme.com')\n"})
    for flags in ([], ["--json"]):
        assert heal("test_it", tmp_path, *flags) == 1
        output = capsys.readouterr().out
        assert "KeyError" in output and "jane" not in output


def test_bad_input_exits_2(tmp_path):
    assert heal("test_none", write(tmp_path, POLLUTED)) == 2
    assert heal("test_victim", tmp_path / "none") == 2
    assert heal("test_victim", tmp_path, "--sandbox", "docker") == 2


def test_the_choice_of_sandbox(tmp_path, monkeypatch):
    def chosen(*flags, **settings):
        configure(parser := argparse.ArgumentParser())
        args = parser.parse_args(["test", "--repo", str(tmp_path), *flags])
        return sandbox_from(args, Settings(**settings))

    assert chosen("--image", "shop").image == "shop"
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    assert chosen().python == sys.executable
    for name in ("active", ".venv"):
        (python := tmp_path / name / "bin/python").parent.mkdir(parents=True)
        python.symlink_to(sys.executable)
        monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "active"))
        assert chosen().python == str(python)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing(tmp_path, number):
    word = uuid.uuid4().hex
    repo = write(tmp_path / "repo", {"test_it.py": hanging_test(word)})
    (scratch := tmp_path / "tmp").mkdir()
    command = heal_command("test_hangs", "--repo", repo, "--python", sys.executable)
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}) as healer:
        eventually(lambda: processes_with(word))
        healer.send_signal(number)
    assert healer.returncode in (128 + number, -signal.SIGKILL)
    assert eventually(lambda: not processes_with(word) and not list(scratch.iterdir()))
