from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from flakeproof.answers import row_of
from flakeproof_api import gauges
from flakeproof_api.dashboard.pages import _red_branches
from flakeproof_api.read_model import notes, retention, runs, tests, trends
from flakeproof_api.read_model.paging import Paging
from flakeproof_api.read_model.run_writing import module_of
from flakeproof_api.read_model.store import ReadModel
from flakeproof_api.read_model.writing import note
from flakeproof_shared.database import batches
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import digest, id_of_test
from flakeproof_shared.messages import advice
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.quarantine import QuarantineEntry, QuarantineProposed
from flakeproof_shared.messages.repairs import OddsChanged
from flakeproof_shared.messages.spend import SpendChanged
from flakeproof_shared.messages.verdicts import (
    FailureVerdict,
    IncidentObserved,
    RunCounted,
    Standing,
    StatusesChanged,
    VerdictIssued,
)
from flakeproof_shared.settings import Settings
from flakeproof_shared.settings.models import Budgets

NOW = datetime.now(UTC).replace(microsecond=0)
A, B, C = NAMES = ["m::test_a", "m::test_b", "n::test_c"]
ALL = Paging(500)


class Undone(Exception):
    pass


@pytest.fixture(scope="module")
def after(tmp_path_factory):
    """What a question gives after these messages, which are then forgotten."""
    model = ReadModel(Settings(data_dir=tmp_path_factory.mktemp("model")))

    def ask(messages, question, at_once=1):
        with pytest.raises(Undone), model.writing("shop") as store:
            for some in batches(messages, at_once):
                note(store, "r", [(message, NOW) for message in some])
            answer = question(store)
            raise Undone
        return answer

    return ask


def of_run(run, **more):
    started = NOW - timedelta(minutes=100 - run)
    return {
        "repo": "r",
        "run_id": str(run),
        "commit": f"c{run}",
        "branch": "main",
        "started": started,
        **more,
    }


def results(run, letters, attempt=1, job="", names=NAMES):
    return advice.ResultsRecorded(
        **of_run(run, attempt=attempt, job=job, variant="", fork=False, offset=0),
        part_id=digest(letters, *names),
        test_ids=" ".join(map(id_of_test, names)),
        outcomes=letters,
        seconds=[60] * len(names),
    )


def failure(name, verdict, attempt=1, job="", retried=False, message="boom"):
    return FailureVerdict(
        **{"test_id": id_of_test(name), "name": name, "verdict": verdict, "category": "flaky"},
        **{"commit": "c", "attempt": attempt, "job": job, "variant": "", "status": "flaky"},
        **{"evidence": [], "decided_by": "history", "flake_probability": 0.1},
        **{"message": message, "signature": digest(message), "passed_on_retry": retried},
    )


def verdicts(run, *failures, revision=1, unreadable=(), **more):
    return VerdictIssued(
        **of_run(run, **more), revision=revision, unreadable=unreadable, failures=failures
    )


def counted(run, failed, revision=1):
    totals = {"passed": 3 - failed, "failed": failed, "skipped": 0, "passed_on_retry": 0}
    return RunCounted(**of_run(run), **totals, revision=revision, unreadable=[])


def log(run, verdict, job="", attempt=1):
    said = {
        "verdict": verdict,
        "category": "infra",
        "evidence": [],
        "excerpt": "",
        "next_action": "",
    }
    return LogJudged(**of_run(run, attempt=attempt, job=job, variant=""), **said)


def status(name, state, revision):
    standing = Standing(
        **{"test_id": id_of_test(name), "name": name, "status": state, "flake_probability": 0.2},
        **{"interval": (0, 1), "runs": 2, "failures": 1, "since": None, "evidence": []},
        signature=digest(),
    )
    return StatusesChanged(repo="r", revision=revision, tests=[standing])


def listed(revision, name, page=1, pages=1):
    facts = {"signatures": [], "shapes": [], "reason": "", "owners": [], "flake_probability": 0.2}
    entry = QuarantineEntry(test_id=id_of_test(name), name=name, expires=NOW, **facts)
    return QuarantineProposed(repo="r", revision=revision, page=page, pages=pages, entries=[entry])


