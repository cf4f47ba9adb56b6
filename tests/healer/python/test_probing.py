"""The short cuts: a process from the nursery, and a trial that scouts."""

import threading
from contextlib import contextmanager

import pytest

from flakeproof_healer.budget import Budget
from flakeproof_healer.python.runner import PytestRunner
from flakeproof_healer.runner import Provocation
from flakeproof_healer.sandbox.archive import pack
from flakeproof_healer.sandbox.local import LocalSandbox
from flakeproof_healer.sandbox.workspace import open_workspace
from tests.healer.projects import write

TEST = "test_it.py::test_it"


@contextmanager
def runner_of(repo, python):
    budget = Budget(300, threading.Event())
    with (
        pack({".": repo}, budget) as archive,
        open_workspace(LocalSandbox(python), archive, budget) as space,
    ):
        yield PytestRunner(space, archive, python, budget)


@contextmanager
def saying(folder, python, expression, files=None):
    """A function from edits to what the expression is in a fresh run."""
    source = f"import os, random, shlex\ndef test_it():\n    raise Exception({expression})\n"
    with runner_of(write(folder, {"test_it.py": source, **(files or {})}), python) as runner:
        yield lambda edits: runner.fresh(Provocation([TEST]), edits).messages[TEST].split()[1:]


def test_a_repeated_run_draws_a_new_hash_seed_and_every_run_new_numbers(tmp_path, lean_python):
    with saying(tmp_path, lean_python, "f'{hash(\"a\")} {random.random()}'", {"a": ""}) as say:
        first, edited, again = say({}), say({"a": b"new"}), say({})
    assert first[0] == edited[0] != again[0]
    assert len({first[1], edited[1], again[1]}) == 3


@pytest.mark.parametrize("files", [{}, {"shlex.py": "MARK = 1"}])
def test_an_edit_to_a_module_that_pytest_imports_is_seen(tmp_path, lean_python, files):
    with saying(tmp_path, lean_python, "getattr(shlex, 'MARK', 1)", files) as say:
        assert say({}) == ["1"]
        assert say({"shlex.py": b"MARK = 2"}) == ["2"]


def test_runs_go_on_after_a_test_has_killed_the_nursery(tmp_path, lean_python):
    expression = "os.kill(os.getppid(), 9) if open('a').read() == 'kill' else 'alive'"
    with saying(tmp_path, lean_python, expression, {"a": ""}) as say:
        say({"a": b"kill"})
        assert say({}) == say({"a": b"other"}) == ["alive"]


def test_scouting_stops_soon_after_the_polluter_and_upsets_no_other_test(tmp_path, lean_python):
    def module(polluter):
        tests = [f"    def test_{n}(self, wide):\n        assert wide == []\n" for n in range(20)]
        tests[2] += "        os.environ['X'] = '1'\n" * polluter
        fixture = "@pytest.fixture(scope='module')\ndef wide(): v = []; yield v; v.append(1)\n"
        return f"import os, pytest\n{fixture}class TestSome:\n{''.join(tests)}"

    files = {"test_a.py": module(False), "test_b.py": module(True), "test_c.py": module(False)}
    files["test_it.py"] = "import os\ndef test_it(): assert 'X' not in os.environ"
    with runner_of(write(tmp_path, files), lean_python) as runner:
        run = Provocation(runner.tests({}), load_all=True)
        *earlier, last = runner.scout(run, "failed", 300).outcomes.items()
        assert last == (TEST, "failed")
        assert 23 <= len(earlier) <= 32
        assert {outcome for _, outcome in earlier} == {"passed"}
        assert runner.scout(run, "failed", -1).outcomes == {run.order[0]: "passed", TEST: "passed"}
