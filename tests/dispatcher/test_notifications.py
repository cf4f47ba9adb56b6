"""Who is told what, and how often."""

import json
from datetime import UTC, datetime

from flakeproof_shared.documents import blocks
from flakeproof_shared.identity import id_of_test
from flakeproof_shared.messages.actions import ListingRequested, TicketDrafted
from flakeproof_shared.messages.quarantine import QuarantineProposed
from tests.dispatcher.world import MISSING, REFUSED, REPO, TESTS
from tests.support.stand_in import LOST, UPSTREAM_WORDS

DAY = 86_400
ROUTES = {
    "cart": {"owners": ["@Acme/Cart"], "slack": "CCART"},
    "rest": {"slack": "CREST"},
    "leads": {"escalations": True, "slack": "CLEADS"},
    "elsewhere": {"repos": ["other"], "slack": "COTHER"},
}
OWNED = {"codeowners": "* @acme/cart"}


def titles(world, channel, digests=False):
    texts = [each["text"].removeprefix("shop: ") for each in world.slack.in_channel(channel)]
    return [text for text in texts if ("digest" in text) == digests]


def flake(world, message="assert 0", **details):
    for commit in range(3):
        for failures in ({TESTS[0]: message}, {}):
            world.run(failures, commit=f"{message} {commit}", **details)
    world.wait()


def entries(world):
    return [each for each in world.public if isinstance(each, QuarantineProposed)][-1].entries


def test_an_outage_is_one_message_to_its_owners_however_it_grows(world):
    world.start(notify=ROUTES).run()
    world.slack.fail("POST", "chat.postMessage", (429, b"", {"Retry-After": 1}))
    world.slack.fail("POST", "chat.postMessage", LOST)
    for failed in (6, 8):
        world.run(dict.fromkeys(TESTS[:failed], REFUSED), **OWNED)
        world.wait()
        world.start(notify=ROUTES).wait()
    assert titles(world, "CCART") == ["8 tests failed together (environment)"]
    assert {each["channel"] for each in world.slack.messages} == {"CCART"}


def test_a_revised_verdict_corrects_its_message(world):
    routes = {"rest": {"slack": "CREST", "webhook": f"{world.slack.url}/hook"}}
    world.start(notify=routes).run()
    run_id = world.run({TESTS[0]: f"{MISSING} <!channel> <https://x.invalid|y>"})
    world.wait()
    (message,) = world.slack.messages
    assert (
        "<" in message["text"],
        message["mrkdwn"],
        "mrkdwn" in json.dumps(message["blocks"]),
    ) == (False,) * 3
    world.run(run_id=run_id, commit="c2", attempt=2)
    world.wait()
    assert [title.split(":")[0] for title in titles(world, "CREST")] == ["Withdrawn"]
    assert [e["type"] for e in world.slack.hooks] == ["flakeproof.defect", "flakeproof.withdrawal"]


def test_slacks_own_words_are_not_repeated(world):
    world.start(notify=ROUTES).run()
    world.slack.fail("POST", "chat.postMessage", (200, {"ok": False, "error": UPSTREAM_WORDS}))
    world.run({TESTS[0]: MISSING})
    world.wait()
    assert [each.note for each in world.actions("notification")] == ["Slack answered with an error"]


def test_a_review_is_escalated_once_after_24_hours(world):
    world.start(notify=ROUTES, autonomy="gated")
    flake(world, **OWNED)
    world.wait(DAY - 200)
    assert (world.actions("quarantine")[0].escalated, titles(world, "CLEADS")) == (False, [])
    world.wait(300)
    world.wait(DAY)
    assert world.actions("quarantine")[0].escalated
    told = ["1 proposal waited more than 24 hours for a person"]
    assert (titles(world, "CLEADS"), titles(world, "CCART")) == (told, told)


def test_the_digest_is_silent_when_nothing_changed(world):
    world.start(notify=ROUTES)
    flake(world, backfill=True)
    world.wait(DAY)
    assert world.slack.messages == []
    flake(world, "assert 1")
    for _ in range(3):
        world.wait(DAY)
    (digest,) = world.slack.messages
    assert f"Now flaky: {TESTS[0]}" in json.dumps(digest)


def test_supervised_acts_and_tells(world):
    world.start(notify=ROUTES, autonomy="supervised")
    flake(world)
    assert (entries(world)[0].state, world.states("quarantine")) == ("active", ["done"])
    assert titles(world, "CREST") == [f"done without review: Quarantine {TESTS[0]}"]


def test_a_quarantine_is_approved_for_the_ways_that_were_seen(world):
    world.start(autonomy="gated")
    flake(world)
    assert entries(world)[0].state == "proposed"
    world.decide(world.actions()[0])
    world.wait()
    assert (entries(world)[0].state, world.states()) == ("active", ["done"])
    flake(world, "KeyError: 'basket'")
    assert (len(entries(world)[0].unapproved), world.states()) == (1, ["done", "waiting"])
    at = datetime.fromtimestamp(world.now, UTC)
    about = {"test_id": id_of_test(TESTS[0]), "by": "reviewer", "at": at}
    for _ in range(2):
        world.dispatcher.decide(ListingRequested(repo=REPO, action="release", **about))
    world.wait()
    assert (entries(world), world.states()) == ([], ["done", "withdrawn", "done"])


def test_a_drafted_ticket_waits_for_a_person_in_every_mode(world):
    world.start({"tickets": "github"})
    draft = TicketDrafted(repo=REPO, title="Totals", blocks=blocks("text", "hunter2"), by="agent")
    for _ in range(2):
        world.dispatcher.decide(draft)
    world.wait()
    assert (world.states(), world.github.tickets) == (["waiting"], [])
    world.start().decide(world.actions()[0])  # Tickets have been switched off.
    world.wait()
    world.start({"tickets": "github"}).desk.facts.touch(REPO, world.now)
    world.wait()
    assert (world.states(), world.github.tickets) == (["waiting"], [])
    world.decide(world.actions()[0])
    world.wait()
    assert world.github.tickets[0]["body"].startswith("`<SECRET:")