def incident(key, revision, count, *run_ids):
    said = {"verdict": "environment", "category": "infra", "message": "refused", "test_ids": []}
    return IncidentObserved(
        repo="r", incident_id=digest(key), revision=revision, tests=count, runs=run_ids, **said
    )


def run_1(store):
    return runs.detail(store, "r", "1", ALL)


STORY = [
    advice.TestsNamed(repo="r", tests=[{"test_id": id_of_test(n), "name": n} for n in NAMES]),
    *(results(1, "ffp"), results(1, "ppp", attempt=2), counted(1, 2), counted(1, 1, revision=0)),
    verdicts(1, failure(A, "unknown", message="stale words")),
    verdicts(1, failure(A, "flaky"), revision=2, pages=2),
    verdicts(1, failure(B, "flaky"), revision=2, page=2, pages=2),
    *(results(2, "p", names=[A]), results(2, "pf", names=[B, C]), log(2, "environment", "lint")),
    verdicts(2, failure(C, "defect")),
    *(status(A, "suspect", 1), status(A, "flaky", 2), status(C, "broken", 3)),
    *(listed(1, C), listed(2, A, 1, 2), listed(2, B, 2, 2), listed(3, C, 1, 2)),
    *(incident("x", 1, 5, "1"), incident("x", 2, 9, "1", "2"), incident("w", 1, 4, "1")),
    *(incident("y", 1, 5, "2"), incident("y", 2, 0)),
]


def everything(store):
    return {
        "runs": [
            runs.detail(store, "r", run.run_id, ALL) for run in runs.page(store, "r", ALL).items
        ],
        "tests": [
            tests.detail(store, "r", each.test_id) for each in tests.page(store, "r", ALL).items
        ],
        "history": tests.history(store, "r", id_of_test(A), ALL).items,
        "flakes": trends.flakes(store, "r", 2, ALL).items,
        "days": trends.by_day(store, "r", 2),
        "modules": trends.modules(store, "r", 2, ALL).items,
        "stale": runs.failures(store, "r", ALL, "stale").items,
        "quarantine": [entry.name for entry in notes.quarantine(store, "r")],
        "incidents": [each.tests for each in notes.incidents(store, "r", ALL).items],
        "rosters": store.scalar(select(func.count()).select_from(store.rosters)),
    }


@pytest.fixture(scope="module")
def in_order(after):
    return after(STORY, everything)


def test_the_highest_whole_revision_of_each_thing_holds(in_order):
    assert [(run.outcome, run.verdict) for run in in_order["runs"]] == [
        ("failed", "defect"),
        ("recovered", "flaky"),
    ]
    assert [(test.name, test.status) for test in in_order["tests"]] == [
        (C, "broken"),
        (A, "flaky"),
        (B, "healthy"),
    ]
    assert [(each.run_id, each.attempt, each.verdict) for each in in_order["history"]] == [
        ("2", 1, None),
        ("1", 2, None),
        ("1", 1, "flaky"),
    ]
    assert [(each.module, each.verdicts) for each in in_order["modules"]] == [
        ("m", {"flaky": 2}),
        ("n", {"defect": 1}),
    ]
    assert (in_order["stale"], in_order["quarantine"], in_order["incidents"]) == (
        [],
        [A, B],
        [9, 4],
    )
    assert in_order["rosters"] == 1


@settings(max_examples=15)
@given(
    st.lists(st.sampled_from(STORY), max_size=6).flatmap(
        lambda again: st.permutations(STORY + again)
    ),
    st.sampled_from([2, 5, 40]),
)
def test_messages_may_come_twice_in_any_order_and_together(after, in_order, messages, at_once):
    assert after(messages, everything, at_once) == in_order


