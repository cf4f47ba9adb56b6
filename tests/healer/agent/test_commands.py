"""Bulk runs, and the commands that show what was learned and spent."""

import json
import subprocess
import sys

import pytest

from flakeproof.heal import bulk
from flakeproof.main import main
from flakeproof_healer.learning.memory import open_healer_database
from flakeproof_healer.learning.odds import Kind, Predictor
from flakeproof_shared.messages.repairs import Repair
from flakeproof_shared.settings import Settings
from flakeproof_shared.settings.models import AgentPolicy
from tests.healer import projects
from tests.healer.projects import POLLUTED, git_apply, write
from tests.support.anthropic_api import answer, calls, model_in_reach

FIX = {
    "path": "test_shop.py",
    "old": 'def test_polluter():\n    shop.SETTINGS["currency"] = "USD"',
    "new": "def test_polluter(monkeypatch):\n"
    '    monkeypatch.setitem(shop.SETTINGS, "currency", "USD")',
}
SUBMIT = calls(("submit_edits", {"reason": "It leaks.", "edits": [FIX]}))


@pytest.fixture
def flakeproof(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("FLAKEPROOF_DATA_DIR", str(tmp_path / "data"))

    def run(*words, code=0):
        capsys.readouterr()
        assert main(list(map(str, words))) == code
        out, err = capsys.readouterr()
        return err if code == 2 else json.loads(out) if "--json" in words else out

    return run


@pytest.mark.usefixtures("without_trial_proof")
def test_models_are_compared_over_a_case_file(flakeproof, tmp_path, monkeypatch):
    repo = write(tmp_path / "shop", POLLUTED)
    cases = tmp_path / "cases.csv"
    cases.write_text(
        "Test,repo,kind\r\ntest_victim,shop,order\r\n\r\ntest_b,shop,time\r\n", "utf-8-sig"
    )
    models = ["claude-haiku-5-5", "claude-sonnet-5-6"]
    words = ["heal", "--cases", cases, "--where", "kind=order", "--python", projects.PYTHON]
    words += ["--runs", 2, "--model", models[0], "--model", models[1], "--model-only", "--json"]
    plan = flakeproof(*words, "--dry-run")
    assert (plan["cases"], plan["most_dollars"]) == (
        [{"name": "test_victim", "repo": str(repo)}],
        8,
    )
    assert "ANTHROPIC_API_KEY" in flakeproof(*words, code=2)

    with model_in_reach(monkeypatch, tmp_path / "data") as api:
        api.script, api.reply = [SUBMIT], answer("", "refusal")
        done = flakeproof(*words, "--allow-model-code", "--out", tmp_path / "out")
    assert [request["model"] for request in api.requests] == models * 2
    assert [row["pass_at"] for row in done["summary"]] == [{"1": 0.5, "2": 1}, {"1": 0, "2": 0}]
    assert len((tmp_path / "out/results.jsonl").read_text().splitlines()) == 4
    fixed, refused = (tmp_path / "out" / result["id"] for result in done["results"][:2])
    assert "monkeypatch" in (fixed / "attempt-1/patch.diff").read_text()
    assert "## Suggested fix" in (refused / "report.md").read_text()

    spent = flakeproof("spend", "--by", "model", "--json")
    assert [(row["model"], row["calls"]) for row in spent["rows"]] == [(m, 2) for m in models]
    assert spent["month"] == pytest.approx(sum(row["dollars"] for row in done["summary"]))
    assert "shop repair calls 4" in flakeproof("spend")
    assert flakeproof("repairs", "odds", "--json") == {"odds": []}  # A comparison teaches none.
    predictor = Predictor(open_healer_database(Settings(data_dir=tmp_path / "data")), AgentPolicy())
    predictor.note(Kind(models[0], "clock", "KeyError"), "fixed")
    assert "67% clock KeyError" in flakeproof("repairs", "odds")
    assert len(flakeproof("repairs", "--json")["repairs"]) == 4
    assert "## Reproduce" in flakeproof("repairs", "show", refused.name)
    assert fixed.name in flakeproof("repairs", "recipes", "--export", tmp_path / "recipes")
    (exported,) = (tmp_path / "recipes").iterdir()
    git_apply(exported.read_text(), repo)


@pytest.mark.usefixtures("without_trial_proof")
def test_all_finds_the_flaky_tests_and_one_patch_serves_the_next(flakeproof, tmp_path):
    more = """
        import shop

        def test_second_victim():
            assert shop.SETTINGS["currency"] == "EUR"

        def test_broken():
            assert False
        """
    repo = write(tmp_path / "shop", {**POLLUTED, "test_more.py": more})
    done = flakeproof("heal", "--all", "--repo", repo, "--python", projects.PYTHON, "--json")
    assert [(r["name"], r["outcome"], r["remembered"]) for r in done["results"]] == [
        ("test_more.py::test_second_victim", "fixed", False),
        ("test_shop.py::test_victim", "fixed", True),
    ]


@pytest.mark.parametrize(("second", "code"), [("shop", 0), ("bank", 1)])
def test_a_patch_cures_other_tests_only_in_its_own_project(
    flakeproof, tmp_path, monkeypatch, second, code
):
    ends = iter(["fixed", "not_reproduced"])
    monkeypatch.setattr(bulk, "heal_in_view", lambda *_: Repair(outcome=next(ends), reason="r"))
    monkeypatch.setattr(bulk, "apply", lambda repair, _: repair.outcome == "fixed")
    (tmp_path / "cases.csv").write_text(f"test,repo\na,shop\nb,{second}\n")
    flakeproof("heal", "--cases", tmp_path / "cases.csv", "--apply", code=code)


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (b"", [], "first line"),
        (b"name\na\n", [], "first line"),
        (b"test,repo\n,a\n", [], "line 2"),
        (b"test\ntest_a[1,2]\n", [], "line 2"),
        (b'test\n"a\n', [], "not a CSV"),
        (b"test\n\xff\n", [], "UTF-8"),
        (b"test\na\n", ["--where", "kind=a"], "COLUMN=VALUE"),
        (b"kind;test\na;b\n", ["--match", "a"], "no case"),
        (b"test\na\n", ["a"], "either"),
        (b"test\na\n", ["--runs", "2", "--apply"], "--apply"),
    ],
)
def test_a_bad_case_file_or_flag_is_refused(flakeproof, tmp_path, content, flags, cause):
    (tmp_path / "cases.csv").write_bytes(content)
    assert cause in flakeproof("heal", "--cases", tmp_path / "cases.csv", *flags, code=2)


def test_recipes_alone_load_no_database_gate_or_sdk():
    script = (
        "import sys, flakeproof.commands.heal, flakeproof_healer.without_model\n"
        "sys.exit(bool({'sqlalchemy', 'flakeproof_pii_gate', 'anthropic'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
