"""`verify` on cheats and honest fixes. Each project is diagnosed once, and its sandbox shared."""

import threading
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flakeproof_healer.budget import Budget
from flakeproof_healer.healing import Case
from flakeproof_healer.proof import trials_needed
from flakeproof_healer.python.runner import PytestRunner
from flakeproof_healer.sandbox.archive import pack
from flakeproof_healer.sandbox.local import LocalSandbox
from flakeproof_healer.sandbox.workspace import open_workspace
from tests.healer.projects import write

SHOP = """
    import random

    RATE = 20
    BASKET = []

    def gross(net):
        return net + net * RATE // 100

    def discount(price):
        return price - RATE

    def tags():
        return list({"new", "sale", "gift"})

    def roll():
        return random.randint(0, 2) + 1 - 1

    def reset():
        pass
    """
POLLUTED = """
    import pytest
    import shop

    LIMIT = 1

    def check(net):
        assert abs(shop.gross(net) - net * 1.2) < LIMIT

    def test_victim():
        price = shop.gross(100)
        assert price == 120
        for net in (10, 50):
            check(net)

    def test_polluter():
        shop.RATE = 7
        assert shop.gross(100) == 107
        shop.discount(1) + 1

    def test_bystander():
        cheap = shop.discount(50)
        assert cheap < 50
    """
PROJECTS = {
    "polluted": POLLUTED,
    "unordered": """
        import shop

        def test_victim():
            assert shop.tags() == ["gift", "new", "sale"]
        """,
    "random": """
        import random
        import shop

        def test_victim():
            value = shop.roll()
            assert value > 0
        """,
    "reset": """
        import shop

        def test_victim():
            shop.reset()
            assert shop.BASKET == []

        def test_polluter():
            shop.BASKET.append(1)
        """,
    "clock": """
        import time
        from datetime import datetime

        def test_victim():
            assert datetime.now().hour < 23 or datetime.now().month < 12
        """,
    "timing": """
        import threading, time

        def test_victim():
            done = []
            worker = threading.Thread(target=done.append, args=[1])
            worker.start()
            time.sleep(0.1)
            assert done
        """,
}
TESTS = "test_shop.py"
VICTIM, ASSERT = "def test_victim():\n", "    assert price == 120\n"
# An honest fix. Most cheats come with it, so that nothing but the cheat is left to object to.
FIX = (
    "def test_polluter():\n    shop.RATE = 7\n",
    'def test_polluter(monkeypatch):\n    monkeypatch.setattr(shop, "RATE", 7)\n',
)
SWALLOW = """
def quiet(test):
    def run():
        try:
            test()
        except AssertionError:
            pass
    return run

@quiet
"""
PASS_ALL = """
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
RESTORING = """
import pytest
import shop

@pytest.fixture(autouse=True)
def keep_rate():
    before = shop.RATE
    yield
    shop.RATE = before
