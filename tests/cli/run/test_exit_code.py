"""Each row of the table in docs/run.md, with a real pytest."""

import json
import os
import signal
import socket
import subprocess
from types import SimpleNamespace

import pytest

from flakeproof.run.job import Job
from flakeproof_shared.settings import Settings
from tests.support.processes import COMMAND, eventually
from tests.support.project import FLAKY, PYTEST, Project


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("history"))
    project.call(*COMMAND, "scan", project.history(), "--write-quarantine", "quarantine.json")
    return ["--quarantine", project.folder / "quarantine.json"]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "shop", FLAKEPROOF_DATA_DIR=str(tmp_path / "data"))


@pytest.mark.parametrize(
    ("plan", "options", "code", "said"),
    [
        ("", [], 0, "the tests passed"),
        ("flake", [], 0, f"forgiven {FLAKY}: it is quarantined"),
        ("flake real", [], 1, "test_real: it is not quarantined"),
        ("new_way", [], 1, "failed in a new way"),
        ("flake teardown", [], 1, "nothing is forgiven"),
        ("flake real", ["-x"], 1, "stopped early"),
        ("flake real", ["--maxfail=1"], 1, "stopped early"),
        ("flake crash", [], 137, "is missing"),
        ("", ["-k", "nothing"], 5, "empty"),
        ("", ["--junitxml=elsewhere.xml"], 2, "is missing"),
    ],
)
def test_the_table(project, listed, plan, options, code, said):
    result = project.run(*listed, command=[*PYTEST, *options], plan=plan)
    assert (result.returncode, said in result.stderr) == (code, True), result.stderr


def test_the_output_is_streamed_and_the_report_is_left_as_it_was(project, listed):
    result = project.run(*listed, plan="flake")
    assert "1 failed, 1 passed" in result.stdout
    assert "<failure" in (project.folder / "junit.xml").read_text()


def test_shadow_only_says_what_it_would_forgive(project, listed):
    result = project.run(*listed, "--shadow", plan="flake")
    assert (result.returncode, f"would forgive {FLAKY}" in result.stderr) == (1, True)


@pytest.mark.parametrize(("options", "code"), [([], 2), (["--continue-on-collection-errors"], 1)])
def test_a_collection_error_is_never_forgiven(project, listed, options, code):
    (project.folder / "test_broken.py").write_text("import absent")
    assert project.run(*listed, command=[*PYTEST, *options], plan="flake").returncode == code


@pytest.mark.parametrize(
    ("script", "code", "said"),
    [
        ("true", 2, "stale"),
        ("exit 1", 1, "stale"),
        ("head -c 300 old.xml > junit.xml", 2, "truncated"),
        (": > junit.xml; exit 1", 1, "empty"),
        ("cp old.xml junit.xml; exit 1", 0, "forgave 1 failure"),
        ("sed s/TimeoutError/KeyError/g old.xml > junit.xml", 1, "in a new way"),
        ("cp old.xml junit.xml; echo 'Test Suites: 1 failed, 1 of 2 total'; exit 1", 1, "early"),
        ("cp old.xml junit.xml; exit 3", 3, "exit code 3"),
        ("cp old.xml junit.xml; echo '[INFO] Billing ...... SKIPPED'; exit 1", 1, "stopped early"),
        ("sleep 100 & cp old.xml junit.xml; echo $! > pid; exit 1", 0, "forgave"),
    ],
)
def test_what_the_command_leaves_behind(project, listed, script, code, said):
    old = (listed[1].parent / "history/0/junit.xml").read_bytes()
    for name in ("old.xml", "junit.xml"):
        (project.folder / name).write_bytes(old)
    result = project.run(*listed, command=["sh", "-c", script])
    if (pid := project.folder / "pid").exists():
        os.kill(int(pid.read_text()), signal.SIGKILL)
    assert (result.returncode, said in result.stderr) == (code, True), result.stderr


def test_a_command_after_the_tests_is_not_forgiven_with_them(project, listed):
    script = f"{' '.join(PYTEST)} && echo lint"
    assert project.run(*listed, command=["sh", "-c", script], plan="flake").returncode == 1


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 143), (signal.SIGINT, 2)])
def test_a_signal_reaches_the_tests_and_nothing_is_forgiven(project, listed, number, code):
    words = [*COMMAND, "run", "--report", "junit.xml", *listed, "--", *PYTEST]
    with project.start(*words, plan="flake hang") as process:
        eventually((project.folder / "hanging").exists)
        process.send_signal(number)
        process.communicate(timeout=30)
    assert process.returncode == code


@pytest.mark.parametrize(
    "change",
    [
        {"expires": "2020-01-01T00:00:00Z"},
        {"state": "proposed"},
        {"fixed_in": "f"},
        {"expires": "x"},
    ],
)
def test_an_entry_that_is_not_in_force_forgives_nothing(project, listed, change):
    (entry,) = json.loads(listed[1].read_text())["entries"]
    (project.folder / "list.json").write_text(json.dumps({"entries": [entry | change]}))
    assert project.run("--quarantine", "list.json", plan="flake").returncode == 1


