import ast
import json
import subprocess
import sys
import threading

import pytest

from flakeproof.commands import generate as command
from flakeproof.main import main
from flakeproof_healer.budget import Budget
from flakeproof_healer.diffs import git_apply
from flakeproof_healer.generation.simple import require_simple
from flakeproof_healer.generation.target import Unfit, target_of
from flakeproof_healer.generation.vetting import _mutants
from flakeproof_healer.sandbox.archive import pack
from flakeproof_shared.messages.advice import Gap
from flakeproof_shared.settings import Settings
from tests.advisor.shop import covered_shop
from tests.support.anthropic_api import answer, model_in_reach

DRAFTED = """
import random
from shop import pricing
from shop.pricing import Till

def test_wrong():
    assert Till().greet("plain") == "Hi"
def test_clock():
    assert Till().greet("clock") is True
def test_dice():
    assert Till().greet("dice") is True
def test_vague():
    assert Till().greet("plain") is not None
def test_sound():
    assert Till().greet("plain") == "Hello"
def test_again():
    assert Till().greet("plain") == "Hello"
def test_polluting():
    pricing.RATES["gold2"] = 1
    assert Till().greet("other") == "Goodbye"
"""


def test_only_tests_that_earn_their_place_are_kept(tmp_path, monkeypatch, capsys):
    shop = tmp_path / "shop"
    shop.mkdir()
    covered_shop(shop)
    monkeypatch.setenv("FLAKEPROOF_REPAIR_SECONDS", "3000")
    words = ["generate", str(shop / "coverage.json"), "--repo", str(shop), "--json"]
    with model_in_reach(monkeypatch, tmp_path / "data") as api:
        api.script, api.reply = [answer({"code": DRAFTED})], answer({"code": "no tests here"})
        assert main([*words, "--python", sys.executable, "--allow-model-code"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert "jane.doe" not in str(api.requests)
    dropped = {each["test"] or each["function"]: each["reason"] for each in result["dropped"]}
    for name, reason in {
        "test_wrong": "it does not pass",
        "test_clock": "it fails ",
        "test_dice": "it ",
        "test_vague": "none of its checks fails on a mutant",
        "test_again": "it adds no coverage",
        "test_polluting": "it makes tests/test_pricing.py::test_none fail",
        "test_ticket_as_recorded_1": "it fails on a second run",
        "shop/pricing.py::wipe": "it uses `os`",
    }.items():
        assert dropped[name].startswith(reason)
    by_model, *recorded = result["tests"]
    assert (by_model["author"], by_model["test"][-10:]) == ("model", "test_sound")
    assert {each["author"] for each in recorded} == {"template"}
    assert sorted(n for each in recorded for n in each["new_lines"]) == [16, 18, 20, 25, 26, 27]
    assert "recorded by a template" in result["patch"] and "import random" not in result["patch"]

    assert [path.name for path in (shop / "tests").glob("*.py")] == ["test_pricing.py"]
    git_apply(result["patch"].encode(), shop)
    ran = subprocess.run([sys.executable, "-m", "pytest"], cwd=shop, capture_output=True, text=True)
    assert f"{len(result['tests']) + 1} passed" in ran.stdout


def test_a_models_tests_do_not_run_locally_unasked(tmp_path, monkeypatch):
    args = type("Args", (), {"allow_model_code": False, "repo": tmp_path})
    with model_in_reach(monkeypatch, tmp_path / "data"):
        assert command._model(args, "local", Settings(), threading.Event()) is None


@pytest.mark.parametrize(
    "source",
    [
        "def f(p):\n    return open(p)",
        "def f(p):\n    return g(p)\nimport shutil\ndef g(p):\n    shutil.rmtree(p)",
        "def f(p):\n    return DB.drop(p)\nfrom app import connect\nDB = connect()",
        "def f(p):\n    import os\n    return os.remove(p)",
        "def f(p):\n    return [open for open in p], open(p)",
        "def f(p):\n    return p\ndeploy()",
        "def f(p, remove=remove):\n    return remove(p)\nfrom os import remove",
        "def f(p):\n    return [os for os in p], os.remove(p)\nimport os",
        "def f(k, p):\n    return DO[k](p)\nDO = {}\ndef register(k, g):\n    DO[k] = g",
        "def f(p):\n    return DB.drop(p)\nDB = None\ndef use(db):\n    global DB\n    DB = db",
    ],
)
def test_a_function_that_may_do_more_than_compute_is_never_called(tmp_path, source):
    with pytest.raises(Unfit):
        require_simple(target_in(tmp_path, source, [2]))


def test_a_module_that_no_test_imports_must_only_compute_on_import(tmp_path):
    module = """def f(os: Path, input):
    return [WORD.match(each) for each in (os, input)]
import logging, os, re
WORD = re.compile("a")
log = logging.getLogger(__name__)
if __name__ == "__main__":
    os.remove("data")
"""
    require_simple(target_in(tmp_path, module, [1, 2]))
    script = module + "status = os.system('deploy')"
    require_simple(target_in(tmp_path, script, [2]))
    with pytest.raises(Unfit, match="`os`"):
        require_simple(target_in(tmp_path, script, [1, 2]))


def test_a_function_without_a_result_must_be_checked_by_its_effect():
    function = ast.parse("def f(items):\n    items.sort()\n    return None")
    assert _mutants(function, "assert f([]) is None") == ["does nothing"]


def target_in(folder, source, lines):
    (folder / "m.py").write_text(source)
    lists = {"lines": lines, "half_run_lines": [], "changed_lines": [], "reasons": []}
    with pack({".": folder}, Budget(60, threading.Event())) as files:
        return target_of(Gap(file="m.py", function="f", line=2, risk=1, **lists), files)
