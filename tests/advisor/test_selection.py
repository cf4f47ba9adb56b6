import json
import shlex
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flakeproof.main import main
from flakeproof_advisor.selection import GONE, choose, rank
from flakeproof_advisor.selection.arguments import arguments_for
from flakeproof_advisor.selection.nearness import nearness
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.advice import RankedTest
from tests.advisor.histories import history_of
from tests.scorer.histories import Builder


def ranked(letters, changes=None, changed=()):
    builder = Builder()
    for at in range(max(map(len, letters.values()))):
        outcomes = {name: each[at] for name, each in letters.items() if each[at] != " "}
        builder.run(outcomes, suite=0, changed_files=(changes or {}).get(at, []))
    return rank(history_of(builder, letters), changed)


def test_real_failures_come_before_new_tests_flakes_and_steady_ones():
    letters = {
        "breaking": "..............FF",
        "broke once": "...............F",
        "new": "               .",
        "retried": "..f..f.f...f.f.f",
        "broke long ago": ".F..............",
        "steady": "................",
        "removed": "..........FF    ",
    }
    tests = ranked(letters)
    assert [test.name for test in tests] == list(letters)
    assert tests[2].reasons == ["it is new"]
    assert tests[-1].reasons == [GONE]


def test_a_habit_of_lone_failures_and_an_outage_are_discounted():
    letters = {"real": "..........F.", "habit": ".G..G..G..G.", "outage": "...........N"}
    assert ranked(letters)[0].name == "real"


def test_a_pass_on_the_same_commit_makes_a_flake():
    builder = Builder().run({"a": "F", "b": "F"}, 0).run({"a": ".", "b": "F"}, 0, commit="c0")
    first, second = rank(history_of(builder))
    assert (first.name, second.reasons) == ("b", ["flaked in 1 of 1 runs"])


def test_a_test_that_the_changed_file_has_broken_comes_first():
    letters = {"coupled": ".F..F..F..F.........", "recent": "..................F."}
    changes = {at: ["lib/tax.py", "README"] for at in (1, 4, 7, 10)} | {18: ["other.py"]}
    assert ranked(letters, changes)[0].name == "recent"
    first = ranked(letters, changes, ["./lib/tax.py"])[0]
    assert (first.name, first.reasons[-1]) == ("coupled", "4 of 4 changes to lib/tax.py broke it")


@pytest.mark.parametrize(
    ("name", "own", "namesake"),
    [
        ("tests.test_cart.TestAdd::test_a[x::y.py]", "tests/test_cart.py", "shop/cart.py"),
        ("a.CartTest$Empty::adds", "m/src/test/java/a/CartTest.java", "src/main/java/a/Cart.java"),
        ("chromium::cart.spec.ts::adds", "e2e/cart.spec.ts", "web\\Cart.tsx"),
    ],
)
def test_nearness_in_each_language(name, own, namesake):
    scores = [nearness([name, "other::x"], [path])[0] for path in (own, namesake, "shop/tax.py")]
    assert scores[0][0] > scores[1][0] > scores[2][0] == 0
    assert {other for _, other in scores} == {0}


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0.01, 9)), min_size=1), st.floats(0.1, 30))
def test_a_budget_is_kept_and_used(rows, budget):
    tests = [
        RankedTest(test_id=f"{n:016x}", name="t", risk=risk, seconds=seconds, reasons=[])
        for n, (risk, seconds) in enumerate(sorted(rows, reverse=True))
    ]
    chosen = choose(tests, None, budget)
    left = budget - sum(test.seconds for test in chosen)
    assert left > -1e-6
    assert chosen == [test for test in tests if test in chosen]
    assert all(test.seconds > left for test in tests if test.risk and test not in chosen)


@given(st.permutations(range(6)))
def test_the_order_of_arrival_changes_nothing(order):
    builder = Builder().runs("F.f", ("a",), suite=2).runs("F.F", ("b",), suite=2, run_id="7")
    expected = rank(history_of(builder))
    builder.parts = [builder.parts[at] for at in order]
    assert rank(history_of(builder)) == expected


def test_pytest_gets_no_option_and_no_file_outside_the_project():
    files = ["-p.py", "@args.py", "/tmp/a.py", ".tmp.a", "t/../../a.py", "C:/a.py", "a\n-p.py"]
    names = [f"{file}::test" for file in files]
    assert arguments_for("pytest", names, []) == ["./-p.py::test", "./@args.py::test"]


def test_maven_gets_methods_or_else_whole_classes():
    names = ["a.B::one", "a.B::two(int)[1]", "a.B::old[0]", "a.C::adds up", "a.D$In::deep"]
    assert arguments_for("maven", names, ["m/src/test/java/a/NewTest.java"])[0] == (
        "-Dtest=a.NewTest,a.NewTest$*,a.C,a.C$*,a.B#one+two+old+old[*],a.D$In#deep"
    )


def test_playwright_gets_titles_as_text():
    (grep,) = arguments_for("playwright", ["webkit::a/b.spec.ts::cart \u203a costs $5 (net)"], [])
    tags = r"(?: @\S+)*"
    assert (
        grep
        == rf"--grep=/(?:^| )webkit a[/\\]b\.spec\.ts{tags} cart{tags} costs \$5 \(net\){tags}$/"
    )
    with pytest.raises(BadInput, match="none of the 1 selected"):
        arguments_for("playwright", ["a.B::one"], [])


SUITE = """
import pytest
class TestCart:
    def test_adds(self): assert 0
    def test_other(self): pass
@pytest.mark.parametrize("text", ["it's a b", "x::y", "fine"])
def test_rows(text): assert text == "fine"
"""


def test_pytest_runs_just_the_printed_selection(tmp_path, capsys, monkeypatch):
    def run_pytest(*words):
        command = [sys.executable, "-m", "pytest", "-v", "--disable-plugin-autoload", *words]
        return subprocess.run(command, capture_output=True, text=True).stdout

    monkeypatch.chdir(tmp_path)
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_cart.py").write_text(SUITE)
    (tmp_path / "tests/test_old.py").write_text("def test_old(): assert 0")
    run_pytest("--junitxml=runs/1.xml")
    (tmp_path / "tests/test_old.py").rename(tmp_path / "tests/test_new.py")
    assert main(["select", "runs", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["tests"]) == 6
    words = ["select", "runs", "--top", "4", "--for", "pytest", "--changed", "tests/test_new.py"]
    assert main(words) == 0
    lines = run_pytest(*shlex.split(capsys.readouterr().out)).splitlines()
    ran = {line.partition(" FAILED")[0] for line in lines if line.endswith("%]")}
    assert ran == {
        "tests/test_new.py::test_old",
        "tests/test_cart.py::TestCart::test_adds",
        "tests/test_cart.py::test_rows[it's a b]",
        "tests/test_cart.py::test_rows[x::y]",
    }
    assert main(["select", "tests/test_cart.py"]) == 2
