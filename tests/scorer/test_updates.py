"""A judge that is updated bit by bit says what one that saw everything at once says."""

import random
from datetime import timedelta
from itertools import product

import pytest

from flakeproof_scorer.judge import Judge
from flakeproof_scorer.runs import JudgedRun
from flakeproof_shared.messages.feedback import RunnerFaulted, VerdictCorrected
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.settings import Settings
from tests.scorer.histories import START, Builder


def unruly(rng):
    """Parts and feedback: branches, forks, variants, jobs, reruns, retries, gaps and outages."""
    habits = {
        f"t{n}": (rng.choice([0, 0, 0, 0.1, 0.3, 0.5, 1]), rng.sample("FFGNTIfn", 2))
        for n in range(12)
    }
    branches = rng.choice([["main"], ["main", "main", "a", "b"]])
    variants, jobs = (rng.choice([[""], [""], ["1", "2"]]) for _ in range(2))
    reruns, labelled, sharded = rng.choice([0, 0.3, 1]), rng.random() < 0.5, rng.random() < 0.5
    history, down = Builder(), ""
    for commit in range(20):
        code = {"commit": f"c{commit}", "branch": rng.choice(branches), "fork": rng.random() < 0.05}
        for attempt in range(1, 2 + (rng.random() < reruns)):
            down = rng.choice([down, ""] if down else [""] * 12 + ["N", "I"])
            run = {"run_id": commit, "attempt": attempt} if labelled else {}
            for variant, job, half in product(variants, jobs, (0, 1)):
                outcomes = {
                    name: (n % 4 and down) or (rng.choice(ways) if rng.random() < rate else ".")
                    for n, (name, (rate, ways)) in enumerate(habits.items())
                    if n // 6 == half and rng.random() > 0.02
                    if not (sharded and job and n % 2 == int(job) - 1)
                }
                hours = len(history.parts) + rng.choice([0, 0, 0, 20.5])
                where = {"run_id": f"{commit}.{attempt}", "variant": variant, "job": job}
                when = {"timestamp": START + timedelta(hours=hours)}
                history.run(outcomes, suite=0, **code | where | run | when)
    for part in history.parts:
        yield part
        about = {"repo": "shop", "run_id": part.details.run_id, "at": START}
        if part.failures and rng.random() < 0.03:
            yield VerdictCorrected(**about, test_id=part.failures[0].test_id, verdict="defect")
        elif rng.random() < 0.03:
            job = part.details.model_dump(include={"attempt", "job", "variant"})
            yield RunnerFaulted(**about, **job, fault="its disk was full")


def told(judge, messages):
    for message in messages:
        judge.add(message) if isinstance(message, RunRecorded) else judge.note(message)
    return judge.update()


def words_of(judge):
    runs = {run_id: JudgedRun(judge, run_id).gist() for run_id in judge.history.runs}
    tests = {
        test_id: (each.standing.status, each.standing.failures, each.standing.failing_since)
        for test_id, each in judge.assessments.items()
    }
    drifting = {"flake_probability"}
    nominated = [entry.model_dump(exclude=drifting) for entry in judge.quarantine(0)]
    return runs, tests, judge.incidents(), nominated


def changed(before, after):
    return {key for key, value in after.items() if before.get(key) != value}


@pytest.mark.parametrize("seed", range(6))
def test_updates_end_as_one_judging_and_name_all_that_changed(seed):
    rng = random.Random(seed)
    lateness = [0, 8, 100][seed % 3]
    messages = list(unruly(rng))
    order = sorted(range(len(messages)), key=lambda at: at + rng.random() * lateness)
    messages = [messages[at] for at in order]
    judge, said, done = Judge("shop", Settings()), ({}, {}, []), 0
    while done < len(messages):
        batch = messages[done : (done := done + rng.choice([1, 2, 10]))]
        changes, now = told(judge, batch), words_of(judge)
        assert changed(said[0], now[0]) <= changes.runs
        assert changed(said[1], now[1]) <= changes.tests
        assert changes.incidents or said[2] == now[2]
        said = now
    told(whole := Judge("shop", Settings()), messages)
    assert said == words_of(whole)

    old = set(judge.timeline.run_ids()[:8])
    judge.forget(old)
    changes, now = judge.update(), words_of(judge)
    rest = [each for each in messages if getattr(each, "details", each).run_id not in old]
    told(whole := Judge("shop", Settings()), rest)
    assert now == words_of(whole)
    assert changed(said[0], now[0]) <= changes.runs


def test_tests_that_failed_alike_keep_their_own_names_and_later_part_ways():
    history = Builder().runs("..F", tests=("a", "b", "c"))
    judge = history.judge()
    history.run({"a": ".", "b": "F", "c": "F"}, commit="c2").run({"b": "F", "c": "."})
    told(judge, history.parts[3:])
    standings = {each.standing.name: each.standing.status for each in judge.assessments.values()}
    assert standings == {"a": "flaky", "b": "broken", "c": "healthy"}


def one_by_one(history, **settings):
    judge = Judge("shop", Settings(**settings))
    for part in history.parts:
        told(judge, [part])
    return judge


@pytest.mark.parametrize("suite", [40, 39])
def test_what_an_entry_forgives_keeps_up_with_passes(suite):
    history = Builder().runs("f.f.f.").runs("." * 30).runs(".", suite=suite)
    (kept,), (fresh,) = one_by_one(history).quarantine(0), history.judge().quarantine(0)
    assert (kept.most_in_a_row, kept.usual_tests) == (fresh.most_in_a_row, fresh.usual_tests)


def test_the_cap_keeps_the_same_tests_however_the_runs_were_batched():
    history, capped = Builder(), {"quarantine": {"most": 1}}
    for a, b in zip("f." * 3 + "." * 16, "." * 12 + "f." * 5, strict=True):
        history.run({"a": a, "b": b})
    kept, fresh = one_by_one(history, **capped), history.judge(**capped)
    assert kept.quarantine(0)[0].name == fresh.quarantine(0)[0].name


def test_a_pass_in_a_later_part_of_a_run_counts_at_once():
    history = Builder().runs("F" + "." * 48).runs(".", ["other"]).runs(".")
    history.runs(".", ["other"], run_id="last", commit="last").runs(
        ".", run_id="last", commit="last"
    )
    (assessment,) = one_by_one(history).assessments.values()
    assert assessment.standing.status == history.standing().status == "healthy"


def test_two_reports_of_one_failure_give_the_same_in_either_order():
    history = Builder().runs("..")
    for owners in ("* @shop/all", ""):
        history.runs("f", run_id="r", commit="c", codeowners=owners)
    first = history.judge().quarantine(0)
    history.parts.reverse()
    assert history.judge().quarantine(0) == first
