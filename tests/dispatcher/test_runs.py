"""Comments on pull requests, reruns, and fetching from GitHub Actions."""

import time
from io import BytesIO

import pytest

from flakeproof_classifier.logs.triage import triage
from flakeproof_dispatcher.ci_runs import finished_runs
from flakeproof_dispatcher.records import Mark, Revision
from tests.dispatcher.world import MISSING, REFUSED, REPO, TESTS
from tests.support.github_api import SLUG
from tests.support.reports import junit, zipped
from tests.support.stand_in import LOST, stamp

OUTAGE = dict.fromkeys(TESTS[:8], REFUSED)


def plan_again(world, run_id):
    world.desk.records.revise(REPO, "touched", [Revision(run_id, Mark(), world.now)])


def sections(world):
    (comment,) = [each for each in world.github.comments.values() if "flakeproof:" in each["body"]]
    return {part.partition("\n")[0]: part for part in comment["body"].split("### ")[1:]}


def test_one_comment_says_whose_failures_they_are_and_stays_true(world):
    world.start(autonomy="gated")
    world.github.add_pull()
    world.github.comments |= {n: {"id": n, "on": 1, "body": "flakeproof-action-"} for n in range(3)}
    mine, inherited, flaky = TESTS[:3]
    for commit in "abc":
        world.run({flaky: "assert 0"}, commit=commit)
        world.run(commit=commit)
    for _ in range(2):
        world.run({inherited: MISSING})
    world.github.fail("POST", "/comments", LOST)
    failures = {mine: f"{MISSING} @acme/all", inherited: MISSING, flaky: "assert 0"}
    old = world.run(failures, branch="pull/1", commit="first")
    world.wait()
    told = sections(world)
    assert "flakeproof: 1 of 3 failed tests may be yours" in told
    assert mine in told["Caused by this change"]
    assert inherited in told["Not yours: failing the same way on the default branch"]
    assert flaky in told["Not yours: flaky"]

    world.run(branch="pull/1", commit="second")
    world.run(failures, branch="pull/1", commit="first", run_id=old, job="late")
    world.wait()
    assert list(sections(world)) == ["flakeproof: no test failed"]


@pytest.mark.parametrize("main", ["otherwise", "on another variant", "once it is merged"])
def test_a_failure_is_not_excused_by_one_on_main_that_is_not_the_same(world, main):
    world.start().github.add_pull()
    if main != "once it is merged":
        where = {"variant": "windows"} if main == "on another variant" else {}
        world.run({TESTS[0]: "assert 1 == 2" if where else "assert None"}, **where)
    run_id = world.run({TESTS[0]: "assert 1 == 2"}, branch="pull/1")
    world.wait()
    for _ in range(2 * (main == "once it is merged")):
        world.run({TESTS[0]: "assert 1 == 2"})
    plan_again(world, run_id)
    world.wait()
    assert "flakeproof: 1 of 1 failed test may be yours" in sections(world)


def test_a_break_on_main_excuses_a_failure_though_it_is_reported_late_and_then_mended(world):
    world.start().github.add_pull()
    world.run()
    began = world.now + 0.5
    run_id = world.run({TESTS[0]: MISSING}, branch="pull/1")
    world.wait()
    assert "Caused by this change" in sections(world)
    for failures, timestamp in (({TESTS[0]: MISSING}, began), ({}, world.now)):
        world.run(failures, timestamp=timestamp)
        world.wait()
        assert "flakeproof: none of 1 failed test may be yours" in sections(world)
        plan_again(world, run_id)


def test_an_excuse_for_the_tests_is_none_for_a_job_that_does_not_compile(world):
    world.start().run()
    world.github.add_pull()
    run = world.github.add_run(2)
    where = {"branch": "pull/1", "commit": "c2"}
    failures = {name: f"{error} https://a.invalid/?grant=x1" for name, error in OUTAGE.items()}
    world.log("defect", world.run(failures, job="ci.yml/unit", **where), **where)
    world.wait()
    assert run["run_attempt"] == 1
    assert "flakeproof: none of 8 failed tests may be yours; 1 failed job may be" in sections(world)
    assert "grant" not in str(sections(world))


def test_the_log_of_the_tests_own_job_holds_up_no_rerun_under_another_name(world):
    world.start().run()
    run = world.github.add_run(2)
    said = triage(BytesIO(b"$ pytest\nFAILED tests/test_cart.py::test_a - OSError\n"))
    world.log(said.verdict, world.run(OUTAGE, job="ci.yml/unit"), evidence=said.evidence)
    world.wait()
    assert (said.verdict, run["run_attempt"]) == ("defect", 2)


def test_a_green_pull_request_or_an_issue_gets_no_comment(world):
    world.start()
    world.github.add_pull()
    world.github.add_issue(title="No pull request")
    world.run(branch="pull/1")
    world.run({TESTS[0]: MISSING}, branch="feature", pull_request=2)
    world.run({TESTS[0]: MISSING}, branch="feature", pull_request="../../x")
    world.wait()
    assert (world.github.comments, world.states()) == ({}, ["failed"])


