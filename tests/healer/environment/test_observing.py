"""Only tests that really ran count. None of it needs Docker."""

import subprocess
import threading

import pytest

from flakeproof_healer.budget import Budget
from flakeproof_healer.environment.actions import tampered
from flakeproof_healer.environment.ecosystems import choose, java
from flakeproof_healer.environment.hints import read_hints
from flakeproof_healer.environment.project import open_project
from tests.healer.projects import write


def test_only_the_java_reports_of_this_run_are_gathered(tmp_path, monkeypatch):
    monkeypatch.setattr(java, "REPORTS", reports := tmp_path / "reports")
    shipped = "src/test/resources/surefire-reports/TEST-shipped.xml"
    project = write(tmp_path / "project", {shipped: "", "target/surefire-reports/TEST-old.xml": ""})
    # File times move in ticks.
    run = "sleep 0.05; cp -r src/test/resources target/test-classes"
    run += "; touch target/surefire-reports/TEST-new.xml"
    gather = java.then_gather(run, "*/surefire-reports/TEST-*.xml")
    subprocess.run(f"mkdir {reports}; {gather}", shell=True, cwd=project, check=True)
    assert [path.name for path in reports.rglob("*.xml")] == ["TEST-new.xml"]


@pytest.mark.parametrize(
    ("own", "output", "outcomes"),
    [
        ("", "./run-tests\nall is well", ["passed"]),
        ("", "make: 'test' is up to date.", []),
        ("test = 'echo hello'", "hello", []),
    ],
)
def test_an_exit_code_counts_only_when_make_ran_something(tmp_path, own, output, outcomes):
    write(tmp_path, {"Makefile": "test:", "a.c": "", "flakeproof.toml": f"[environment]\n{own}"})
    with open_project(tmp_path, Budget(600, threading.Event())) as project:
        cases = choose(project, read_hints(project), {}).cases_in(output, 0)
    assert [case.outcome for case in cases] == outcomes


def test_a_model_may_add_no_test_that_a_runner_would_find():
    found = ["GNUmakefile", "target/test_a.py", "test/a.js", "tests/a.rs"]
    built = ["Makefile", "build/lib/test_a.py", "dist/test/a.js", "target/generated/ATest.java"]
    assert tampered({}, dict.fromkeys([*found, *built], "sum"), []) == found
