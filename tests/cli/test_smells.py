import json

import pytest

from flakeproof.main import main
from flakeproof_shared.smells import files

SLEEPY = {
    ".py": "import time\ndef test_a():\n    time.sleep(1)\n    assert done()\n",
    ".java": "class A {\n@Test void a() {\nThread.sleep(1);\nassertTrue(done()); } }",
    ".js": "it('a', () => {\n\ncy.wait(1);\nexpect(a).toBe(1) })",
}
TEST_CODE = [
    "app/cart.test.js",
    "app/test_cart.py",
    "core/src/test/java/org/build/Steps.java",
    "cypress/support/commands.js",
]
OTHER_CODE = [
    "app/cart.js",
    "app/contest.py",
    "build/lib/test_cart.py",
    "core/src/main/java/org/LoadTest.java",
    "node_modules/left/test/index.js",
    "tests/fixtures/sample.py",
    ".tox/test_cart.py",
    "anything/lib/test_cart.py",
]


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "shop"
    for name in TEST_CODE + OTHER_CODE:
        file = root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(SLEEPY[file.suffix])
    (root / "anything/pyvenv.cfg").touch()
    (root / "app/loop").symlink_to(root)
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def smells(project, capsys):
    def run(*words, code=0):
        assert main(["smells", *words]) == code
        return capsys.readouterr()

    return run


def places(printed):
    findings = json.loads(printed.out)["findings"]
    return [(found["file"], found["line"], found["smell"]) for found in findings]


def test_a_folder_gives_its_test_code_only_and_each_file_once(smells):
    printed = smells(".", "app", "--json")
    assert places(printed) == [(name, 3, "fixed_sleep") for name in TEST_CODE]


def test_several_processes_give_the_same_findings(smells, monkeypatch):
    alone = smells(".", "--json").out
    monkeypatch.setattr("flakeproof.commands.smells.BATCH", 2)
    assert smells(".", "--json").out == alone


def test_a_check_of_no_test_code_does_not_pass(smells, project):
    (project / "bare").mkdir()
    assert "no test code" in smells("bare", "--check", code=2).err


def test_a_named_file_is_always_read(smells):
    assert [file for file, *_ in places(smells(*OTHER_CODE, "--json"))] == OTHER_CODE


def test_the_text_gives_place_and_remedy_and_check_fails_on_a_finding(smells):
    printed = smells("app", "--check", code=1).out
    assert "app/test_cart.py:3: fixed_sleep" in printed
    assert "Wait for the condition" in printed
    assert "Findings: 0." in smells("app", "--check", "--ignore", "fixed_sleep").out


def test_sarif_names_a_rule_and_a_relative_address(smells, project):
    file = (project / "app/test_cart.py").rename(project / "test_my cart.py")
    (run,) = json.loads(smells(str(file), "--sarif").out)["runs"]
    (result,) = run["results"]
    assert result["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "test_my%20cart.py"},
        "region": {"startLine": 3},
    }


def test_a_fixture_in_a_conftest_covers_the_tests_that_get_it(smells, project):
    draws = "def test_a({}):\n    assert random.random()\n"
    (project / "app/test_cart.py").write_text(draws.format("repeatable") + draws.format(""))
    fixture = "@pytest.fixture({})\ndef repeatable():\n    random.seed(1)\n"
    (project / "conftest.py").write_text(fixture.format(""))
    assert places(smells("app/test_cart.py", "--json")) == [
        ("app/test_cart.py", 4, "unseeded_random")
    ]
    (project / "conftest.py").write_text(fixture.format("autouse=True"))
    assert places(smells("app/test_cart.py", "--json")) == []


@pytest.mark.parametrize(
    ("path", "cause"), [("gone", "no such file"), ("anything/pyvenv.cfg", "not a Python")]
)
def test_a_bad_path_is_named(smells, path, cause):
    assert f"{path}: {cause}" in smells(path, code=2).err


@pytest.mark.parametrize(
    ("content", "cause"),
    [(SLEEPY[".py"].encode("utf-16"), "UTF-8"), (b"#" * (files.LARGEST + 1), "larger")],
    ids=["utf-16", "huge"],
)
def test_an_unread_file_fails_the_command_but_not_the_others(smells, project, content, cause):
    (project / "app/test_cart.py").write_bytes(content)
    printed = smells("app", "--json", code=2)
    assert cause in json.loads(printed.out)["unread"][0]["reason"]
    assert places(printed) == [("app/cart.test.js", 3, "fixed_sleep")]
