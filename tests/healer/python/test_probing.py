"""The short cuts: a process from the nursery, and a trial that scouts."""

import threading
from collections import Counter
from contextlib import contextmanager

import pytest

from flakeproof_healer.budget import Budget
from flakeproof_healer.orders import Orders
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


def scouted_suite(folder, culprit, check, first="pass"):
    """Three files of 20 tests. The 23rd test does `culprit`, and the last asserts `check`."""
    conftest = f"""
        import pytest

        def logged(name):
            with open({str(folder / "log")!r}, "a", buffering=1) as log:
                log.write(name + " ")
                state = ["up"]
                yield state
                state.clear()
                log.write("/" + name + " ")

        @pytest.fixture(scope="session")
        def shared(): yield from logged("shared")

        @pytest.fixture(scope="session")
        def own(): yield from logged("own")

        @pytest.fixture(scope="module")
        def wide(): yield from logged("wide")
        """
    head = "import os, random, threading, time\n"
    files = {"conftest.py": conftest}
    for name, special in {"a": {0: first}, "b": {2: culprit}, "c": {}}.items():
        tests = [
            f"  def test_{n}(self, shared, wide): assert shared and wide; {special.get(n, '')}\n"
            for n in range(20)
        ]
        files[f"test_{name}.py"] = f"{head}class TestSome:\n{''.join(tests)}"
    files["test_it.py"] = f"{head}def test_it(shared, own): assert {check}"
    return write(folder / "project", files)


def test_scouting_stops_soon_after_the_polluter_and_upsets_no_other_test(tmp_path, lean_python):
    repo = scouted_suite(tmp_path, "random.seed(1)", "random.random() != 0.13436424411240122")
    with runner_of(repo, lean_python) as runner:
        run = Provocation(runner.tests({}), load_all=True)
        *earlier, last = runner.scout(run, "failed", 300).outcomes.items()
        log = Counter((tmp_path / "log").read_text().split())
        assert runner.scout(run, "failed", -1).outcomes == {run.order[0]: "passed", TEST: "passed"}
    assert last == (TEST, "failed")
    assert 23 <= len(earlier) <= 32
    assert {outcome for _, outcome in earlier} == {"passed"}
    assert log["shared"] == log["/shared"] == 1
    assert log["own"] == log["/own"] > 1
    assert log["wide"] == log["/wide"]


def test_beside_a_thread_a_scout_sets_up_nothing_twice_and_finds_a_setter(tmp_path, lean_python):
    thread = "threading.Thread(target=time.sleep, args=[300], daemon=True).start()"
    repo = scouted_suite(tmp_path, "os.environ['X'] = '1'", "'X' in os.environ", thread)
    with runner_of(repo, lean_python) as runner:
        runner.scout(Provocation(runner.tests({}), load_all=True), "passed", 300)
        assert (tmp_path / "log").read_text().split().count("wide") == 4
        orders = Orders(runner, Provocation([TEST], load_all=True), "passed", {}, set())
        assert orders.scouted(1e-3) is None
        assert orders.scouted(300) == ["test_b.py::TestSome::test_2", TEST]