def test_what_is_old_or_too_much_is_dropped_with_all_that_belongs_to_it(after, monkeypatch):
    def left(days):
        def question(store):
            while retention.drop_old(store, "r", int(NOW.timestamp()) + days * 86_400):
                pass
            tables = "runs", "jobs", "failures", "costs", "rosters", "tests", "links"
            counts = [len(store.all(select(getattr(store, name)))) for name in tables]
            return counts, {row.kind for row in store.all(select(store.notes))}

        return after(STORY, question, 40)

    assert left(89) == ([2, 3, 3, 3, 1, 3, 4], {"log", "incident", "quarantine"})
    assert left(92) == ([0, 0, 0, 0, 0, 2, 0], {"quarantine"})
    monkeypatch.setattr(retention, "KEPT_RUNS", 1)
    assert left(0)[0] == [1, 1, 1, 0, 1, 3, 4]


@pytest.mark.parametrize(
    ("messages", "outcome", "verdict"),
    [
        ([results(1, "ppp"), verdicts(1)], "passed", None),
        ([results(1, "ppp")], "judging", None),
        ([verdicts(1), results(1, "fpp")], "judging", None),
        ([verdicts(1), counted(1, 1)], "judging", None),
        ([verdicts(1, failure(A, "flaky", retried=True), pages=2)], "judging", "flaky"),
        ([verdicts(1, unreadable=["a.xml: truncated"])], "incomplete", None),
        ([verdicts(1, failure(A, "flaky", retried=True))], "recovered", "flaky"),
        ([verdicts(1, failure(A, "flaky"), failure(B, "defect"))], "failed", "defect"),
        # Only a pass of that test, in a later attempt of the same job, clears a failure.
        (
            [verdicts(1, failure(A, "defect")), results(1, "pp", 2, names=[B, C])],
            "failed",
            "defect",
        ),
        ([verdicts(1, failure(A, "defect")), results(1, "ppp", 2, "other")], "failed", "defect"),
        ([verdicts(1), log(1, "environment")], "failed", "environment"),
        (
            [verdicts(1), log(1, "defect", "build"), results(1, "ppp", 2, "unit")],
            "failed",
            "defect",
        ),
        (
            [verdicts(1), log(1, "defect", "unit"), results(1, "ppp", 2, "unit")],
            "recovered",
            "defect",
        ),
        ([verdicts(1, failure(A, "flaky")), log(1, "defect", "build")], "failed", "defect"),
        ([counted(1, 0), verdicts(1, revision=2, unreadable=["a.xml"])], "incomplete", None),
        ([log(1, "environment"), verdicts(1, attempt=2)], "recovered", "environment"),
        (
            [verdicts(1, failure(A, "flaky", job="unit")), log(1, "unknown", "unit")],
            "failed",
            "flaky",
        ),
        (
            [verdicts(1, failure(A, "flaky", job="unit")), log(1, "defect", "lint")],
            "failed",
            "defect",
        ),
    ],
)
def test_a_run_is_green_only_when_all_that_is_known_says_so(after, messages, outcome, verdict):
    run = after(messages, run_1)
    assert (run.outcome, run.verdict) == (outcome, verdict)


def test_a_flake_costs_only_the_builds_that_would_otherwise_have_passed(after):
    messages = [
        *(results(1, "ffp"), verdicts(1, failure(A, "flaky"), failure(B, "flaky"))),
        *(results(2, "fpf"), verdicts(2, failure(A, "flaky"), failure(C, "defect"))),
        *(results(3, "prp"), verdicts(3, failure(B, "flaky", retried=True))),
        *(results(4, "fpp"), verdicts(4, failure(A, "flaky"))),
    ]
    shown = after(messages, everything)
    costs = [
        (each.name, each.flakes, each.builds_failed, each.minutes_lost) for each in shown["flakes"]
    ]
    assert costs == [(A, 3, 2, 4.5), (B, 2, 1, 1.5)]
    assert sum(day.builds_failed for day in shown["days"]) == 2
    assert sum(day.minutes_lost for day in shown["days"]) == 6


