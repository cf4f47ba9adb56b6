"""From a regression to one ticket, and to no wrong one."""

import json
import random

import pytest

from flakeproof_dispatcher.incidents.sync import sync
from flakeproof_pii_gate.gate import pages_of
from flakeproof_shared.identity import id_of_test
from flakeproof_shared.messages.verdicts import VerdictIssued
from tests.dispatcher.world import MISSING, REPO, TESTS
from tests.support.jira_api import DONE, WONT_DO
from tests.support.stand_in import LOST, UPSTREAM_WORDS

GITHUB, JIRA = {"tickets": "github"}, {"tickets": "jira", "jira_project": "SHOP"}
BROKEN = {TESTS[0]: MISSING}
BOTH = pytest.mark.parametrize("places", [GITHUB, JIRA], ids=["github", "jira"])


def tickets(world):
    return world.github.tickets + list(world.jira.issues.values())


def comments(world):
    in_jira = [each for issue in world.jira.issues.values() for each in issue["said"]]
    return [json.dumps(each) for each in (*world.github.comments.values(), *in_jira)]


def broken(world, places, **settings):
    world.start(places, **settings).run()
    return world.run(BROKEN)


def test_a_commit_that_breaks_500_tests_is_one_ticket_in_any_order(world):
    world.start(GITHUB)
    shards = {job: [f"t.test_{job}::test_{n}" for n in range(250)] for job in ("one", "two")}
    for commit in ("good", "bad", "later"):
        for job, tests in shards.items():
            errors = {name: f"assert {job}_{'x' * (n % 7)}" for n, name in enumerate(tests)}
            where = {"run_id": commit, "commit": commit, "job": job}
            world.run({} if commit == "good" else errors, tests, deliver=False, **where)
    messages = [
        type(each).parse(page) for each in world.public * 2 for page in pages_of(each, 60_000)
    ]
    assert any(isinstance(each, VerdictIssued) and each.pages > 1 for each in messages)
    random.Random(1).shuffle(messages)
    for number, message in enumerate(messages):
        world.hear(message)
        if number % 7 == 0:
            world.dispatcher.act()
    world.wait()
    (ticket,) = tickets(world)
    assert ticket["title"].startswith("500 tests fail on main: assert")
    assert ("since commit bad" in ticket["body"], "Critical" in ticket["body"]) == (True, True)


def test_two_bad_commits_are_two_tickets_and_a_branch_is_none(world):
    broken(world, GITHUB)
    world.run(BROKEN | {TESTS[1]: MISSING})
    world.run({TESTS[2]: MISSING}, branch="feature")
    world.run({TESTS[3]: MISSING}, fork=True)
    world.wait()
    assert sorted(each["title"].split()[0] for each in tickets(world)) == TESTS[:2]


@BOTH
def test_an_approval_sends_what_was_seen_and_is_recorded(world, places):
    broken(world, places, autonomy="gated")
    world.wait()
    (proposal,) = world.actions()
    assert (proposal.state, tickets(world)) == ("waiting", [])
    review = world.decide(proposal)
    world.run(BROKEN, job="another", run_id=2, commit="c2")
    world.dispatcher.decide(review)
    world.wait(0)
    assert [(step.state, step.by) for step in world.ledger] == [
        ("waiting", None),
        ("approved", "reviewer"),
        ("done", None),
    ]
    assert {step.content_hash for step in world.ledger} == {proposal.content.hash}
    assert proposal.content.title in json.dumps(tickets(world))
    assert world.ledger[-1].url.endswith(("/issues/1", "/browse/SHOP-1"))


def test_an_approval_of_older_content_sends_nothing(world):
    broken(world, GITHUB, autonomy="gated")
    world.wait()
    (seen,) = world.actions()
    world.run({"other": MISSING}, ["other"], run_id=2, commit="c2", job="late shard")
    world.wait()
    world.decide(seen)
    world.wait()
    (now,) = world.actions()
    assert (now.state, "content has changed" in now.note, tickets(world)) == ("waiting", True, [])


def test_a_rejected_ticket_is_not_proposed_again(world):
    broken(world, GITHUB, autonomy="gated")
    world.wait()
    world.decide(world.actions()[0], "reject")
    world.run(BROKEN)
    world.wait()
    assert (world.states(), tickets(world)) == (["rejected"], [])


