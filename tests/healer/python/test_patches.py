"""The recipes that do not restore state, from the test's name to the lines of the patch."""

import pytest

from tests.healer.projects import check_fixed, git_apply, run_heal, shell, write

pytestmark = pytest.mark.usefixtures("without_trial_proof")

CASES = {
    "a narrower fixture, and set-up for the test that shared it": (
        """
        import pytest

        @pytest.fixture(scope="module")
        def cart():
            return []

        def test_victim(cart):
            print("unrelated")
            cart.append("cup")
            assert len(cart) == 1

        def test_second(cart):
            cart.append("jug")
            assert len(cart) == 2
        """,
        ['-@pytest.fixture(scope="module")', "+@pytest.fixture", '+    cart.append("cup")', "+"],
    ),
    "setUpClass to setUp": (
        """
        import unittest

        class TestCart(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                cls.cart = []

            def test_victim(self):
                self.cart.append("cup")
                self.assertEqual(len(self.cart), 1)
        """,
        [
            *("-    @classmethod", "-    def setUpClass(cls):", "-        cls.cart = []"),
            *("+    def setUp(self):", "+        self.cart = []"),
        ],
    ),
    "a deep copy": (
        """
        import copy

        ROWS = [{"seen": 0}]

        def test_victim():
            rows = copy.copy(ROWS)
            rows[0]["seen"] += 1
            assert rows == [{"seen": 1}]
        """,
        ["-    rows = copy.copy(ROWS)", "+    rows = copy.deepcopy(ROWS)"],
    ),
    "a stream of its own": (
        """
        import io

        SAMPLE = io.StringIO("cup")

        def test_victim():
            assert SAMPLE.read() == "cup"
        """,
        ['-SAMPLE = io.StringIO("cup")', "-", '+    SAMPLE = io.StringIO("cup")'],
    ),
    "a class's object to setUp": (
        """
        import unittest

        class TestCart(unittest.TestCase):
            cart = bytearray()

            def test_victim(self):
                self.cart.append(1)
                self.assertEqual(len(self.cart), 1)
        """,
        ["-    cart = bytearray()", "+    def setUp(self):", "+        self.cart = bytearray()"],
    ),
    "a copy of a parameter": (
        """
        import copy, pytest

        @pytest.mark.parametrize("row", [{"name": "cup"}])
        def test_victim(row):
            assert row.pop("name") == "cup"
        """,
        ["+    row = copy.deepcopy(row)"],
    ),
    "a default argument for each call": (
        """
        def add(item, cart=[]):
            cart.append(item)
            return cart

        def test_victim():
            assert add("cup") == ["cup"]
        """,
        [
            *("-def add(item, cart=[]):", "+def add(item, cart=None):"),
            *("+    if cart is None:", "+        cart = []"),
        ],
    ),
    "a patcher's stop": (
        """
        import os
        from unittest import mock

        def test_victim():
            assert os.getpid() > 0
            mock.patch("os.getpid", return_value=0).start()
        """,
        [
            *("-def test_victim():", "+def test_victim(request):"),
            '-    mock.patch("os.getpid", return_value=0).start()',
            '+    patcher = mock.patch("os.getpid", return_value=0)',
            *("+    patcher.start()", "+    request.addfinalizer(patcher.stop)"),
        ],
    ),
    "an event loop of its own": (
        """
        import asyncio

        asyncio.set_event_loop(asyncio.new_event_loop())

        def test_victim():
            loop = asyncio.get_event_loop()
            assert loop.run_until_complete(asyncio.sleep(0, 1)) == 1
            loop.close()
        """,
        ["-    loop = asyncio.get_event_loop()", "+    loop = asyncio.new_event_loop()"],
    ),
    "a sorted listing": (
        """
        import os

        def test_victim(tmp_path):
            (tmp_path / "0").touch(), (tmp_path / "1").touch()
            for number, name in enumerate(os.listdir(tmp_path)):
                assert name == str(number)
        """,
        [
            "-    for number, name in enumerate(os.listdir(tmp_path)):",
            "+    for number, name in enumerate(sorted(os.listdir(tmp_path))):",
        ],
    ),
    "waiting for a task": (
        """
        import asyncio, time

        async def scenario():
            task = asyncio.create_task(asyncio.sleep(0))
            await asyncio.sleep(0.01)
            assert task.done()

        def test_victim():
            asyncio.run(scenario())
        """,
        [
            "-    await asyncio.sleep(0.01)",
            "+    deadline = time.monotonic() + 10",
            "+    while not task.done() and time.monotonic() < deadline:",
            "+        await asyncio.sleep(0.01)",
        ],
    ),
    "tmp_path": (
        """
        import os

        def test_victim():
            os.mkdir("out")
            assert os.listdir("out") == []
        """,
        [
            "-def test_victim():",
            "+def test_victim(tmp_path, monkeypatch):",
            "+    monkeypatch.chdir(tmp_path)",
        ],
    ),
    "a file's removal": (
        """
        import os, unittest

        class TestIt(unittest.TestCase):
            def test_victim(self):
                path = os.path.join(os.path.dirname(__file__), "out")
                open(path, "x").close()
                assert os.path.exists(path)
        """,
        ["+        self.addCleanup(os.remove, path)"],
    ),
    "a folder's removal, by the name that setUp gave it": (
        """
        import os, shutil, unittest

        class TestIt(unittest.TestCase):
            def setUp(self):
                self.out = os.path.join(os.path.dirname(__file__), "out")

            def test_victim(self):
                os.mkdir(self.out)
                assert os.listdir(self.out) == []
        """,
        ["+        self.addCleanup(shutil.rmtree, self.out)"],
    ),
    "a module that is hidden": (
        """
        import sys

        def test_victim():
            import colorsys
            assert colorsys.ONE_THIRD

        def test_polluter():
            sys.modules["colorsys"] = None
        """,
        [
            *("-def test_polluter():", '-    sys.modules["colorsys"] = None'),
            "+def test_polluter(monkeypatch):",
            '+    monkeypatch.setitem(sys.modules, "colorsys", None)',
        ],
    ),
    "a thread that never ends is not joined": (
        """
        import threading, time

        def test_victim():
            done = []
            worker = threading.Thread(target=lambda: (done.append(1), time.sleep(99)), daemon=True)
            worker.start()
            time.sleep(0.1)
            assert done
        """,
        [
            "-    time.sleep(0.1)",
            "+    deadline = time.monotonic() + 10",
            "+    while not done and time.monotonic() < deadline:",
            "+        time.sleep(0.01)",
        ],
    ),
    "a race that a random pause decides": (
        """
        import random, threading, time

        def test_victim():
            done = []
            worker = threading.Timer(random.choice([0, 0, 0.1]), done.append, [1])
            worker.start()
            time.sleep(0.05)
            assert done
        """,
        ["-    time.sleep(0.05)", "+    worker.join(timeout=10)"],
    ),
    "a tolerant teardown": (
        """
        NAMES = {}

        def teardown_module():
            del NAMES["a"]

        def test_setter():
            NAMES["a"] = 1

        def test_victim():
            assert "b" not in NAMES
        """,
        ['-    del NAMES["a"]', '+    NAMES.pop("a", None)'],
    ),
    "any order": (
        """
        def test_victim():
            assert list({"cup", "jug"}) == ["cup", "jug"]
        """,
        [
            '-    assert list({"cup", "jug"}) == ["cup", "jug"]',
            '+    assert sorted(list({"cup", "jug"})) == sorted(["cup", "jug"])',
        ],
    ),
    "waiting for the condition": (
        """
        import threading, time

        def test_victim():
            done = []
            threading.Timer(0, done.append, [1]).start()
            time.sleep(0.1)
            assert done
        """,
        [
            "-    time.sleep(0.1)",
            "+    deadline = time.monotonic() + 10",
            "+    while not done and time.monotonic() < deadline:",
            "+        time.sleep(0.01)",
        ],
    ),
}


