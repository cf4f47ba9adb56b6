"""The incident index, and the hints that come of it."""

import json
from itertools import islice

import pytest

from flakeproof.main import main
from flakeproof_classifier.hints import Hints
from flakeproof_classifier.memory import open_memory
from flakeproof_dispatcher.clients.http import InDoubt, Refused
from flakeproof_dispatcher.incidents.sync import sync
from flakeproof_shared.messages.follow_ups import IncidentsRelated
from flakeproof_shared.messages.verdicts import VerdictIssued
from flakeproof_shared.settings import Settings
from tests.dispatcher.world import TESTS
from tests.support import jira_api
from tests.support.jira_api import document, error

QUERY = {"incident_query": "project = OPS order by rank"}


def pages(world, **options):
    desk = world.desk
    return sync(desk.index, desk.connections.jira, world, world.settings, world.now, **options)


def keys(world):
    return {each.key for each in world.desk.index.search("incident", 100)}


@pytest.fixture
def filled(world):
    for number in range(5):
        world.jira.add(f"Incident {number}", "OPS", at=world.now - 9000)
    list(pages(world.start(**QUERY)))
    return world


def test_a_later_sync_reads_only_what_changed_even_if_search_lagged(filled):
    filled.jira.add("Incident indexed late", "OPS", at=filled.now - 600)
    assert [page.stored for page in pages(filled)] == [1]
    assert len(keys(filled)) == 6


def test_only_a_complete_full_sweep_deletes(filled):
    del filled.jira.issues["OPS-1"]
    filled.now += 10
    list(pages(filled))
    sweep = pages(filled, full=True)
    next(sweep)
    filled.jira.fail("POST", "/jql", error(503))
    with pytest.raises(InDoubt):
        next(sweep)
    assert "OPS-1" in keys(filled)
    assert [(page.stored, page.deleted) for page in pages(filled.start(**QUERY))] == [(2, 1)]
    assert keys(filled) == {f"OPS-{number}" for number in (2, 3, 4, 5)}


def test_an_older_sync_beside_a_sweep_makes_it_delete_nothing(filled):
    older = pages(filled, full=True)
    next(older)
    list(pages(filled))
    filled.now += 10
    sweep = pages(filled, full=True)
    list(islice(sweep, 2))
    next(older)
    assert [page.deleted for page in sweep] == [0]


def test_an_expired_page_token_starts_the_sweep_again(filled):
    filled.now += 10
    list(islice(pages(filled, full=True), 1))
    filled.jira.epoch += 1
    assert [(page.stored, page.deleted) for page in pages(filled)] == [(2, 0), (2, 0), (1, 0)]


def test_a_bad_token_does_not_empty_the_index(filled):
    filled.now += 10
    with pytest.raises(Refused, match="401"):
        list(pages(filled.start(**QUERY, jira_token="expired"), full=True))
    assert len(keys(filled)) == 5


def test_a_related_incident_is_a_hint_that_changes_no_verdict(world):
    message = "NameError: name 'ledger_pool' is not defined in billing worker"
    world.jira.add("Billing worker down", "OPS", [message, "Root cause: a flaky network"])
    world.jira.add("Something is not defined", "OPS")
    world.start(**QUERY).wait()
    world.run({TESTS[0]: message, TESTS[1]: "assert 1 == 2"})
    world.wait()
    (hint,) = [each for each in world.published if isinstance(each, IncidentsRelated)]
    assert [(each.key, each.root_cause) for each in hint.incidents] == [
        ("OPS-1", "a flaky network")
    ]
    assert "it resembles OPS-1" in world.actions("ticket")[0].content.model_dump_json()

    hints = Hints(open_memory(Settings(data_dir=world.folder)))
    hints.note(hint)
    hints.note(hint.model_copy(update={"incidents": []}))
    issued = next(each for each in world.public if isinstance(each, VerdictIssued))
    hinted, other = hints.added_to(issued.repo, [issued])[0].failures
    assert (hinted.verdict, other) == ("defect", issued.failures[1])
    assert hinted.evidence[-1].startswith("hint: it resembles OPS-1")


def test_the_commands_show_only_redacted_text(world, monkeypatch, capsys):
    private = {"body": document("for managers only"), "visibility": {"type": "role"}}
    text = document(
        "Checkout timed out for jane@corp.internal", "Root cause: the pool leaked", "Fix: more"
    )
    world.jira.add("Checkout outage", "OPS", ["one", private, "the third"], description=text)
    for name, value in {
        "DATA_DIR": world.folder,
        "JIRA_URL": world.jira.url,
        "JIRA_USER": jira_api.USER,
        "JIRA_TOKEN": jira_api.TOKEN,
        "INCIDENT_QUERY": "project = OPS",
    }.items():
        monkeypatch.setenv(f"FLAKEPROOF_{name}", str(value))

    def run(*words):
        assert main(["incidents", *words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    assert run("sync")["stored"] == 1
    assert [each["key"] for each in run("search", 'leaking" OR (')["incidents"]] == ["OPS-1"]
    shown = run("show", "ops-1")
    assert (shown["root_cause"], "the third" in shown["text"]) == ("the pool leaked", True)
    assert run("link", "a" * 16, "OPS-1", "--repo", "shop")["keys"] == ["OPS-1"]
    assert main(["incidents", "link", "a" * 16, "OPS-9", "--repo", "shop"]) == 2
    stored = b"".join(path.read_bytes() for path in world.folder.glob("incidents.db*"))
    assert (b"jane" in stored, b"managers" in stored) == (False, False)