def test_an_outage_is_rerun_when_the_run_has_ended_and_twice_at_most(world):
    world.start(autonomy="gated").run()
    run = world.github.add_run(2, status="in_progress")
    world.github.fail("POST", "/rerun-failed-jobs", LOST)
    for attempt in (1, 2, 3):
        world.run(OUTAGE, run_id=2, commit="c2", attempt=attempt)
        world.wait()
        assert attempt > 1 or run["run_attempt"] == 1
        run.update(status="completed", conclusion="failure")
        world.wait()
    assert (run["run_attempt"], len(world.github.sent("POST", "/rerun-failed-jobs"))) == (3, 2)


@pytest.mark.parametrize(
    "why", ["a defect too", "a later commit", "a fork", "history", "passed", "manual", "the cap"]
)
def test_a_rerun_that_would_not_help_or_is_not_allowed_is_not_made(world, why):
    places = {"reruns_per_day": int(why != "the cap")}
    world.start(places, autonomy="manual" if why == "manual" else "gated").run()
    run = world.github.add_run(2)
    failures = OUTAGE | ({TESTS[9]: MISSING} if why == "a defect too" else {})
    world.run(failures, fork=why == "a fork", backfill=why == "history")
    world.dispatcher.act()
    if why in ("a later commit", "passed"):
        world.run(**{"run_id": 2, "commit": "c2", "attempt": 2} if why == "passed" else {})
    world.wait()
    assert (run["run_attempt"], "done" in world.states("rerun")) == (1, False)


def test_a_faulty_runner_calls_the_signed_webhook_once(world):
    world.start({"rerun_webhook": f"{world.slack.url}/hook"})
    world.slack.fail("POST", "/hook", (503, b""))
    world.slack.fail("POST", "/hook", LOST)
    for _ in range(2):
        world.log("environment", "build-7")
        world.wait()
    world.wait()
    (hook,) = world.slack.hooks
    assert (hook["type"], hook["data"]["run_id"]) == ("flakeproof.rerun", "build-7")
    assert len({each.headers["webhook-id"] for each in world.slack.requests}) == 1
    assert "not sent again" in world.actions()[0].note


def test_a_webhook_that_starts_new_runs_is_bounded_too(world):
    world.start({"rerun_webhook": f"{world.slack.url}/hook"})
    for number in range(4):
        world.log("environment", number, commit="the same")
        world.wait()
    assert len(world.slack.hooks) == 2


def test_logs_and_reports_are_fetched_once_and_never_beside_an_upload(world):
    world.start({"fetch": True})
    github, now = world.github, time.time()
    report = zipped({"junit.xml": junit({"t::a": "boom"})})
    github.add_run(70, [("unit", 1, "failure", now, b"old")], updated_at=stamp(now - 600))
    world.wait()
    jobs = [("unit", 1, "failure", now, b"boom"), ("lint", 1, "success", now, b"fine")]
    artifacts = [
        ("test-results", now + 1, report),
        ("wheel", now, report),
        ("expired-report", now, None),
        ("test-videos", now, zipped({"a.webm": b""})),
    ]
    later = {"updated_at": stamp(now + 5)}
    fork = {"event": "pull_request", "head_repository": {"full_name": "other/shop"}}
    fork["pull_requests"] = [{"number": 5, "base": {"repo": {"id": 2}}}]
    run = github.add_run(71, jobs, artifacts, **later, **fork)
    github.add_run(int(world.run()), jobs, artifacts, **later)
    github.add_run(72, jobs, artifacts, event="pull_request_target", **later)
    world.wait()
    run["jobs"] += github.add_run(0, [("unit", 2, "failure", now + 9, b"again")], event="")["jobs"]
    run["run_attempt"] = 2
    world.wait()
    fetched = [
        (h["run_id"], subject.split(".")[2], h["attempt"], h["branch"], h["fork"], h["backfill"])
        for subject, _, h in world.forwarded
    ]
    assert sorted(fetched) == [
        ("1", "log", "1", "main", "false", "false"),
        ("70", "log", "1", "main", "false", "true"),
        ("71", "log", "1", "pull/unknown/main", "true", "false"),
        ("71", "log", "2", "pull/unknown/main", "true", "false"),
        ("71", "report", "1", "pull/unknown/main", "true", "false"),
    ]
    assert {body for _, body, _ in world.forwarded} == {b"old", b"boom", b"again", report}


def test_runs_past_the_end_of_a_filtered_list_are_found(world, monkeypatch):
    monkeypatch.setattr("flakeproof_dispatcher.ci_runs._FILTERED_RUNS", 3)
    world.github.filtered_runs = 3
    for number in range(8):
        world.github.add_run(number, created_at=stamp(world.now - number))
    found = finished_runs(world.start().desk.connections.github(SLUG), world.now - 6)
    assert [run["id"] for run in found] == list(range(7))