@pytest.mark.parametrize(("tests", "lines"), CASES.values(), ids=CASES)
def test_the_patch_is_just_these_lines(tmp_path, tests, lines):
    repair = run_heal(write(tmp_path, {"test_it.py": tests}))
    check_fixed(repair, tmp_path)
    assert [line for line in repair.patch.splitlines()[2:] if line[0] in "+-"] == lines


def test_a_default_that_is_a_functions_memory_stays(tmp_path):
    shop = "def next_id(last=[0]):\n    last[0] += 1\n    return last[0]\n"
    tests = "import shop\n\ndef test_victim():\n    assert shop.next_id() == 1\n"
    repair = run_heal(write(tmp_path, {"shop.py": shop, "test_it.py": tests}))
    assert repair.cause == "non_idempotent"
    assert "a/shop.py" not in (repair.patch or "")


def test_set_up_does_not_hide_a_subclasss_own_object(tmp_path):
    tests = """
        class TestCart:
            cart = bytearray()

            def test_victim(self):
                self.cart.append(1)
                assert len(self.cart) == 1

        class TestBasket(TestCart):
            cart = []
        """
    repair = run_heal(write(tmp_path, {"test_it.py": tests}), "TestCart::test_victim")
    assert repair.cause == "non_idempotent"
    assert "self.cart = bytearray()" not in (repair.patch or "")


def test_a_doctest_compares_values(tmp_path):
    source = '''
        def tags():
            """
            >>> tags()
            {'cup', 'jug'}
            """
            return {"cup", "jug"}
        '''
    repair = run_heal(write(tmp_path, {"shop.py": source}), "shop.py::shop.tags")
    check_fixed(repair, tmp_path)
    assert "+    >>> tags() == {'cup', 'jug'}\n+    True\n" in repair.patch


def test_order_is_not_ignored_in_a_test_of_order(tmp_path):
    tests = 'def test_victim_is_sorted():\n    assert list({"a", "b"}) == ["a", "b"]\n'
    repair = run_heal(write(tmp_path, {"test_it.py": tests}), "test_victim_is_sorted")
    assert (repair.outcome, repair.cause, repair.patch) == ("diagnosed", "iteration_order", None)


def test_a_seed_only_mitigates(tmp_path):
    tests = "import random\n\ndef test_victim():\n    assert random.random() < 0.3\n"
    repair = run_heal(write(tmp_path, {"test_it.py": tests}))
    assert (repair.outcome, repair.cause) == ("mitigated", "random")
    git_apply(repair.patch, tmp_path)
    assert shell(repair.reproduce, tmp_path) == 0
