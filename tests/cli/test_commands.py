"""The commands that need no server."""

import json
import os
import subprocess
import sys

import pytest

from flakeproof.main import COMMANDS, main
from flakeproof_shared.private_files import write_private
from tests.support.processes import flakeproof, free_port
from tests.support.reports import junit, write_run

ADDRESS = "buyer7@corp.internal"


@pytest.fixture
def history(tmp_path):
    flaky, broken = f"t::test_mail[{ADDRESS}]", "t::[bold]\u009btest_total"
    for number, (commit, flakes, breaks) in enumerate(["a10", "a00", "b01", "c01"], 8):
        results = {
            flaky: f"no mail for {ADDRESS}" if flakes == "1" else None,
            broken: "assert 1 == 2" if breaks == "1" else None,
            "t::test_steady": None,
        }
        write_run(
            tmp_path / "runs" / str(number), results, run_id=number, commit=commit, branch="main"
        )
    return tmp_path / "runs"


def scanned(capsys, *paths):
    assert main(["scan", "--json", *map(str, paths)]) == 0
    return json.loads(capsys.readouterr().out)


def test_scan_gives_names_as_they_are_and_redacts_failure_text(history, capsys):
    result = scanned(capsys, history)
    assert [test["status"] for test in result["tests"]] == ["flaky", "broken"]
    assert ADDRESS in result["tests"][0]["name"]
    failures = [(each["run"], each["verdict"], each["category"]) for each in result["failures"]]
    assert failures == [
        ("8", "flaky", "flaky"),
        ("10", "defect", "regression"),
        ("11", "defect", "regression"),
    ]
    assert result["failures"][0]["message"].startswith("no mail for <EMAIL_ADDRESS:")


def test_files_globs_and_repeats_scan_like_the_folder(history, capsys, monkeypatch):
    monkeypatch.setenv("FLAKEPROOF_PLACEHOLDER_KEY", "fixed")
    ways = [[history], [*history.glob("*/*"), history], [history / "**/*.xml"]]
    whole, by_files, by_pattern = results = [scanned(capsys, *paths) for paths in ways]
    for result in results:
        del result["quarantine"][0]["expires"]  # It goes by the clock.
    assert by_files == by_pattern == whole


def test_a_name_stays_text_on_the_terminal(history):
    shown = flakeproof("scan", history, env={"FORCE_COLOR": "1"}).stdout
    assert "t::[bold]\ufffdtest_total" in shown


def test_bad_files_are_named_and_the_rest_are_read(history, capsys):
    (history / "9/cut.xml").write_bytes(junit({"t::x": None})[:-20])
    (history / "11/run.json").write_text('{"attempt": "second"}')
    result = scanned(capsys, history)
    reasons = sorted(each["reason"] for each in result["unreadable"])
    assert (result["runs"], "attempt" in reasons[0], "truncated" in reasons[1]) == (3, True, True)


def test_scan_says_what_loose_reports_lack(tmp_path, capsys):
    for number, message in enumerate([None, "assert 0", "assert 0"], 9):
        (tmp_path / f"{number}.xml").write_bytes(junit({"t::t": message}))
    result = scanned(capsys, tmp_path)
    assert result["tests"][0]["status"] == "broken"
    assert "name no commit" in result["notes"][0]


def test_validate_reads_standard_input():
    counted = flakeproof(
        "validate", "--json", "-", input=junit({"t::a": None, "t::b": "no"}).decode()
    )
    assert json.loads(counted.stdout) == {
        "format": "junit",
        **{"tests": 2, "passed": 1, "failed": 1, "skipped": 0, "passed_on_retry": 0},
    }


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["scan", "absent"], "absent: no such file"),
        (["scan", "."], "no reports"),
        (["validate", os.devnull], "empty"),
        (["watch"], "run `flakeproof up`"),
        (["dead-letters", "replay"], "or --all"),
        (["serve", "scorer"], "FLAKEPROOF_NATS_URL is not set"),
        (["upload", "--attempt", "x", "."], "attempt"),
    ],
)
def test_bad_input_exits_2_with_the_cause(words, cause, tmp_path):
    result = flakeproof(*words, cwd=tmp_path)
    assert (result.returncode, result.stdout, cause in result.stderr) == (2, "", True)


def test_a_mistake_is_told_in_the_commands_own_terms(history, capsys):
    assert main(["validate", str(history)]) == 2
    assert f"{history}: Is a directory" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="2"):
        main(["run", "--report", "junit.xml", "pytest", "-q"])
    assert "-- CMD" in capsys.readouterr().err


def test_a_model_with_no_price_is_named(history, capsys, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    monkeypatch.setenv("FLAKEPROOF_MODEL", "claude-typo")
    assert main(["scan", str(history / "10")]) == 0
    assert "no price is known for claude-typo" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["test_mail", "t.py::test_mail", f"t.py::test_mail[{ADDRESS}]"])
def test_a_test_is_found_by_node_id_or_without_its_parameters(name, history, capsys):
    assert main(["explain", name, str(history), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["name"] == f"t::test_mail[{ADDRESS}]"


def test_upload_says_when_the_server_is_away(history):
    variables = {"FLAKEPROOF_URL": f"http://127.0.0.1:{free_port()}", "FLAKEPROOF_TOKEN": "t"}
    result = flakeproof("upload", history, env=variables)
    assert (result.returncode, "cannot reach" in result.stderr) == (2, True)


def test_the_local_token_goes_to_no_other_address(history, tmp_path):
    (tmp_path / "connection.json").write_text('{"url": "http://127.0.0.1:1", "token": "local"}')
    result = flakeproof(
        "upload", "--data-dir", tmp_path, "--url", f"http://127.0.0.1:{free_port()}", history
    )
    assert "FLAKEPROOF_TOKEN is not set" in result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"flakeproof {command}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("flakeproof.main", "pydantic rich"),
        ("flakeproof.commands.scan", "nats faststream sqlalchemy presidio_analyzer docker libcst"),
        ("flakeproof.commands.upload", "nats numpy presidio_analyzer"),
        ("flakeproof_ingest.app", "numpy sqlalchemy presidio_analyzer docker"),
        ("flakeproof_classifier.app", "presidio_analyzer docker"),
    ],
)
def test_heavy_imports_load_only_where_they_are_used(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(loaded) & {"anthropic", *unwanted.split()} == set()


@pytest.mark.parametrize(
    "words", ["token revoke owner", "review approve a1", "incidents sync", "spend", "repairs"]
)
def test_a_command_will_not_use_sqlite_beside_a_server_on_postgres(words, tmp_path, capsys):
    server = {"url": "http://127.0.0.1:1", "token": "t", "database": "postgres"}
    write_private(tmp_path / "connection.json", json.dumps(server))
    assert main([*words.split(), "--data-dir", str(tmp_path)]) == 2
    assert "FLAKEPROOF_DATABASE_URL" in capsys.readouterr().err
    assert list(tmp_path.glob("*.db")) == []
