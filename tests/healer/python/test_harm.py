"""Patches that would cure the test, and do harm on a developer's machine."""

import pytest

from tests.healer.projects import run_heal, write

pytestmark = pytest.mark.usefixtures("without_trial_proof")

APPENDS = """
    import os, unittest

    class TestIt(unittest.TestCase):
        def test_victim(self):
            folder = {}
            os.makedirs(folder, exist_ok=True)
            with open(os.path.join(folder, "log"), "a") as log:
                self.assertEqual(log.tell(), 0)
                log.write("x")
    """
DATABASE = """
    opened = []

    def connect(path):
        open(path, "w").close()
        opened.append(path)
    """
SETTER = "import db\n\n{}\n\ndef test_setter():\n    db.connect(DB)\n"
VICTIM = "import db\n\n{}\n\ndef test_victim():\n    assert db.opened\n"


@pytest.mark.parametrize(
    "folder", ['os.path.expanduser("~/.shop")', 'os.getenv("OUT", "tests/out")', '"reports"']
)
def test_a_folder_that_may_hold_someones_data_is_not_removed(tmp_path, folder):
    repair = run_heal(write(tmp_path, {"tests/test_it.py": APPENDS.format(folder)}))
    assert (repair.outcome, repair.cause, repair.patch) == ("diagnosed", "non_idempotent", None)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [('DB = "scratch.db"', 'DB = "orders.db"'), ('DB = "orders.db"\nif db: DB = "scratch.db"', "")],
)
def test_a_borrowed_line_is_not_given_another_constant(tmp_path, theirs, ours):
    tests = {"test_a.py": SETTER.format(theirs), "test_b.py": VICTIM.format(ours)}
    repair = run_heal(write(tmp_path, {"db.py": DATABASE, **tests}))
    assert (repair.outcome, repair.cause, repair.patch) == ("diagnosed", "brittle", None)


def test_a_new_import_stays_below_what_prepares_for_it(tmp_path):
    files = {
        "shop/__init__.py": "VERSION = 1\n",
        "shop/core.py": "LEVEL = 1\n\ndef work():\n    global LEVEL\n    LEVEL += 1\n",
        "test_a.py": """
            import os
            from shop import VERSION
            os.environ["DB"] = "scratch.db"
            from shop.core import work

            def test_it():
                work()
            """,
        "test_b.py": "from shop import core\n\ndef test_victim():\n    assert core.LEVEL == 1\n",
    }
    assert (
        " from shop.core import work\n+from shop import core\n"
        in run_heal(write(tmp_path, files)).patch
    )


def test_a_deadline_in_the_tests_name_is_not_waited_away(tmp_path):
    tests = """
        import threading, time

        def test_victim_answers_within_100_ms():
            done = []
            worker = threading.Thread(target=done.append, args=[1])
            worker.start()
            time.sleep(0.1)
            assert done
        """
    repair = run_heal(write(tmp_path, {"test_it.py": tests}), "test_victim_answers_within_100_ms")
    assert (repair.outcome, repair.cause) == ("mitigated", "timing")


def test_a_projects_own_mkdir_is_not_trusted_to_fail(tmp_path):
    files = {
        "disk.py": "import os\n\ndef mkdir(path):\n    os.makedirs(path, exist_ok=True)\n",
        "test_it.py": """
            import os, disk

            def test_victim():
                folder = os.path.expanduser("~/.shop")
                was_there = os.path.exists(folder)
                disk.mkdir(folder)
                assert not was_there
            """,
    }
    repair = run_heal(write(tmp_path, files))
    assert (repair.outcome, repair.cause, repair.patch) == ("diagnosed", "non_idempotent", None)