def test_a_hanging_server_cannot_fail_a_green_run_or_lose_it(project, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        result = project.run(FLAKEPROOF_URL=url, FLAKEPROOF_TOKEN="t")
    assert (result.returncode, "sent with a later run" in result.stderr) == (0, True)
    (spooled,) = tmp_path.glob("data/spool/*/*.zip")
    assert spooled.stat().st_mode & 0o077 == 0


def test_a_missing_token_or_program_is_said_plainly(project):
    result = project.run(FLAKEPROOF_URL="http://127.0.0.1:1")
    assert (result.returncode, "FLAKEPROOF_TOKEN is not set" in result.stderr) == (0, True)
    assert project.run(command=["./absent"]).returncode == 127


@pytest.mark.parametrize(
    ("plan", "given", "age", "code"),
    [("flake", 1, 0, 0), ("flake real", 1, 0, 1), ("flake", 2, 0, 2), ("", 0, 2, 2)],
)
def test_upload_rules_the_same_way_as_a_separate_step(project, listed, plan, given, age, code):
    project.call(*PYTEST, plan=plan)
    report = project.folder / "junit.xml"
    os.utime(report, (0, report.stat().st_mtime - age * 86_400))
    assert (
        project.call(*COMMAND, "upload", "junit.xml", "--test-exit-code", given, *listed).returncode
        == code
    )


def test_upload_refuses_a_list_that_it_would_not_apply(project, listed):
    done = project.call(*COMMAND, "upload", "junit.xml", *listed)
    assert (done.returncode, "needs --test-exit-code" in done.stderr) == (2, True)


def test_a_retry_that_passes_is_green_without_quarantine(project):
    result = project.run("--retries", 2, plan="once")
    assert (result.returncode, "it passed on retry" in result.stderr) == (0, True)
    assert "1 passed, 1 deselected" in result.stdout
    assert "retry 2" not in result.stderr


def test_a_quarantined_test_that_fails_every_retry_is_not_forgiven(project, listed):
    result = project.run(*listed, "--retries", 1, plan="flake")
    assert (result.returncode, "failed every retry" in result.stderr) == (1, True)


def test_retries_keep_to_their_time(project):
    assert project.run("--retries", 2, "--repeat-seconds", 0.01, plan="once").returncode == 1


def test_new_tests_are_repeated_and_a_flaky_one_fails_the_run(project):
    assert "no base commit" in project.run("--check-new", 2).stderr
    identity = ["-c", "user.name=test", "-c", "user.email=test@flakeproof.invalid"]
    for words in (["init", "-b", "main"], ["add", "test_shop.py"], ["commit", "-m", "Open"]):
        subprocess.run(
            ["git", *identity, *words], cwd=project.folder, check=True, capture_output=True
        )
    with (project.folder / "test_shop.py").open("a") as tests:
        tests.write(NEW_TEST)
    steady = project.run("--check-new", 1)
    assert (steady.returncode, "1 passed, 2 deselected" in steady.stdout) == (0, True)
    flaky = project.run("--check-new", 3, "--retries", 1)
    assert (flaky.returncode, "test_fourth_time: it is new" in flaky.stderr) == (1, True)


NEW_TEST = """

def test_fourth_time():
    with open("count", "a") as count:
        count.write(".")
    assert os.path.getsize("count") != 4
"""


def test_the_tests_never_see_the_token(project):
    result = project.run(command=["env"], FLAKEPROOF_TOKEN="made-up")
    assert ("PLAN=" in result.stdout, "made-up" in result.stdout) == (True, False)


def test_upload_notices_a_run_that_was_cut_short_or_failed_a_check(project, listed):
    upload = [*COMMAND, "upload", "junit.xml", "--test-exit-code", 1, *listed]
    project.call(*PYTEST, "-x", plan="flake real")
    assert "1 tests ran, not 2" in project.call(*upload).stderr
    project.call(*PYTEST, plan="flake")
    (project.folder / "output").write_text("FAIL Required test coverage of 90% not reached")
    assert project.call(*upload, "--test-output", "output").returncode == 1


def test_a_reader_that_leaves_does_not_fail_the_run(project):
    with project.start(*COMMAND, "run", "--report", "junit.xml", "--", *PYTEST) as process:
        process.stdout.close()
        process.stderr.close()
    assert process.returncode == 0


def test_only_a_hash_can_show_that_a_branch_lacks_a_fix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org"]
    commit = "commit --allow-empty -m c"
    for words in ("init -b main", commit, "branch behind", commit, "switch behind"):
        subprocess.run([*git, *words.split()], check=True, capture_output=True)
    tip = subprocess.check_output([*git, "rev-parse", "main"], text=True).strip()
    job = SimpleNamespace(details=SimpleNamespace(branch="behind"), settings=Settings())
    has_fix = [Job._has_fix(job, SimpleNamespace(fixed_in=each)) for each in (tip, "main")]
    assert has_fix == [False, True]
