"""Each cause and each kind of state, from the test's name to a command that fails."""

import random
import tempfile
from pathlib import Path

import pytest

from flakeproof_shared.messages.runs import PytestOrder
from tests.healer.projects import run_heal, shell, write

SHOP = """
    import contextvars, datetime, decimal, functools, itertools, os, sqlite3, threading

    SEEN = {}

    @functools.lru_cache
    def mode():
        return os.environ.get("MODE", "plain")

    def note(item, notes=[]):
        notes.append(item)
        return len(notes)

    def half(n):
        decimal.getcontext().prec = 3
        return n / 2

    def third():
        return str(decimal.Decimal(1) / 3)

    ids, local, db = itertools.count(), threading.local(), sqlite3.connect(":memory:")
    user = contextvars.ContextVar("user", default="guest")
    """
HEAD = "import datetime, logging, os, random, sys, threading, time, uuid\nimport pytest, shop\n"
# The victim's body, the rest of the file, the cause and the state.
CASES = {
    "cache": (
        "assert shop.mode() == 'plain'",
        "def test_other(monkeypatch): monkeypatch.setenv('MODE', 'x'); shop.mode()",
        "polluted",
        "the cache of shop.mode",
    ),
    "logger": (
        "assert logging.getLogger('shop').isEnabledFor(logging.ERROR)",
        "def test_other(): logging.getLogger('shop').setLevel(99)",
        "polluted",
        "logging.getLogger('shop').level",
    ),
    "file": (
        "assert open('data/a.txt').read() == 'a'",
        "def test_other(): open('data/a.txt', 'w').write('new')",
        "polluted",
        "the file data/a.txt",
    ),
    "default argument": (
        "assert shop.note(1) == 1",
        "",
        "non_idempotent",
        "shop.note.__defaults__[0]",
    ),
    "counter": ("assert next(shop.ids) == 0", "", "non_idempotent", "shop.ids"),
    "database": ("shop.db.execute('create table t (x)')", "", "non_idempotent", "shop.db"),
    "thread-local": (
        "assert not hasattr(shop.local, 'x'); shop.local.x = 1",
        "",
        "non_idempotent",
        "shop.local.x",
    ),
    "context variable": (
        "assert shop.user.get() == 'guest'; shop.user.set('root')",
        "",
        "non_idempotent",
        "shop.user",
    ),
    "module": (
        "assert 'colorsys' not in sys.modules; import colorsys",
        "",
        "non_idempotent",
        "sys.modules['colorsys']",
    ),
    "generator seeded once": (
        "assert random.random() < 0.2",
        "random.seed(1)",
        "non_idempotent",
        "the random generator",
    ),
    "seed": (
        "assert random.random() < 0.7",
        "def test_other(): random.random()",
        "random",
        "the random seed",
    ),
    "entropy": ("assert uuid.uuid4().int % 2", "", "random", "the random seed"),
    "listing": (
        "assert os.listdir('data') == ['a.txt', 'b.txt']",
        "",
        "iteration_order",
        "the order of directory listings",
    ),
    "time zone": (
        "assert datetime.datetime.fromtimestamp(0).year == 1970",
        "",
        "clock",
        "the time zone",
    ),
    "date": (
        "now = datetime.datetime.now(); now.replace(year=now.year + 1)",
        "",
        "clock",
        "the date and time",
    ),
}


def diagnose(folder, victim, rest="", **files):
    tests = f"{HEAD}def test_victim(): {victim}\n{rest}\n"
    data = {"data/a.txt": "a", "data/b.txt": "b"}
    write(folder, {"shop.py": SHOP, "test_shop.py": tests, **data, **files})
    result = run_heal(folder, goal="diagnose")
    assert (result.outcome, result.patch) == ("diagnosed", None), result.reason
    assert shell(result.reproduce, folder) == 1
    return result


@pytest.mark.parametrize(("victim", "rest", "cause", "state"), CASES.values(), ids=CASES)
def test_the_cause_and_the_state_are_named(tmp_path, victim, rest, cause, state):
    result = diagnose(tmp_path, victim, rest)
    assert (result.cause, result.state) == (cause, state)
    assert result.changed_at.startswith(f"test_shop.py:{4 if cause == 'polluted' else 3}")
    assert result.product_fault is None