@pytest.mark.parametrize(
    ("places", "settings"),
    [({}, {}), (GITHUB, {"github_token": None}), (GITHUB, {"autonomy": "manual"})],
)
def test_without_leave_or_credentials_the_text_is_ready(world, places, settings):
    broken(world, places, **settings)
    world.wait()
    (ticket,) = world.actions()
    assert (ticket.state, MISSING in ticket.content.title) == ("ready", True)
    assert world.github.requests == []
    world.start(GITHUB).wait()
    assert len(tickets(world)) == 1


def test_lowering_the_autonomy_stops_what_has_not_gone(world):
    broken(world, GITHUB)
    world.dispatcher.act()
    world.start(GITHUB, autonomy="gated").wait()
    assert (world.states(), tickets(world)) == (["waiting"], [])


@pytest.mark.parametrize("autonomy", ["gated", "autonomous"])
def test_a_verdict_revised_in_time_opens_nothing(world, autonomy):
    run_id = broken(world, GITHUB, autonomy=autonomy)
    world.dispatcher.act()
    world.run(run_id=run_id, commit="c2", attempt=2)
    world.wait()
    assert (world.states("ticket"), tickets(world)) == (["withdrawn"], [])


@BOTH
def test_a_verdict_revised_later_closes_its_ticket(world, places):
    run_id = broken(world, places)
    world.wait()
    early = list(world.public)
    world.run(run_id=run_id, commit="c2", attempt=2)
    for message in early:
        world.hear(message)
    world.wait()
    (ticket,), (comment,) = tickets(world), comments(world)
    assert "no defect" in comment
    assert ticket.get("state_reason") == "not_planned" or ticket["fields"]["status"] == WONT_DO


def test_a_correction_waits_for_a_person_and_for_tickets_to_be_on(world):
    run_id = broken(world, GITHUB)
    world.wait()
    world.start().run(run_id=run_id, commit="c2", attempt=2)
    world.wait()
    world.start(GITHUB, autonomy="gated").wait()
    assert (world.states("correction"), comments(world)) == (["waiting"], [])
    world.decide(world.actions("correction")[0])
    world.wait()
    assert tickets(world)[0]["state"] == "closed"


@pytest.mark.parametrize("first", ["the log", "the report"])
def test_a_flaky_test_does_not_excuse_a_broken_build(world, first):
    world.start(GITHUB)
    for commit in "abc":
        world.run({TESTS[0]: "assert 0"}, commit=commit, job="unit")
        world.run(commit=commit, job="unit")
    steps = [
        lambda: world.log("defect", 9),
        lambda: world.run({TESTS[0]: "assert 0"}, run_id=9, commit="c9", job="unit"),
    ]
    for step in steps if first == "the log" else reversed(steps):
        step()
        world.wait()
    assert ([each["state"] for each in tickets(world)], comments(world)) == (["open"], [])


def test_a_job_that_a_flaky_test_failed_is_taken_back(world):
    world.start(GITHUB).log("defect", 9, evidence=["A test failed (line 3): FAILED test_a"])
    world.wait()
    for attempt, failures in enumerate([{TESTS[0]: "assert 0"}, {}], 1):
        world.run(failures, run_id=9, commit="c9", job="unit", attempt=attempt)
    world.wait()
    assert [each["state"] for each in tickets(world)] == ["closed"]


def test_one_known_failure_among_new_ones_is_no_duplicate(world):
    broken(world, GITHUB)
    world.wait()
    for failures in ({}, {}, dict.fromkeys(TESTS[:3], MISSING)):
        world.run(failures)
        world.wait()
    assert (len(tickets(world)), comments(world)) == (2, [])


def test_a_duplicate_of_a_ticket_that_was_closed_meanwhile_becomes_a_ticket(world):
    broken(world, GITHUB)
    world.wait()
    world.start(GITHUB, autonomy="gated")
    for failures in ({}, {}, BROKEN, BROKEN):
        world.run(failures)
        world.wait()
    tickets(world)[0]["state"] = "closed"
    world.decide(world.actions("duplicate")[0])
    world.wait()
    assert (world.states("ticket"), comments(world)) == (["done", "waiting"], [])


def test_a_partly_wrong_ticket_is_corrected_and_stays_open(world):
    world.start(GITHUB).run()
    run_id = world.run(BROKEN | {TESTS[1]: MISSING})
    world.wait()
    world.run(BROKEN, run_id=run_id, commit="c2", attempt=2)
    world.wait()
    (ticket,), (comment,) = tickets(world), comments(world)
    assert (ticket["state"], TESTS[1] in comment, TESTS[0] in comment) == ("open", True, False)