def test_history_pages_through_the_jobs_that_ran_the_test(after, monkeypatch):
    monkeypatch.setattr(tests, "_MOST_JOBS", 4)
    messages = [results(run, "f", names=[A if run % 3 == 0 else B]) for run in range(20)]

    def paged(store):
        page = tests.history(store, "r", id_of_test(A), Paging(2))
        found = page.items
        while page.next:
            page = tests.history(store, "r", id_of_test(A), Paging(2, page.next))
            found += page.items
        return [(each.run_id, each.outcome) for each in found]

    assert after(messages, paged) == [(str(run), "failed") for run in range(18, -1, -3)]


def test_history_keeps_the_order_of_jobs_within_one_second(after):
    jobs = [results(1, "fpp"), results(1, "ppp", attempt=2), results(2, "ppp")]
    messages = [
        job.model_copy(update={"started": NOW + timedelta(seconds=at / 10)})
        for at, job in enumerate(jobs)
    ]
    history = after(messages[::-1], lambda store: tests.history(store, "r", id_of_test(A), ALL))
    assert [(each.run_id, each.attempt) for each in history.items] == [("2", 1), ("1", 2), ("1", 1)]


def test_a_green_run_hides_no_red_run_of_the_same_commit(after):
    def red(*messages):
        return after(
            messages, lambda s: [r.run_id for r in _red_branches(runs.page(s, "r", ALL).items)]
        )

    broken = verdicts(1, failure(A, "defect"))
    assert red(broken, verdicts(2, commit="c1")) == ["1"]
    assert red(broken, results(2, "ppp")) == ["1"]
    assert red(broken, verdicts(2)) == []


def test_a_search_is_words_and_never_a_query(after):
    texts = ["connection refused by host", "refused: NOT a connection", "Zeitüberschreitung"]
    messages = [
        verdicts(1, *(failure(n, "flaky", message=t) for n, t in zip(NAMES, texts, strict=True)))
    ]

    def search(words):
        return after(
            messages, lambda s: sorted(f.name for f in runs.failures(s, "r", ALL, words).items)
        )

    assert search("Refused connec") == [A, B]
    assert search('"connection refused"') == [A]
    assert search('NOT ("refused') == [B]
    assert search("test_c") == search("zeitüber") == [C]
    assert search("name:host OR x") == []
    with pytest.raises(BadInput, match="words"):
        search('*"')


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("tests.test_cart.TestAdd::test_one[a::b]", "tests.test_cart.TestAdd"),
        ("tests/test_cart.py::TestAdd::test_one", "tests/test_cart.py"),
        ("e2e/cart.spec.ts › adds one", "e2e/cart.spec.ts"),  # noqa: RUF001
        ("com.acme.CartTest.addsOne(1.5)", "com.acme.CartTest"),
        ("test_total[1.5]", ""),
    ],
)
def test_a_module_is_what_the_name_begins_with(name, module):
    assert module_of(name) == module


def test_spend_and_odds_keep_their_highest_revision_and_feed_the_budget_gauge(after):
    def spent(revision, dollars):
        counts = {"calls": revision, "input_tokens": 1, "output_tokens": 1, "budget": 10}
        return SpendChanged(repo="r", day=NOW, revision=revision, dollars=dollars, **counts)

    def odds(revision):
        kind = {"model": "m", "cause": "timing", "error": "TimeoutError", "asks_next": True}
        return OddsChanged(
            repo="r", revision=revision, tries=revision, fixed=1, chance=0.5, skipped=0, **kind
        )

    def question(store):
        gauges.measure_spend(store, Budgets(repo_day=10, day=20, month=0))
        return [
            row_of(each)
            for model in (SpendChanged, OddsChanged)
            for each in notes.page_of(store, "r", model, ALL).items
        ]

    spend, chance = after([spent(2, 9), spent(1, 4), odds(2), odds(1)], question)
    assert (spend.title, chance.facts) == ("$9.0000 of $10; calls: 2", "1 of 2 fixed")
    used = {each.labels["budget"]: each.value for each in gauges.BUDGET.collect()[0].samples}
    assert used == {"repo_day": 0.9, "day": 0.45, "month": 0}