def test_pollution_by_import_is_traced_to_its_file_and_line(tmp_path):
    files = {
        "test_y.py": "def test_y(): pass",
        "test_z.py": "import shop\nshop.SEEN['z'] = 1\ndef test_z(): pass",
    }
    result = diagnose(tmp_path, "assert not shop.SEEN", **files)
    assert (result.cause, result.related_test) == ("polluted", "test_z.py")
    assert (result.state, result.changed_at) == ("shop.SEEN['z']", "test_z.py:2")


def test_leaning_on_the_side_effect_of_a_query_is_the_products_fault(tmp_path):
    result = diagnose(
        tmp_path, "assert shop.third() == '0.333'", "def test_other(): assert shop.half(2)"
    )
    assert (result.cause, result.state) == ("brittle", "the decimal context")
    assert "shop.py:14" in result.product_fault
    assert run_heal(tmp_path).patch is None


def test_what_a_test_leaves_in_the_machines_tmp_is_named_and_removed():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name).resolve()
        (folder / "ours").touch()
        tests = f"""
            import os
            def test_victim():
                open("{folder}/ours", "a").close()
                os.mkdir("{folder}/out")
            """
        result = run_heal(write(folder / "project", {"test_it.py": tests}), goal="diagnose")
        assert (result.cause, result.state) == ("non_idempotent", f"the folder {folder}/out")
        assert sorted(path.name for path in folder.iterdir()) == ["ours", "project"]


def test_state_that_cannot_be_put_back_is_not_blamed_on_a_condition(tmp_path):
    tests = f"import os\ndef test_victim(): assert not os.system('mkdir {tmp_path}/out')"
    result = run_heal(write(tmp_path / "project", {"test_it.py": tests}), goal="diagnose")
    assert (result.outcome, result.reproduce) == ("error", None)
    assert "outside the sandbox" in result.reason


def test_the_seed_that_pytest_randomly_had_in_ci_is_replayed(tmp_path):
    """The plugin here has pytest-randomly's options, and seeds as it does."""
    plugin = """
        import random
        def pytest_addoption(parser):
            parser.addoption("--randomly-seed", type=int, default=0)
            parser.addoption(
                "--randomly-dont-reset-seed", action="store_false", dest="randomly_reset_seed"
            )
        def pytest_runtest_setup(item):
            if item.config.option.randomly_reset_seed:
                random.seed(item.config.option.randomly_seed)
        """
    unlucky = random.Random(123456).random()
    files = {
        "pytest.ini": "[pytest]\naddopts = -p reseeding",
        "reseeding.py": plugin,
        "test_it.py": f"import random\ndef test_victim(): assert random.random() != {unlucky}",
    }
    recorded = PytestOrder(workers=[], seeds={"randomly_seed": "123456"})
    repair = run_heal(write(tmp_path, files), goal="diagnose", recorded=recorded)
    assert (repair.cause, shell(repair.reproduce, tmp_path)) == ("random", 1)
    assert "--randomly-seed=123456" in repair.reproduce


def test_the_order_that_ci_recorded_finds_what_no_search_would(tmp_path):
    """Only the three others in one order, which is neither theirs nor its reverse, do harm."""
    others = "".join(f"def test_{name}(): RAN.append('{name}')\n" for name in "abc")
    victim = "def test_victim(): assert RAN != ['b', 'a', 'c']\n"
    repo = write(tmp_path, {"test_shop.py": f"RAN = []\n{victim}{others}"})
    workers = [["test_shop.py::gone"], [f"test_shop.py::test_{n}" for n in (*"bac", "victim")]]
    recorded = PytestOrder(workers=workers, seeds={"PYTHONHASHSEED": "7"})
    repair = run_heal(repo, goal="diagnose", recorded=recorded)
    assert (repair.cause, shell(repair.reproduce, repo)) == ("polluted", 1)


def test_the_command_turns_off_distribution_and_the_reruns_of_a_mark(tmp_path):
    files = {
        "pytest.ini": "[pytest]\naddopts = -p options --dist=loadfile\n",
        "options.py": """
            def pytest_addoption(parser):
                parser.addoption("--dist", default="no")
                parser.addoption("--only-rerun")
            """,
        "test_it.py": """
            import pytest
            SEEN = []
            @pytest.mark.flaky(reruns=2)
            def test_victim():
                SEEN.append(1)
                assert SEEN == [1]
            """,
    }
    command = run_heal(write(tmp_path, files), goal="diagnose").reproduce
    assert "--dist=no" in command
    assert "--only-rerun=" in command
