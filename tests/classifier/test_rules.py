"""What history leaves open: rules, a job's log, and people's corrections."""

import pytest

from flakeproof_classifier.classifying import Classifier
from flakeproof_classifier.memory import open_memory
from flakeproof_classifier.precedents import Precedents
from flakeproof_scorer.runs import JudgedRun
from flakeproof_shared.identity import id_of_test
from flakeproof_shared.messages.feedback import RunnerFaulted, VerdictCorrected
from flakeproof_shared.settings import Settings
from tests.scorer.histories import START, Builder

MISSING = "TimeoutError: locator.click: Timeout 30000ms exceeded.\n  - waiting for locator('#pay')"
FULL = 'OSError: [Errno 30] Read-only file system\n  File "shop/save.py", line 3, in save'
LEASE = "LeaseError: the staging pool has no free device for worker {}"


@pytest.mark.parametrize(
    ("message", "details", "verdict", "category"),
    [
        (MISSING, {}, "unknown", "timeout"),
        (MISSING, {"changed_files": ["web/Pay.tsx"]}, "defect", "broken_test"),
        ("Error: strict mode violation: getByText('Pay')", {}, "defect", "broken_test"),
        ("KeyError: 'price'", {"commit_message": "Rename price to cost"}, "defect", "regression"),
        ("KeyError: 'price'", {"commit_message": "Raise prices"}, "unknown", "regression"),
        (FULL, {}, "environment", "infra"),
        (FULL, {"changed_files": ["shop/save.py"]}, "defect", "regression"),
    ],
)
def test_a_first_failure(message, details, verdict, category):
    (failure,) = Builder().runs("...").run({"t": message}, **details).failures()
    assert (failure.verdict, failure.category, failure.decided_by) == (verdict, category, "rules")


def test_the_verdict_says_that_no_model_was_asked_and_what_else_changed():
    (failure,) = Builder().run({"t": "G"}, changed_files=["api/poetry.lock"]).failures()
    assert failure.evidence[-2:] == [
        "the commit changed api/poetry.lock",
        "no rule settles it, and no model was asked",
    ]


@pytest.mark.parametrize(
    ("letters", "verdict"), [("..T", "environment"), ("..F", "unknown"), (".TT", "unknown")]
)
def test_a_runner_fault_excuses_only_what_it_could_cause(letters, verdict):
    fault = RunnerFaulted(
        repo="shop", run_id="2", attempt=1, job="", variant="", fault="disk full", at=START
    )
    failure = Builder().runs(letters).failures("t", fault)[-1]
    assert (failure.verdict, "the job's log: disk full" in failure.evidence) == (verdict, True)


@pytest.fixture
def classify(tmp_path):
    def latest(history, *feedback):
        judge = history.judge(*feedback)
        classifier = Classifier(
            Settings(), None, Precedents(open_memory(Settings(data_dir=tmp_path)))
        )
        issued = [
            classifier.classify(JudgedRun(judge, run).scored()) for run in judge.timeline.run_ids()
        ]
        return issued[-1].failures[0]

    return latest


def corrected(name, verdict, run_id="0"):
    return VerdictCorrected(
        repo="shop", run_id=run_id, test_id=id_of_test(name), verdict=verdict, at=START
    )


def test_a_correction_carries_over_to_a_similar_failure_of_another_test(classify):
    history = Builder().run({"a": LEASE.format("alpha")}).run({"b": LEASE.format("beta")})
    assert classify(history).verdict == "unknown"
    failure = classify(history, corrected("a", "environment"))
    assert failure.verdict == "environment"
    assert "a person called a similar failure of a environment" in failure.evidence


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (LEASE.format("alpha"), 'KeyError: "price" OR NEAR(staging pool) *'),
        ("assert False", "assert False"),
        ("AssertionError: the cart total was wrong", "AssertionError: the cart total was wrong"),
    ],
)
def test_a_correction_excuses_nothing_unlike_it_and_no_assertion(classify, first, second):
    history = Builder().run({"a": first}).run({"b": second})
    assert classify(history, corrected("a", "environment")).verdict == "unknown"


def test_corrections_that_disagree_settle_nothing(classify):
    history = Builder()
    for name in "abc":
        history.run({name: LEASE.format(name)})
    failure = classify(history, corrected("a", "environment"), corrected("b", "defect", "1"))
    assert (failure.verdict, "different verdicts" in failure.evidence[-2]) == ("unknown", True)


def test_historys_verdict_on_a_similar_failure_is_only_evidence(classify):
    history = Builder().run({"a": LEASE.format(1)}, commit="c").run({"a": "."}, commit="c")
    failure = classify(history.run({"b": LEASE.format(2)}))
    assert failure.verdict == "unknown"
    assert "history called a similar failure of a flaky" in failure.evidence


def test_historys_verdict_on_a_like_failure_is_evidence_and_no_more(on_each_engine):
    said = "RuntimeError: the ledger of the northern warehouse was still locked by"
    history = Builder().run({"old": f"{said} import"}, commit="c").run({"old": "."}, commit="c")
    history.run({"new": f"{said} export", "other": "RuntimeError: the ledger has no such page"})
    judge = history.judge()
    classifier = Classifier(Settings(), None, Precedents(open_memory(on_each_engine)))
    issued = classifier.classify_all([JudgedRun(judge, run).scored() for run in "02"])
    like = "history called a similar failure of old flaky"
    assert [(f.name, f.verdict, like in f.evidence) for f in issued[1].failures] == [
        ("new", "unknown", True),
        ("other", "unknown", False),
    ]
