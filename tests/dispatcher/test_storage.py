"""Replicas, lost connections, backups, and years of use: nothing is sent twice."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from flakeproof.main import main
from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.dispatching import Dispatcher
from flakeproof_shared.errors import DatabaseAway
from flakeproof_shared.messages.verdicts import StatusesChanged
from flakeproof_shared.times import DAY
from tests.dispatcher.test_tickets import BROKEN, GITHUB, JIRA, broken, comments, tickets
from tests.dispatcher.world import MISSING, TESTS
from tests.support.backups import back_up, restore


def replica_of(world):
    return Dispatcher(Desk(world.settings, world, lambda: world.now))


def test_replicas_file_one_ticket(world, on_each_engine):
    broken(world, GITHUB, database_url=on_each_engine.database_url, settle_seconds=0)
    replicas = [world.dispatcher, replica_of(world), replica_of(world)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(Dispatcher.act, replicas))
    assert len(tickets(world)) == 1
    assert [(step.revision, step.state) for step in world.ledger] == [(1, "approved"), (2, "done")]


@pytest.mark.slow
def test_a_replica_that_loses_its_turn_in_mid_call_is_not_repeated(world, postgres):
    url = postgres.new_database()
    broken(world, GITHUB, database_url=url, settle_seconds=0)
    other = replica_of(world)
    world.github.fail("POST", "/issues", lambda: (postgres.drop_connections(url), other.act()))
    with pytest.raises(DatabaseAway):
        world.dispatcher.act()
    world.wait()
    assert (len(tickets(world)), world.states()) == (1, ["done"])


def test_a_slow_replica_that_has_lost_its_turn_makes_no_further_call(world, postgres):
    url = postgres.new_database()
    world.start(database_url=url, settle_seconds=0).run()
    world.github.add_pull()
    world.run(BROKEN, branch="feature", pull_request=1)
    other = replica_of(world)

    def take_over():
        postgres.drop_connections(url)
        world.now += 61
        other.act()
        other.act()

    world.github.fail("GET", "/pulls/1", take_over)
    with pytest.raises(DatabaseAway):
        world.dispatcher.act()
    world.wait()
    assert len(comments(world)) == 1


def test_a_restore_repeats_no_ticket_and_its_news_outranks_what_was_lost(
    world, on_each_engine, tmp_path, monkeypatch, request
):
    places = JIRA if on_each_engine.database_url else GITHUB
    world.now -= 3600
    broken(world, places, database_url=on_each_engine.database_url, autonomy="gated")
    world.wait()
    (proposal,) = world.actions()
    back_up(world.settings, tmp_path / "backup")
    world.decide(proposal)
    for failures in ({TESTS[1]: MISSING}, {}, {TESTS[1]: MISSING}, {}):
        world.run(BROKEN | failures)
    world.wait()
    assert len(tickets(world)) == 1
    lost = [*world.ledger, *(each for each in world.public if isinstance(each, StatusesChanged))]

    world.folder, world.public, world.published, url = tmp_path / "again", [], [], None
    if on_each_engine.database_url:
        url = request.getfixturevalue("postgres").new_database()
        monkeypatch.setenv("FLAKEPROOF_DATABASE_URL", url)
    restore(tmp_path / "backup", type(on_each_engine)(data_dir=world.folder))
    assert main(["restored", "--data-dir", str(world.folder)]) == 0
    world.start(places, autonomy="gated").decide(proposal)
    world.run(BROKEN | {TESTS[2]: MISSING})
    world.wait()
    assert (len(tickets(world)), world.actions()[0].state) == (1, "done")
    for kind in (type(proposal), StatusesChanged):
        news = [each.revision for each in (*world.ledger, *world.public) if isinstance(each, kind)]
        assert min(news) > max(each.revision for each in lost if isinstance(each, kind))


def test_a_test_that_is_broken_for_years_keeps_its_one_ticket_and_few_rows(world):
    def rows(name):
        records = world.desk.records
        return records.run(select(func.count()).select_from(records.tables[name]))[0][0]

    broken(world, GITHUB)
    for _ in range(5):
        world.wait(120 * DAY, rounds=1)
        world.run(BROKEN)
    assert (len(tickets(world)), comments(world)) == (1, [])
    assert (rows("failures"), rows("actions"), rows("ledger")) == (2, 1, 0)
    world.run()
    world.wait(40 * DAY, rounds=1)
    assert (rows("failures"), rows("actions")) == (0, 0)
