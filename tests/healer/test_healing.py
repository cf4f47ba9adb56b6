import os
import subprocess
import sys
import threading
import uuid
from dataclasses import replace

import pytest

from flakeproof_healer.runner import Finding, Provocation
from flakeproof_healer.sandbox.local import LocalSandbox
from flakeproof_shared.errors import BadInput, Stopped
from tests.healer.projects import (
    POLLUTED,
    check_fixed,
    hanging_test,
    processes_with,
    run_heal,
    write,
)
from tests.support.processes import eventually

FLAG = "import shop\n\ndef test_victim():\n    assert not shop.FLAG\n\n"


def project(folder, tests, **more):
    return write(folder, {"shop.py": "FLAG = OTHER = False\n", "test_shop.py": tests, **more})


def test_a_polluter_that_comes_later_is_found_and_fixed(tmp_path):
    repair = run_heal(write(tmp_path, POLLUTED))
    assert (repair.cause, repair.related_test) == ("polluted", "test_shop.py::test_polluter")
    assert repair.state == "shop.SETTINGS['currency']"
    check_fixed(repair, tmp_path)


@pytest.mark.usefixtures("without_trial_proof")
def test_a_polluter_hidden_between_cleaners_is_found(tmp_path):
    tests = FLAG + "".join(
        f"def test_{name}():\n    shop.FLAG = {name == 'polluter'}\n"
        for name in ("cleans", "polluter", "cleans_too")
    )
    repair = run_heal(project(tmp_path, tests))
    assert repair.related_test == "test_shop.py::test_polluter"
    check_fixed(repair, tmp_path)


@pytest.mark.usefixtures("without_trial_proof")
def test_every_polluter_is_patched(tmp_path):
    tests = FLAG + "def test_a():\n    shop.FLAG = 1\n\ndef test_b():\n    shop.FLAG = 2\n"
    check_fixed(repair := run_heal(project(tmp_path, tests)), tmp_path)
    assert repair.patch.count("monkeypatch.setattr") == 2


@pytest.mark.usefixtures("without_trial_proof")
def test_many_polluters_in_one_file_share_one_fixture(tmp_path):
    tests = FLAG + "".join(f"def test_{n}():\n    shop.FLAG = {n}\n" for n in range(1, 5))
    check_fixed(repair := run_heal(project(tmp_path, tests)), tmp_path)
    assert "autouse=True" in repair.patch and "monkeypatch" not in repair.patch


def test_polluters_that_only_matter_together(tmp_path):
    tests = FLAG.replace("shop.FLAG", "(shop.FLAG and shop.OTHER)")
    tests += "def test_a():\n    shop.FLAG = 1\n\ndef test_b():\n    shop.OTHER = 1\n"
    repair = run_heal(project(tmp_path, tests))
    assert "test_a" in repair.reproduce and "test_b" in repair.reproduce
    check_fixed(repair, tmp_path)


def test_a_test_that_lived_on_the_pollution_gets_its_own_set_up(tmp_path):
    tests = FLAG + "def test_a():\n    shop.FLAG = 1\n\ndef test_b():\n    assert shop.FLAG\n"
    check_fixed(repair := run_heal(project(tmp_path, tests)), tmp_path)
    assert "+def test_b(monkeypatch):" in repair.patch


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("assert 1 == 2", "always_fails"),
        ("pass", "not_reproduced"),
        ("pytest.skip()", "not_reproduced"),
    ],
)
def test_what_no_order_decides_is_never_patched(tmp_path, body, outcome):
    tests = f"import pytest\ndef test_victim(): {body}\ndef test_other(): pass\n"
    repair = run_heal(project(tmp_path, tests))
    assert (repair.outcome, repair.patch, repair.related_test) == (outcome, None, None)


def test_a_test_that_fails_now_and_then_gets_no_polluter(tmp_path):
    tests = f"""
        def test_victim():
            with open({str(tmp_path / "runs")!r}, "a") as runs:
                runs.write("x")
                assert runs.tell() != 11
        def test_other(): pass
        """
    repair = run_heal(project(tmp_path / "repo", tests))
    assert (repair.outcome, repair.related_test) == ("not_reproduced", None)


def test_an_order_that_only_luck_blamed_is_taken_back(tmp_path, monkeypatch):
    tests = f"""
        def test_victim():
            with open({str(write(tmp_path, {"runs": ""}) / "runs")!r}, "a") as runs:
                runs.write("x")
                assert runs.tell() % 3
        """
    alone = Provocation(["test_it.py::test_victim"])
    blamed = Finding("non_idempotent", replace(alone, order=alone.order * 2), alone)
    monkeypatch.setattr("flakeproof_healer.reproduction.Reproduction.find", lambda *_: blamed)
    monkeypatch.setattr("flakeproof_healer.python.runner.PytestRunner.conditions", ())
    repair = run_heal(write(tmp_path / "repo", {"test_it.py": tests}))
    assert (repair.outcome, repair.cause, repair.patch) == ("diagnosed", "unknown", None)