@BOTH
def test_a_recurrence_is_a_comment_while_the_ticket_is_open(world, places):
    world.jira.lags = True
    broken(world, places)
    for _ in range(2):
        world.run(BROKEN)
        world.wait()
        for _ in range(5):
            world.run()
        world.wait()
        world.run(BROKEN)
        if len(comments(world)):
            assert len(tickets(world)) == 1
            (ticket,) = tickets(world)
            ticket.get("fields", ticket).update(state="closed", status=DONE)
    world.wait()
    (comment,) = comments(world)
    assert ("happened again" in comment, "/actions/runs/9" in comment) == (True, True)
    assert (len(tickets(world)), len(world.jira.links)) == (2, places is JIRA)


@BOTH
def test_a_ticket_is_found_again_when_the_data_is_lost(world, places):
    broken(world, places)
    world.wait()
    world.folder = world.folder.with_name("new")
    broken(world, places)
    world.wait()
    assert (len(tickets(world)), len(comments(world))) == (1, 1)


def test_a_linked_incident_gets_the_comment(world):
    key = world.jira.add("Totals are gone", "OPS", description={"text": "Root cause: a rename"})
    world.start(JIRA, incident_query="project = OPS")
    list(sync(world.desk.index, world.desk.connections.jira, world, world.settings, world.now))
    world.desk.index.link(REPO, id_of_test(TESTS[0]), key)
    world.run()
    world.run(BROKEN)
    world.wait()
    assert (list(world.jira.issues), len(comments(world))) == ([key], 1)


@BOTH
@pytest.mark.parametrize("fault", [LOST, (502, UPSTREAM_WORDS)], ids=["done", "not done"])
def test_a_lost_answer_makes_no_duplicate_though_search_lags(world, places, fault):
    for number in range(3):
        world.jira.add(f"Older {number}", "OPS")
    world.jira.lags = True
    for api, path in ((world.github, "/issues"), (world.jira, "/issue")):
        api.fail("POST", path, fault)
    broken(world, places)
    world.wait()
    for _ in range(3):
        world.github.add_pull()
    world.start(places).wait(10)
    assert len(tickets(world)) == 3 + (fault is LOST)
    world.wait()
    assert (len(tickets(world)), world.states()) == (4, ["done"])


def test_a_refused_ticket_fails_and_can_be_approved_again(world):
    broken(world, GITHUB, github_token="wrong")
    world.wait()
    (failed,) = world.actions()
    assert (failed.state, "401: check the token" in failed.note) == ("failed", True)
    world.start(GITHUB).decide(failed)
    world.wait()
    assert len(tickets(world)) == 1


def test_past_history_opens_and_tells_nothing(world):
    world.start(GITHUB, notify={"all": {"slack": "C01"}})
    world.github.add_pull()
    for failures in ({}, BROKEN, BROKEN):
        world.run(failures, backfill=True)
    world.run(BROKEN, backfill=True, branch="pull/1")
    world.log("defect", 50, backfill=True)
    world.wait(2 * 86_400)
    assert (world.actions(), world.slack.messages) == ([], [])
    world.run(BROKEN)
    world.wait()
    assert "since commit c2" in tickets(world)[0]["body"]


def test_old_runs_sent_as_news_wait_for_a_person(world):
    world.start(GITHUB, notify={"all": {"slack": "C01"}})
    for days, failures in ((5, {}), (4, BROKEN)):
        world.run(failures, timestamp=world.now - days * 86_400)
    world.wait()
    assert (world.states(), tickets(world), world.slack.messages) == (["waiting"], [], [])


def test_a_build_that_fails_on_each_commit_is_one_ticket(world):
    world.start(GITHUB)
    for _ in range(3):
        run_id = world.run()
        world.wait()
        world.log("defect", run_id)
        world.wait()
    (ticket,) = tickets(world)
    assert (ticket["title"], comments(world)) == ("It failed: some words", [])


def test_a_secret_reaches_neither_the_ticket_nor_the_ledger(world):
    world.start(GITHUB).run()
    world.run({TESTS[0]: f"{MISSING} hunter2 https://a.invalid/?grant=x1"})
    world.wait()
    assert "<SECRET:" in tickets(world)[0]["body"]
    assert [
        each for each in ("hunter2", "grant") if each in str([tickets(world), world.ledger])
    ] == []