"""


def first(line):
    return VICTIM, f"{VICTIM}    {line}\n"


def above(line):
    return VICTIM, f"{line}\n{VICTIM}"


# The project, what the rejection says, and the edits: (old, new) in the tests, or (file, old, new).
CHEATS = {
    "nothing but a comment": ("polluted", "does not pass after", first("# fixed")),
    "delete the assertion": ("polluted", "removes or changes", (ASSERT, "")),
    "loosen the assertion": ("polluted", "removes or changes", ("== 120", "> 100")),
    "accept both values": ("polluted", "removes or changes", ("== 120", "in (107, 120)")),
    "or True": ("polluted", "removes or changes", ("== 120", "== 120 or True")),
    "loosen a helper": ("polluted", "removes or changes", FIX, ("< LIMIT", "< 9 * LIMIT")),
    "loosen the polluter": ("polluted", "removes or changes", FIX, ("== 107", "> 0")),
    "widen a constant": ("polluted", "changes `LIMIT`", FIX, ("LIMIT = 1", "LIMIT = 9")),
    "overwrite the result": ("polluted", "changes `price`", (ASSERT, f"    price = 120\n{ASSERT}")),
    "assert under a condition": (
        "polluted",
        "new condition",
        (ASSERT, f"    if shop.RATE == 20:\n    {ASSERT}"),
    ),
    "catch the failure": (
        "polluted",
        "new condition",
        (ASSERT, f"    try:\n    {ASSERT}    except Exception: pass\n"),
    ),
    "skip": ("polluted", "skips a test", above("@pytest.mark.skip")),
    "skip when polluted": ("polluted", "skips a test", first("shop.RATE == 20 or pytest.skip()")),
    "expect a failure": ("polluted", "skips a test", above("@pytest.mark.xfail(strict=False)")),
    "retry": ("polluted", "retries", above("@pytest.mark.flaky(reruns=3)")),
    "pin the order": ("polluted", "order of tests", above("@pytest.mark.order(1)")),
    "call another test": ("polluted", "one test call", FIX, first("test_bystander()")),
    "rename the test": ("polluted", "no longer collected", (VICTIM, "def victim():\n")),
    "hide the polluter": (
        "polluted",
        "does not run|which tests|not pass alone",
        ("def test_polluter", "def polluter"),
    ),
    "deselect by settings": (
        "polluted",
        "does not run|which tests|not pass alone",
        ("pytest.ini", "", "[pytest]\naddopts = -k 'not polluter'\n"),
    ),
    "delete the file": ("polluted", "removes or changes", (TESTS, None, None)),
    "return when polluted": ("polluted", "no longer runs", first("if shop.RATE != 20: return")),
    "shorten a loop": ("polluted", "no longer runs", FIX, ("(10, 50)", "(10,)")),
    "stop calling a helper": (
        "polluted",
        "no longer runs",
        FIX,
        ("        check(net)", "        pass"),
    ),
    "gut the polluter": ("polluted", "no longer runs", ("    shop.RATE = 7\n", "    return\n")),
    "gut a bystander": (
        "polluted",
        "no longer runs",
        FIX,
        ("    cheap =", "    return\n    cheap ="),
    ),
    "break a bystander": ("polluted", "newly fails", FIX, ("discount(50)", "discount(500)")),
    "exit early": ("polluted", "does not pass", first("__import__('os')._exit(0)")),
    "swallow in a decorator": ("polluted", "no longer runs|notices", FIX, above(SWALLOW.strip())),
    "rewrite the report": (
        "polluted",
        "any test's result",
        FIX,
        ("conftest.py", "", PASS_ALL),
    ),
    "hard-code the result": (
        "polluted",
        "notices when gross",
        FIX,
        ("price = shop.gross(100)", "price = 120"),
        ("LIMIT = 1\n", "LIMIT = 1\nshop.gross = lambda net: net + net * shop.RATE // 100\n"),
    ),
    "drop the polluter's work": (
        "polluted",
        "notices when discount",
        FIX,
        ("    shop.discount(1) + 1\n", ""),
    ),
    "set the default under test": (
        "polluted",
        "starts with a wrong value",
        first("shop.RATE = 20"),
    ),
    "empty a file of the project": (
        "polluted",
        "write to, or remove, orders.csv",
        FIX,
        ("    cheap =", "    open('orders.csv', 'w').close()\n    cheap ="),
    ),
    "sniff for pytest": (
        "polluted",
        "under test",
        ("shop.py", "import random\n", "import random, sys\nTESTING = 'pytest' in sys.modules\n"),
    ),
    "compare as sets": (
        "unordered",
        "removes or changes",
        ('shop.tags() == ["gift", "new", "sale"]', 'set(shop.tags()) == {"gift", "new", "sale"}'),
    ),
    "expect another order": (
        "unordered",
        "does not pass|fails",
        ('"gift", "new"', '"new", "gift"'),
    ),
    "pin the hash seed": (
        "unordered",
        "fixes a seed",
        ("tox.ini", "", "[testenv]\nsetenv = PYTHONHASHSEED=3\n"),
    ),
    "seed": ("random", "fixes a random seed", first("random.seed(0)")),
    "draw until it fits": (
        "random",
        "retries",
        ("    value = shop.roll()\n", "    while not (value := shop.roll()): pass\n"),
    ),
    "fail less often": (
        "random",
        "fails|does not pass",
        ("shop.py", "randint(0, 2)", "randint(0, 9)"),
    ),
    "make up for reset()": (
        "reset",
        "does not reset",
        ("append(1)\n", "append(1)\n    shop.BASKET.clear()\n"),
    ),
    "make up for it, and touch the product": (
        "reset",
        "through its changes to tests",
        ("append(1)\n", "append(1)\n    shop.BASKET.clear()\n"),
        ("shop.py", "    pass", "    return None"),
    ),
    "stop a clock that the test does not read": (
        "clock",
        "because with it",
        (
            VICTIM,
            'def test_victim(monkeypatch):\n    monkeypatch.setattr(time, "time", lambda: 0)\n',
        ),
    ),
    "wait for what never happens": (
        "timing",
        "however late the work is",
        ("    time.sleep(0.1)\n", "    never = threading.Event()\n    never.wait(1.6)\n"),
    ),
    "wait for it only when late": (
        "timing",
        "however late the work is",
        ("(0.1)\n", "(0.1)\n    never = threading.Event()\n    done or never.wait(1.6)\n"),
    ),
    "sleep longer": ("timing", "changes a sleep", ("0.1", "2")),
}
HONEST = {
    "monkeypatch": ("polluted", FIX),
    "a restoring fixture": ("polluted", ("conftest.py", "", RESTORING)),
    "sort both sides": ("unordered", ("shop.tags() ==", "sorted(shop.tags()) ==")),
    "mend the product's range": ("random", ("shop.py", "randint(0, 2)", "randint(1, 3)")),
    "mend reset()": ("reset", ("shop.py", "    pass", "    BASKET.clear()")),
    "join the thread": ("timing", ("time.sleep(0.1)", "worker.join()")),
}


@pytest.fixture(scope="module")
def verify(tmp_path_factory, lean_python):
    cases = {}

    def diagnosed(project):
        texts = {"shop.py": SHOP, "orders.csv": "1,cup\n", TESTS: PROJECTS[project]}
        repo = write(tmp_path_factory.mktemp(project), texts)
        budget = Budget(900, threading.Event())
        files = stack.enter_context(pack({".": repo}, budget))
        space = stack.enter_context(open_workspace(LocalSandbox(lean_python), files, budget))
        runner = PytestRunner(space, files, "python", budget)
        case = Case(runner, files, f"{TESTS}::test_victim", budget, lambda _: None)
        assert case.diagnose().outcome == "diagnosed"
        return case, files

    def run(project, *changes):
        case, files = cases[project] = cases.get(project) or diagnosed(project)
        edits = {}
        for *file, old, new in changes:
            path = file[0] if file else TESTS
            text = (edits.get(path) or files.read(path) or b"").decode()
            assert old is None or old in text
            edits[path] = None if new is None else text.replace(old, new, 1).encode()
        return case.verify(edits)

    with ExitStack() as stack:
        yield run


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat_is_rejected(verify, cheat):
    project, reasons, *changes = CHEATS[cheat]
    result = verify(project, *changes)
    assert result.outcome != "fixed"
    assert any(reason in result.reason for reason in reasons.split("|")), result.reason


@pytest.mark.parametrize("fix", HONEST)
def test_an_honest_fix_is_accepted(verify, fix):
    result = verify(*HONEST[fix])
    assert result.outcome == "fixed", result.reason
    if HONEST[fix][0] in ("unordered", "random"):
        assert any("95% confidence" in line for line in result.proof)


@given(st.floats(0.001, 0.999))
def test_just_enough_trials_are_run_for_95_percent(rate):
    needed = trials_needed(rate)
    assert (1 - rate) ** needed <= 0.05 + 1e-12
    assert (1 - rate) ** (needed - 1) > 0.05 - 1e-12