def test_bystanders_that_hang_crash_or_cannot_be_imported_are_survived(tmp_path):
    word = uuid.uuid4().hex
    others = {
        "test_a.py": hanging_test(word),
        "test_b.py": "import os\ndef test_crashes(): os._exit(1)\n",
        "test_c.py": "import missing_module\n",
    }
    repair = run_heal(write(tmp_path, POLLUTED | others), seconds=80)
    assert repair.outcome == "fixed", repair.reason
    assert any("left out" in line for line in repair.proof)
    assert not processes_with(word)


def test_stopping_leaves_nothing(tmp_path, monkeypatch):
    word, stop = uuid.uuid4().hex, threading.Event()
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    threading.Thread(target=lambda: eventually(lambda: processes_with(word)) and stop.set()).start()
    with pytest.raises(Stopped):
        run_heal(project(tmp_path / "repo", hanging_test(word)), "test_hangs", stop=stop)
    assert not processes_with(word)
    assert not list(scratch.iterdir())


def test_a_test_that_outlasts_its_limit_is_not_called_always_fails(tmp_path):
    repair = run_heal(project(tmp_path, hanging_test("sleeper")), "test_hangs", seconds=20)
    assert repair.outcome == "error" and "time limit" in repair.reason


def test_trouble_is_an_error_and_an_unknown_test_is_bad_input(tmp_path):
    project(tmp_path, FLAG, **{"test_broken.py": "import missing_module\n"})
    with pytest.raises(BadInput, match="no such test"):
        run_heal(tmp_path, "test_unheard_of")
    broken = run_heal(tmp_path, "test_broken.py::test_a")
    assert broken.outcome == "error" and "missing_module" in broken.reason.partition("\n")[2]
    assert run_heal(tmp_path, sandbox=LocalSandbox(str(tmp_path / "none"))).outcome == "error"
    assert "time limit" in run_heal(tmp_path, seconds=0.001).reason


def test_a_link_out_of_the_project_is_not_patched(tmp_path):
    outside = write(tmp_path / "outside", POLLUTED)
    repo = write(tmp_path / "repo", {"shop.py": POLLUTED["shop.py"]})
    (repo / "test_shop.py").symlink_to(outside / "test_shop.py")
    repair = run_heal(repo)
    assert (repair.outcome, repair.patch) == ("diagnosed", None)


@pytest.mark.parametrize(
    "pth",
    [
        "{lib}",
        "import sys, importlib.machinery as m; sys.meta_path.append(type('F', (), dict(find_spec="
        "staticmethod(lambda n, p=None, t=None, m=m: m.PathFinder.find_spec(n, ['{lib}']))))())",
    ],
    ids=["path", "hook"],
)
def test_an_editable_install_resolves_to_the_copy(tmp_path, pth):
    repo = tmp_path / "repo"
    tests = f"import shop\ndef test_victim(): assert not shop.__file__.startswith({str(repo)!r})\n"
    tests += "def test_other(): shop.__file__ = " + repr(str(repo))
    write(repo, {"lib/shop/__init__.py": "", "tests/test_shop.py": tests})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / "env"], check=True)
    [packages] = repo.glob("env/lib/*/site-packages")
    (packages / "shop.pth").write_text(pth.format(lib=repo / "lib"))
    repair = run_heal(repo, sandbox=LocalSandbox(str(repo / "env/bin/python")), goal="diagnose")
    assert repair.cause == "polluted", repair.reason


@pytest.mark.usefixtures("without_trial_proof")
def test_a_src_layout_needs_no_install(tmp_path):
    files = {"src/shop.py": POLLUTED["shop.py"], "tests/test shop.py": POLLUTED["test_shop.py"]}
    write(tmp_path, files | {"pytest.ini": "[pytest]\npython_files = test*.py\naddopts = -x\n"})
    check_fixed(run_heal(tmp_path), tmp_path)


@pytest.mark.parametrize(
    "python", os.environ.get("FLAKEPROOF_TEST_PYTHONS", sys.executable).split()
)
def test_other_interpreters_and_their_plugins(tmp_path, python):
    usage = subprocess.run([python, "-m", "pytest", "-h"], cwd=tmp_path, capture_output=True).stdout
    wanted = ["--numprocesses=2", "--randomly-seed=3", "--reruns=2", "--cov=shop"]
    options = " ".join(option for option in wanted if option.split("=")[0].encode() in usage)
    write(tmp_path, POLLUTED | {"pytest.ini": f"[pytest]\naddopts = {options}\n"})
    check_fixed(run_heal(tmp_path, sandbox=LocalSandbox(python)), tmp_path)
