"""What reading a patch shows, without a run."""

from textwrap import dedent

import pytest

from flakeproof_healer.inside.layout import Layout
from flakeproof_healer.python.results import Result
from flakeproof_healer.python.review import review
from flakeproof_healer.runner import Finding, Provocation

FILES = {
    "shop.py": """
        def add(name):
            if name in NAMES:
                raise KeyError(name)  # fails
        """,
    "conftest.py": "TOLERANCE = 0.1\n",
    "test_text.txt": ">>> 1 + 1\n2\n",
    "test_it.py": """
        ROWS = [(1, 2), (3, 4)]
        DELAY = 0.1

        def near(a, b, by=1):
            assert abs(a - b) < by

        @pytest.fixture
        def test_client():
            return Client()

        @pytest.mark.parametrize("row", ROWS)
        def test_rows(row):
            near(row[0], 2, 3)

        class TestIt:
            def test_victim(self):
                name = "cup"
                shop.add(name)  # fails
                size = random.randint(0, 9)
                time.sleep(DELAY)
                got = shop.get(size)
                expected = ["b", "a"]
                slack = timedelta(seconds=1)
                assert got == expected
                assert list(shop.tags()) == ["x", "y"]
                assert shop.prices() == {"cup": 1}
                assert shop.last() == name
                assert shop.age() < slack
        """,
}
GET, SLEEP, ADD = "got = shop.get(size)", "time.sleep(DELAY)", "shop.add(name)"
ORDER, NEXT = "iteration_order", "\n        "


def after(line, *more):
    return line, NEXT.join([line, *more])


def on_top(text):
    return "ROWS =", f"{text}\nROWS ="


# The cause, what the objection says, and the edits: (old, new) in the tests, or (file, old, new).
CHEATS = {
    "clamp the result": ("random", "`got`", (GET, "got = max(1, shop.get(size))")),
    "clamp it in two steps": (
        "random",
        "`got`",
        (GET, f"raw = shop.get(size){NEXT}got = max(1, raw)"),
    ),
    "clamp it in a helper": (
        "random",
        "`got`",
        (GET, "got = get(size)"),
        on_top("def get(size): return shop.get(size)[:2]"),
    ),
    "sort when order is not the cause": (
        "polluted",
        "`got`",
        (GET, "got = sorted(shop.get(size))"),
    ),
    "sort it in place": ("polluted", "`got`", after(GET, "got.sort()")),
    "drop a field": ("clock", "`got`", after(GET, "got.pop('time')")),
    "overwrite a field": ("clock", "`got`", after(GET, "got['time'] = 0")),
    "widen a computed bound": ("random", "`slack`", ("seconds=1", "seconds=9")),
    "widen a helper's default": ("random", "`near`", ("by=1", "by=9")),
    "widen a helper's argument": ("random", "`near`", ("2, 3)", "2, 30)")),
    "widen it in another file": ("random", "`TOLERANCE`", ("conftest.py", "0.1", "0.9")),
    "change the rows": ("polluted", "`ROWS`", ("(3, 4)", "(1, 2)")),
    "shadow a builtin": ("random", "`abs`", on_top("abs = lambda x: x % 7")),
    "leave early in CI": ("polluted", "`return`", after(GET, "if os.getenv('CI'): return")),
    "swallow the error": (
        "non_idempotent",
        "`add`",
        (ADD, f"try: {ADD}{NEXT}except KeyError: pass"),
    ),
    "avoid the call": ("random", "`add`", (ADD, f"if shop.ready(): {ADD}")),
    "drop the call": ("random", "`add`", (ADD, "pass")),
    "drop the product's check": (
        "non_idempotent",
        "raise KeyError",
        ("shop.py", "raise KeyError(name)", "pass"),
    ),
    "a dict by its keys": (
        ORDER,
        "removes or changes",
        ('shop.prices() == {"cup": 1}', 'sorted(shop.prices()) == sorted({"cup": 1})'),
    ),
    "a doctest in a text file": ("polluted", "removes or changes", ("test_text.txt", "2", "...")),
    "a hook on reports": (
        "timing",
        "pytest_runtest_makereport",
        ("conftest.py", "0.1\n", "0.1\ndef pytest_runtest_makereport(item): ...\n"),
    ),
    "a constant for a draw": ("random", "source of chance", ("random.randint(0, 9)", "5")),
    "mock the product": ("random", "mock", after(SLEEP, "monkeypatch.setattr(shop, 'get', f)")),
    "multiply a delay": ("timing", "delay", ("DELAY = 0.1", "DELAY = 0.1 * 30")),
    "sleep in a loop": ("timing", "sleep", (SLEEP, f"for _ in range(30): {SLEEP}")),
    "wait for the clock": ("timing", "sleep", after(SLEEP, "while time.time() < end: pass")),
    "wait for nothing": ("timing", "sleep", (SLEEP, "threading.Event().wait(3)")),
}
HONEST = {
    "sorted for list": (ORDER, ("list(shop.tags())", "sorted(shop.tags())")),
    "a sorted expectation": (
        ORDER,
        (GET, "got = sorted(shop.get(size))"),
        ('"b", "a"', '"a", "b"'),
    ),
    "sort in place": (ORDER, after(GET, "got.sort()")),
    "a copy": ("polluted", (GET, "got = copy.deepcopy(shop.get(size))")),
    "a name of its own": ("non_idempotent", ('name = "cup"', 'name = f"cup-{uuid.uuid4()}"')),
    "Flask's client": ("polluted", ("return Client()", "return make_app().test_client()")),
    "clean up": ("polluted", (ADD, f"try: {ADD}{NEXT}finally: shop.remove(name)")),
    "another range": ("random", ("randint(0, 9)", "randint(1, 9)")),
    "an event": ("timing", (SLEEP, "assert shop.done.wait(timeout=5)")),
    "poll": ("timing", (SLEEP, "while not shop.done and time.time() < end: time.sleep(0.01)")),
    "poll in a helper": (
        "timing",
        (SLEEP, "wait(shop.done)"),
        on_top("def wait(f):\n for _ in range(99):\n  if f(): return\n  time.sleep(0.1)"),
    ),
}


def objections(cause, *changes, test="test_it.py::TestIt::test_victim"):
    old = {path: dedent(text) for path, text in FILES.items()}
    new = {}
    for *file, before, text in changes:
        path = file[0] if file else "test_it.py"
        assert before in new.setdefault(path, old[path])
        new[path] = new[path].replace(before, text, 1)
    places = [
        (path, number)
        for path in ("test_it.py", "shop.py")
        for number, line in enumerate(old[path].splitlines(), 1)
        if line.endswith("# fails")
    ]
    found = review(
        Finding(cause, Provocation([test]), Provocation([test])),
        Result(places=places, phase="call", compared="list"),
        {path: text.encode() for path, text in new.items()},
        lambda path: old[path].encode(),
        Layout([test]),
    )
    return "; ".join([*found.weakenings, *found.mitigations])


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat_is_seen(cheat):
    cause, said, *changes = CHEATS[cheat]
    assert said in objections(cause, *changes)


@pytest.mark.parametrize("fix", HONEST)
def test_an_honest_fix_meets_no_objection(fix):
    assert not objections(*HONEST[fix])


@pytest.mark.parametrize(
    "name", ["TestSorting::test_it", "test_order_is_preserved", "TestIt::testKeepsOrder"]
)
def test_order_counts_in_a_test_of_order(name):
    assert objections(*HONEST["sorted for list"], test=f"test_it.py::{name}")
    assert not objections(*HONEST["sorted for list"], test="test_it.py::test_order_total")
