"""`bug-report` and `stabilize`, as a user runs them."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flakeproof.demo.shop_ci import builds
from flakeproof.main import main
from flakeproof_dispatcher.tickets.note_parts import are_notes
from flakeproof_dispatcher.tickets.notes import of_notes
from tests.dispatcher.world import MISSING
from tests.support.anthropic_api import answer, model_in_reach
from tests.support.reports import junit, write_run

NOTES = """hi checkout is broken on staging. i added 2 items, applied a coupon and clicked Pay -> \
spinner forever. should go to the receipt. happens every time in Chrome 131, didn't try firefox.
customer was jane@corp.internal, cc @oncall

Traceback (most recent call last):
  File "pay.py", line 4, in pay
KeyError: 'coupon'
"""
LOG = """2026-01-01T10:00:00.0Z [command]/usr/bin/git log -1 --format='%H'
2026-01-01T10:00:00.0Z '9fceb02d0ae598e95dc970b74767f19372d61af8'
2026-01-01T10:00:01.0Z ##[group]Run pytest -q
2026-01-01T10:00:01.0Z pytest -q
2026-01-01T10:00:01.0Z shell: /usr/bin/bash -e {0}
2026-01-01T10:00:01.0Z ##[endgroup]
2026-01-01T10:00:02.0Z E       AssertionError: no mail for jane@corp.internal
2026-01-01T10:00:02.0Z FAILED tests/test_mail.py::test_sent - AssertionError: no mail
2026-01-01T10:00:02.0Z ##[error]Process completed with exit code 1.
"""


@pytest.fixture
def command(tmp_path, capsys):
    def run(name, text, *words, code=0):
        (path := tmp_path / "input").write_bytes(text if isinstance(text, bytes) else text.encode())
        assert main([name, str(path), *map(str, words), "--json"]) == code
        printed = capsys.readouterr()
        assert "jane" not in printed.out + printed.err
        return json.loads(printed.out) if printed.out else printed.err

    return run


def test_rough_notes_are_sorted_and_redacted(command):
    ticket = command("bug-report", NOTES)
    assert (ticket["title"], ticket["severity"]) == ("Checkout is broken on staging", "high")
    assert ticket["steps"] == ["Added 2 items", "Applied a coupon", "Clicked Pay"]
    assert (ticket["expected"], "Spinner forever" in ticket["actual"]) == (
        "Should go to the receipt.",
        True,
    )
    assert (ticket["environment"], ticket["missing"]) == (["staging", "Chrome 131"], [])
    assert ("KeyError: 'coupon'\n```" in ticket["body"], "`@oncall" in ticket["body"]) == (
        True,
        True,
    )


def test_labelled_notes_keep_their_parts_and_nothing_is_made_up():
    labelled = of_notes(
        "Title: Short export\nSteps:\n1. Open Reports\n2) Export\nExpected: 31 rows\nActual: 30"
    )
    assert (labelled.title, labelled.steps) == ("Short export", ["Open Reports", "Export"])
    assert (labelled.expected, labelled.actual) == ("31 rows", "30")
    bare = of_notes("search is slow")
    assert (bare.steps, bare.expected, bare.missing[:2]) == (
        [],
        "",
        ["Steps to reproduce", "What was expected"],
    )


@pytest.mark.parametrize(
    ("notes", "severity"),
    [
        ("customers were charged twice", "critical"),
        ("the app crashes on start", "high"),
        ("the list is out of order. no data loss, and it doesn't crash", "medium"),
        ("typo in the footer", "low"),
        ("the app crashes\nPriority: P3", "low"),
    ],
)
def test_severity_follows_the_notes(notes, severity):
    assert of_notes(notes).severity == severity


@given(
    st.lists(
        st.sampled_from([*NOTES.split(" "), "Steps:", "\n", "- ", "```", "but", "1."]), min_size=1
    )
)
def test_any_notes_give_a_ticket(words):
    assert of_notes(" ".join([*words, "\nsomething"])).title


def test_a_log_gives_its_commit_command_and_error(command):
    ticket = command("bug-report", LOG)
    assert ticket["title"].startswith(
        "tests/test_mail.py::test_sent fails: AssertionError: no mail"
    )
    assert ticket["steps"] == [
        "Check out commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "Run pytest -q",
    ]


def test_real_logs_are_not_taken_for_notes(public_data):
    logs = sorted((public_data / "ci-logs").glob("*.log"))
    assert logs
    assert [log.name for log in logs if are_notes(log.read_text(errors="replace"))] == []


def test_a_report_gives_what_its_assertion_expected(command):
    ticket = command("bug-report", junit({"CartTest::total": "expected:<4> but was:<3>"}))
    assert ticket["expected"].endswith("It expects 4 and got 3")
    assert "no test failed" in command("bug-report", junit({"t::a": None}), code=2)
    assert "empty" in command("bug-report", " \n", code=2)


def test_a_flake_on_one_variant_does_not_stand_for_a_defect_on_another(tmp_path, capsys):
    runs = [("linux", 1, MISSING), ("windows", 1, "assert 0"), ("windows", 2, None)]
    for variant, attempt, message in runs:
        (folder := tmp_path / "runs" / f"{variant}-{attempt}").mkdir(parents=True)
        details = {"run_id": "1", "commit": "c", "variant": variant, "attempt": attempt}
        (folder / "run.json").write_text(json.dumps(details))
        (folder / "junit.xml").write_bytes(junit({"t::a": message}))
    assert main(["stabilize", str(tmp_path / "runs"), "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["verdict"] == "defect"


def test_stabilize_takes_the_last_failure_of_the_test_that_is_named(tmp_path, capsys):
    write_run(tmp_path / "runs/1", {"t::a": MISSING, "t::b": None}, run_id=1)
    write_run(tmp_path / "runs/2", {"t::b": "assert 0"}, run_id=2)
    assert main(["stabilize", str(tmp_path / "runs"), "--test", "a", "--json"]) == 1
    assert MISSING in json.loads(capsys.readouterr().out)["ticket"]["title"]


def test_evidence_must_be_clean_and_completely_scanned(command, tmp_path):
    for name, data in {
        "clean": b"fine",
        "dirty": b"jane@corp.internal",
        "cut": b"PK\x03\x04",
    }.items():
        (tmp_path / name).write_bytes(data)
    assert "clean: clean" in command("bug-report", NOTES, "--evidence", tmp_path / "clean")["body"]
    for name, why in (("dirty", "holds EMAIL_ADDRESS"), ("cut", "was not scanned")):
        assert why in command("bug-report", NOTES, "--evidence", tmp_path / name, code=2)


def test_a_model_rewords_it_and_rules_stand_in_when_it_fails(command, monkeypatch, tmp_path):
    words = dict.fromkeys(
        ("summary", "expected", "actual", "severity_reason"), "mail jane@corp.internal"
    )
    wording = words | {
        "title": "Pay hangs",
        "steps": ["Pay"],
        "severity": "critical",
        "missing": [],
    }
    with model_in_reach(monkeypatch, tmp_path) as api:
        api.script = [answer(wording), answer("not JSON")]
        ticket = command("bug-report", NOTES)
        assert (ticket["title"], "KeyError" in ticket["excerpt"]) == ("Pay hangs", True)
        assert command("bug-report", NOTES)["title"] == "Checkout is broken on staging"
        assert "jane" not in json.dumps(api.requests)


def test_stabilize_gives_a_defect_a_ticket_and_an_outage_a_rerun(command):
    defect = command("stabilize", junit({"t::a": MISSING}), code=1)
    assert (defect["verdict"], defect["action"], MISSING in defect["ticket"]["title"]) == (
        "defect",
        "ticket",
        True,
    )
    outage = command(
        "stabilize", "$ make\ncp: error writing 'a': No space left on device\n", code=1
    )
    assert (outage["verdict"], outage["action"], outage["ticket"]) == ("environment", "rerun", None)
    assert "--test" in command("stabilize", junit({"t::a": "x", "t::b": MISSING}), code=2)


def test_stabilize_patches_a_flake_that_a_log_names(command, tmp_path):
    next(builds(tmp_path / "shop", tmp_path))
    log = LOG.replace("test_mail.py::test_sent", "test_money.py::test_prices_are_in_dollars")
    result = command("stabilize", log, "--repo", tmp_path / "shop", "--python", sys.executable)
    assert (result["verdict"], result["action"]) == ("flaky", "patch")
    assert result["repair"]["patch"].startswith(("diff", "---"))
