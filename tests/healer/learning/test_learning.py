import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flakeproof_healer.learning.changes import are_made, changes_of, replayed
from flakeproof_healer.learning.memory import open_healer_database
from flakeproof_healer.learning.odds import Kind, Predictor
from flakeproof_healer.learning.score import score
from flakeproof_healer.ledger import Ledger
from flakeproof_healer.root_cause import error_class, finish, markdown
from flakeproof_pii_gate.redactor import PresidioRedactor
from flakeproof_shared.autonomy import permission
from flakeproof_shared.messages.repairs import Merits, Repair, RepairRequested
from flakeproof_shared.redaction import Redacted
from flakeproof_shared.settings import Settings

TEXTS = st.lists(st.sampled_from(["a\n", "b\r\n", "c\n", "é\n", "\n", "d"]), max_size=12).map(
    "".join
)


@given(TEXTS, TEXTS)
def test_changes_give_the_same_file_again_or_nothing(old, new):
    edits, read = {"a.py": new.encode()}, {"a.py": old.encode()}.get
    assert replayed(changes_of(edits, read, "a.py"), read) in (edits, None)


def test_changes_are_found_again_in_a_longer_file_and_in_another_test_file():
    old, new = b"start()\nsleep(1)\ncheck()\n", b"start()\njoin()\ncheck()\n"
    changes = changes_of({"a.py": new}, {"a.py": old}.get, "a.py")
    assert replayed(changes, {"a.py": b"x\n" + old}.get) == {"a.py": b"x\n" + new}
    assert replayed(changes, {"b.py": old}.get, "b.py") == {"b.py": new}
    assert [are_made(changes, {"a.py": text}.get) for text in (old, new)] == [False, True]


def test_a_hopeless_class_is_skipped_explored_and_can_recover(tmp_path):
    predictor = Predictor(open_healer_database(Settings(data_dir=tmp_path)), Settings().agent)
    kind, history = Kind("model", "timing", "TimeoutError"), ""
    for step in range(60):
        result = "failed" if step < 25 else "fixed"
        result = result if predictor.odds(kind).asks_next else "skipped"
        predictor.note(kind, result)
        history += {"failed": "x", "fixed": "+", "skipped": "."}[result]
    assert history == "x" * 9 + "." * 9 + "x" + "." * 9 + "+" * 32
    assert predictor.odds(kind._replace(error="KeyError")).chance == 0.5


@pytest.mark.parametrize(
    ("model", "result", "is_due"),
    [("m", "unavailable", True), ("m", "failed", False), (None, "unavailable", False)],
)
def test_a_repair_that_an_outage_cut_short_is_due_again_after_a_day(
    tmp_path, monkeypatch, model, result, is_due
):
    ledger, now = Ledger(open_healer_database(Settings(data_dir=tmp_path))), datetime.now(UTC)
    flake = RepairRequested(repo="shop", test_id="0" * 16, name="t", signature="0" * 16, commit="a")
    ledger.note(flake, Repair(outcome="diagnosed", reason="r", model=model, model_result=result))
    assert ledger.tried(flake, now)
    monkeypatch.setattr(time, "time", lambda: now.timestamp() + 2 * 86_400)
    assert ledger.tried(flake, now) != is_due


def test_each_part_of_the_score_counts_and_a_models_change_to_the_product_asks_a_person():
    best = Merits(proof=1, lines=4, smells=[], changes_product=False)
    assert score(best, by_model=True) == 1
    worse = {"proof": 0.8, "lines": 100, "smells": ["a"], "fate": "closed", "recurred": True}
    assert all(score(best.model_copy(update=dict([flaw])), False) < 1 for flaw in worse.items())
    in_product = score(best.model_copy(update={"changes_product": True}), by_model=True)
    assert permission(Settings(autonomy="autonomous"), "pull_request", in_product) == "ask"


@pytest.mark.parametrize(
    ("failure", "expected"),
    [
        ("assert 1 == 2", "AssertionError"),
        ("KeyError: 'a'", "KeyError"),
        ("org.opentest4j.AssertionFailedError: expected", "AssertionFailedError"),
        ("Error: expect(locator).toBeVisible() failed", "Error"),
        ("it went wrong", "other"),
    ],
)
def test_the_class_of_an_error(failure, expected):
    assert error_class(failure) == expected


def test_a_report_is_redacted_and_its_text_cannot_leave_its_fence():
    repair = Repair(
        outcome="fixed",
        reason="r",
        failure="```\n# jane@corp.internal <script>",
        patch='--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+a = "jane@corp.internal"\n',
    )
    report = markdown(Redacted(finish(repair, "shop", "local"), PresidioRedactor()))
    assert "jane" not in report and "Held: patch" in report
    assert "````text\n```\n# <EMAIL_ADDRESS:" in report and "<script>\n````" in report


def test_results_that_no_longer_count_are_dropped(on_each_engine):
    database = open_healer_database(on_each_engine)
    predictor = Predictor(database, on_each_engine.agent)
    kind, rare = Kind("m", "timing", "Error"), Kind("m", "clock", "Error")
    predictor.note(rare, "fixed")
    for result in ["fixed"] * 30 + ["failed", "skipped"] * 5:
        predictor.note(kind, result)
    assert [(each.tries, each.fixed, each.skipped) for each in predictor.all()] == [
        (1, 1, 0),
        (20, 15, 1),
    ]
    with database.reading() as connection:
        assert len(connection.execute(database.tables["model_results"].select()).all()) == 26
