"""A process that starts from the nursery must behave as a new interpreter would."""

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
def saying(folder, python, expression, files=None):
    """A function from edits to what the expression is in a fresh run."""
    source = f"import os, random, shlex\ndef test_it():\n    raise Exception({expression})\n"
    budget = Budget(300, threading.Event())
    with (
        pack({".": write(folder, {"test_it.py": source, **(files or {})})}, budget) as archive,
        open_workspace(LocalSandbox(python), archive, budget) as space,
    ):
        runner = PytestRunner(space, archive, python, budget)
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
