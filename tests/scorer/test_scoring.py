"""The stored scorer: whatever the order, repeats and crashes, it ends up saying the same."""

import io
import itertools
import json
import random

import pytest

from benchmarks.simulation import Simulation
from flakeproof_ingest.recording import record
from flakeproof_scorer import memory, scoring
from flakeproof_scorer.findings import gist
from flakeproof_scorer.judge import Judge
from flakeproof_scorer.runs import JudgedRun
from flakeproof_scorer.scoring import Scoring
from flakeproof_scorer.store import open_store
from flakeproof_shared.database.outbox import send_outbox
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import id_of_test
from flakeproof_shared.messages.feedback import VerdictCorrected
from flakeproof_shared.messages.runs import RunDetails
from flakeproof_shared.messages.verdicts import RunScored
from flakeproof_shared.reports.bundle import read_upload
from flakeproof_shared.settings import Settings
from tests.scorer.histories import MESSAGES, Builder


def take(scorer, part):
    scorer.store(part)
    scorer.judge(0)


def sent(database):
    messages = []
    send_outbox(database, messages.extend)
    return [(subject.split(".")[-2], body) for subject, body in messages]


def last_words(messages):
    runs, statuses, incidents = {}, {}, {}
    for kind, body in messages:
        message = json.loads(body)
        if kind == "scored":
            runs[message["run_id"]] = findings(RunScored.parse(body))
        elif kind == "status":
            statuses.update((test["name"], test["status"]) for test in message["tests"])
        elif kind == "incident":
            incidents[message["incident_id"]] = message["verdict"], message["tests"]
    unhealthy = {name: status for name, status in statuses.items() if status != "healthy"}
    return runs, unhealthy, {key: value for key, value in incidents.items() if value[1]}


def findings(run):
    return [(each.failure.name, gist(each.finding)) for each in run.failures]


@pytest.mark.parametrize("seed", [0, 3, 5, 6])
def test_any_arrival_order_ends_as_a_scan_of_the_whole_history(seed, tmp_path, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(scoring, "_MANY_TESTS", 1)
    parts = []
    for job in Simulation(seed, tests=36, pushes=60).jobs():
        bundle = read_upload(io.BytesIO(job.junit().encode()))
        bundle.details = RunDetails(**job.details)
        parts.append(record("shop", bundle, ""))
    judge = Judge("shop", Settings())
    for part in parts:
        judge.add(part)
    judge.update()
    standings = [each.standing for each in judge.assessments.values()]
    expected = (
        {run: findings(JudgedRun(judge, run).scored()) for run in judge.history.runs},
        {test.name: test.status for test in standings if test.status != "healthy"},
        {each.incident_id: (each.verdict, each.tests) for each in judge.incidents()},
    )

    rng = random.Random(seed)
    lateness = [0, 5, 30, len(parts) * 10][seed % 4]
    arrivals = [(at + rng.random() * lateness, part) for at, part in enumerate(parts)]
    arrivals += [(rng.random() * len(parts) + at, part) for at, part in rng.sample(arrivals, 10)]
    database = open_store(Settings(data_dir=tmp_path))
    replicas = [Scoring(database, Settings()) for _ in range(1 + seed // 4)]
    for _, part in sorted(arrivals, key=lambda arrival: arrival[0]):
        rng.choice(replicas).store(part)
        if rng.random() < 0.8:
            rng.choice(replicas).judge(0)
    replicas[0].judge(0)
    assert last_words(sent(database)) == expected


def test_a_quiet_test_is_announced_healthy_again(tmp_path):
    database = open_store(Settings(data_dir=tmp_path))
    scorer = Scoring(database, Settings())
    for part in Builder().runs(".F" + "." * 55).parts:
        take(scorer, part)
    statuses = [json.loads(body) for kind, body in sent(database) if kind == "status"]
    told = [(s["revision"], s["tests"][0]) for s in statuses]
    assert [(n, test["status"], bool(test["failing_since"])) for n, test in told] == [
        (1, "suspect", True),
        (2, "suspect", False),
        (3, "healthy", False),
    ]


def test_a_crash_before_the_commit_sends_nothing_and_is_made_up_for(tmp_path, monkeypatch):
    database = open_store(Settings(data_dir=tmp_path))
    scorer, (first, second) = Scoring(database, Settings()), Builder().runs("F.", commit="c").parts
    take(scorer, first)
    sent(database)
    with monkeypatch.context() as patch:
        patch.setattr(JudgedRun, "gist", lambda run: 1 / 0)
        take(scorer, second)
    assert sent(database) == []
    scorer.judge(0)
    assert last_words(sent(database))[1] == {"t": "flaky"}


@pytest.mark.parametrize("finisher", ["the same", "a replica", "a new process"])
def test_a_large_incident_leaves_before_its_verdicts_and_they_follow(
    finisher, tmp_path, monkeypatch
):
    monkeypatch.setattr(scoring, "_MANY_TESTS", 20)
    database = open_store(Settings(data_dir=tmp_path))
    one, other = Scoring(database, Settings()), Scoring(database, Settings())
    for run, body in enumerate(["", '<error message="Connection refused"/>']):
        cases = "".join(f'<testcase name="t{n}">{body}</testcase>' for n in range(20))
        bundle = read_upload(io.BytesIO(f"<testsuite>{cases}</testsuite>".encode()))
        other.judge(0)
        sent(database)
        one.store(record("shop", bundle, str(run)))
    assert not one.judge_one("shop", 0, send=lambda: 1 / 0)
    assert [kind for kind, _ in sent(database)] == ["run", "incident"]
    {"the same": one, "a replica": other}.get(finisher, Scoring(database, Settings())).judge(0)
    one.judge(0)
    [(kind, body)] = sent(database)
    assert (kind, len(RunScored.parse(body).failures)) == ("scored", 20)


def test_a_crash_after_the_commit_loses_no_message(tmp_path):
    (part,) = Builder().runs("F").parts
    take(Scoring(open_store(Settings(data_dir=tmp_path)), Settings()), part)
    with pytest.raises(ZeroDivisionError):
        send_outbox(open_store(Settings(data_dir=tmp_path)), lambda *_: 1 / 0)
    database = open_store(Settings(data_dir=tmp_path))
    take(Scoring(database, Settings()), part)
    assert [kind for kind, _ in sent(database)] == ["run", "scored", "status"]
    assert sent(database) == []


def test_old_runs_are_dropped_and_their_verdicts_stand(tmp_path):
    database = open_store(Settings(data_dir=tmp_path))
    scorer = Scoring(database, Settings(), kept_runs=20)
    for part in Builder().runs("f....F" + "." * 60).parts:
        take(scorer, part)
    runs, unhealthy, _ = last_words(sent(database))
    assert runs["0"] == runs["5"] == [("t", "flaky flaky history")]
    assert unhealthy == {}
    with database.reading() as connection:
        assert 20 <= connection.exec_driver_sql("SELECT count(*) FROM parts").scalar() <= 22
        assert connection.exec_driver_sql("SELECT count(*) FROM rosters").scalar() == 1
        assert connection.exec_driver_sql("SELECT count(*) FROM said").scalar() <= 45


def test_a_rerun_of_a_dropped_run_outranks_its_old_verdict(tmp_path):
    database = open_store(Settings(data_dir=tmp_path))
    scorer = Scoring(database, Settings(), kept_runs=20)
    *parts, failing = Builder().runs("." * 30 + "F").parts
    details = failing.details.model_copy(update={"run_id": "0", "attempt": 2})
    for part in [*parts, failing.model_copy(update={"details": details})]:
        take(scorer, part)
    scored = [json.loads(body) for kind, body in sent(database) if kind == "scored"]
    first, again = (each for each in scored if each["run_id"] == "0")
    assert again["failures"] and again["revision"] > first["revision"]


def test_a_database_from_a_newer_release_is_refused(tmp_path):
    with open_store(Settings(data_dir=tmp_path)).writing("shop") as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(BadInput, match="newer flakeproof"):
        open_store(Settings(data_dir=tmp_path))


def test_a_repository_that_cannot_be_judged_holds_up_no_other(tmp_path):
    database = open_store(Settings(data_dir=tmp_path))
    scorer, (part,) = Scoring(database, Settings()), Builder().runs("F").parts
    for repo in ("a", "b"):
        scorer.store(part.model_copy(update={"repo": repo}))
    with database.writing("a") as connection:
        connection.exec_driver_sql("UPDATE parts SET body = substr(body, 1, 1) WHERE repo = 'a'")
    scorer.judge(0)
    assert {json.loads(body)["repo"] for _, body in sent(database)} == {"b"}


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_latest_correction_holds_whichever_comes_first(order, tmp_path):
    failure = {"repo": "shop", "run_id": "0", "test_id": id_of_test("t")}
    messages = [
        *Builder().runs("F").parts,
        VerdictCorrected(**failure, verdict="flaky", at=1),
        VerdictCorrected(**failure, verdict="environment", at=2),
    ]
    database = open_store(Settings(data_dir=tmp_path))
    scorer = Scoring(database, Settings())
    for index in order:
        take(scorer, messages[index])
    assert last_words(sent(database))[0] == {"0": [("t", "environment environment person")]}


def test_a_replica_overrules_what_another_said_in_between(on_each_engine):
    database = open_store(on_each_engine)
    one, other = Scoring(database, Settings()), Scoring(database, Settings())
    take(one, Builder().runs("F").parts[0])
    failure = {"repo": "shop", "run_id": "0", "test_id": id_of_test("t")}
    for at, (replica, verdict) in enumerate([(one, "flaky"), (other, "defect"), (one, "flaky")]):
        take(replica, VerdictCorrected(**failure, verdict=verdict, at=at, by="jo"))
    messages = sent(database)
    assert last_words(messages)[:2] == ({"0": [("t", "flaky flaky person")]}, {})
    (last,) = RunScored.parse([body for kind, body in messages if kind == "scored"][-1]).failures
    assert (last.failure.message, last.finding.evidence) == (MESSAGES["F"], ["jo said so"])


def test_a_history_of_too_many_failures_is_cut_short_on_every_replica(on_each_engine, monkeypatch):
    monkeypatch.setattr(scoring, "KEPT_FAILURES", 24)
    database = open_store(on_each_engine)
    replicas = [Scoring(database, Settings()), Scoring(database, Settings())]
    for at, part in enumerate(Builder().runs("F" * 20, tests="ab").parts):
        take(replicas[at % 3 == 0], part)
    for replica in replicas:
        assert 12 <= len(replica.memory.take("shop").judge.history.runs) <= 13
    assert last_words(sent(database))[1] == {"a": "broken", "b": "broken"}


def test_histories_that_do_not_fit_are_read_again_when_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "MOST_BYTES", 1)
    database = open_store(Settings(data_dir=tmp_path))
    scorer = Scoring(database, Settings())
    for part in Builder().runs("F.", commit="c").parts:
        for repo in ("a", "b"):
            take(scorer, part.model_copy(update={"repo": repo}))
    assert scorer.memory.take("a") is None
    messages = sent(database)
    for repo in ("a", "b"):
        own = [each for each in messages if json.loads(each[1])["repo"] == repo]
        assert last_words(own)[1] == {"t": "flaky"}
    monkeypatch.setattr(memory, "_IDLE_SECONDS", -1)
    scorer.memory.forget_idle()
    assert scorer.memory.take("b") is None
