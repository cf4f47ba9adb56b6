"""What callers may rely on, on SQLite and on PostgreSQL alike."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from sqlalchemy import delete, func, insert, select, update
from sqlalchemy.exc import DBAPIError

from flakeproof_shared.database import open_database
from flakeproof_shared.database.outbox import send_outbox
from flakeproof_shared.database.words import WordIndex, words_in
from flakeproof_shared.errors import BadInput
from flakeproof_shared.model import OverBudget
from flakeproof_shared.model.spend import Account, Spend

WORDS = WordIndex("things", ("name", "about"))
SECOND = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "0002", "0001"

def upgrade():
    op.add_column("things", sa.Column("colour", sa.Text, server_default="red"))
    op.add_column("things", sa.Column("weight", sa.Integer))
"""
TEXTS = st.text("\0\1\2aB _%é😀", max_size=4) | st.text(max_size=4)


def together(count, job):
    ready = threading.Barrier(count)
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda number: (ready.wait(), job(number))[1], range(count)))


def add(database, *rows):
    with database.writing("shop") as connection:
        connection.execute(insert(database.tables["things"]), list(rows))


def ask(database, query):
    with database.reading() as connection:
        return connection.scalars(query).all()


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(TEXTS, min_size=1, unique=True))
@example(["\0", "\1", "\1\1", "\1\2", "\0\1", "\1\0", "\2", "B", "a", "a b", "ab", "é", ""])
def test_any_text_comes_back_and_is_ordered_by_code_point(database, names):
    things = database.tables["things"]
    with database.writing("shop") as connection:
        connection.execute(delete(things))
    add(database, *({"name": name} for name in names))
    name, first = things.c.name, names[0]
    assert ask(database, select(name).order_by(name)) == sorted(names)
    assert ask(database, select(name).where(name.in_([first]))) == [first]
    assert ask(database, select(name).where(name.between(first, first))) == [first]
    assert {*ask(database, select(name).where(name > first))} == {n for n in names if n > first}


def test_numbers_and_bytes_keep_every_bit(database):
    row = {"id": 2**40, "whole": 2**61 + 1, "real": 1798899472.123456, "data": bytes(range(256))}
    add(database, row, row | {"id": 2**40 + 1})
    things = database.tables["things"].c
    for name, value in row.items():
        assert ask(database, select(things[name]).where(things[name] == value))[0] == value
    [total] = ask(database, select(func.sum(things.whole)))
    assert (total, type(total)) == (2**62 + 2, int)


def test_writers_of_one_key_lose_no_update(database):
    add(database, {"whole": 0})
    things = database.tables["things"]

    def count(_):
        for _ in range(10):
            with database.writing("shop") as connection:
                seen = connection.scalar(select(things.c.whole))
                time.sleep(0.001)
                connection.execute(update(things).values(whole=seen + 1))

    together(4, count)
    assert ask(database, select(things.c.whole)) == [40]


def test_a_reader_sees_one_moment_waits_for_no_writer_and_cannot_write(database):
    things = database.tables["things"]
    count = select(func.count()).select_from(things)
    with database.reading() as reader:
        with database.writing("shop") as writer:
            writer.execute(insert(things), {"name": "new"})
            assert reader.scalar(count) == 0
        assert reader.scalar(count) == 0
    assert ask(database, count) == [1]
    with pytest.raises(DBAPIError, match=r"read.?only"), database.reading() as reader:
        reader.execute(delete(things))


def test_one_has_a_turn_at_a_time(database, on_each_engine, migrations):
    replicas, inside = [database, open_database(on_each_engine, "shop", migrations)], []

    def take_turns(number):
        for _ in range(10):
            with replicas[number % 2].alone("job"):
                inside.append(number)
                add(replicas[number % 2], {"whole": len(inside)})
                inside.remove(number)

    together(4, take_turns)
    assert ask(database, select(database.tables["things"].c.whole)) == [1] * 40
    with suppress(ZeroDivisionError), database.alone("job"):
        for key, is_free in (("job", False), ("other", True)):
            with replicas[1].alone(key, wait=False) as is_ours:
                assert is_ours is is_free
        raise ZeroDivisionError
    with replicas[1].alone("job", wait=False) as is_ours:
        assert is_ours
    assert not list(on_each_engine.data_dir.glob("*.*.lock"))


def test_replicas_that_start_together_migrate_once_and_older_ones_are_refused(
    on_each_engine, migrations
):
    def start(_=None):
        return open_database(on_each_engine, "shop", migrations)

    old, *_ = together(4, start)
    add(old, {"name": "kept"})
    second = migrations / "0002_colours.py"
    second.write_text(SECOND + "    1 / 0\n")
    with pytest.raises(ZeroDivisionError):
        start()
    second.write_text(SECOND)
    new, *_ = together(4, start)
    add(new, {"name": "heavy", "weight": 2**40})
    things = new.tables["things"].c
    assert ask(new, select(things.colour).filter_by(name="kept")) == ["red"]
    second.unlink()
    with pytest.raises(BadInput, match="newer flakeproof"):
        start()
    assert "newer flakeproof" in old.trouble()


def test_words_are_found_whatever_stands_between_them(database):
    about = [
        "ConnectionRefusedError at db.internal:5432/orders_v2",
        "Café\0MÜLLER\u2019s “order” was 12.5e3 refused",
        "refused " * 3 + "日本語 " + " ".join(f"w{number}" for number in range(150_000)),
    ]
    add(database, *({"id": n, "name": f"tests.test_{n}", "about": x} for n, x in enumerate(about)))
    things = database.tables["things"]
    for phrases, found in {
        ("connectionref",): [0],
        ("DB.internal", "orders"): [0],
        ("5432/orders_v",): [0],
        ("internal db",): [],
        ("cafe", "müller", "order was"): [1],
        ("12.5e3",): [1],
        ("refused",): [1, 2],
        ("test_2", "日本語"): [2],
        ("') OR 1:* | ! -- NEAR(",): [],
    }.items():
        holds = WORDS.holds(things, [words_in(each) for each in phrases])
        assert ask(database, select(things.c.id).where(holds).order_by("id")) == found, phrases
    assert ask(database, WORDS.best_first(things, ["café", "müller", "5432", "no"])) == [1, 0]
    with database.writing("shop") as connection:
        connection.execute(delete(things).filter_by(id=1))
    assert ask(database, WORDS.best_first(things, ["café"])) == []


def test_replicas_send_all_of_an_outbox_and_each_repositorys_news_in_order(database):
    outbox, sent = database.tables["outbox"], []

    def work(number):
        for step in range(15):
            with database.writing(f"repo {number}") as connection:
                rows = [{"subject": str(number), "body": bytes([step, n])} for n in range(20)]
                connection.execute(insert(outbox), rows)
            if step % 3 == 2:
                send_outbox(database, sent.extend)

    together(4, work)
    for number in range(4):
        first_seen = [body for subject, body in dict.fromkeys(sent) if subject == str(number)]
        assert first_seen == [bytes([step, n]) for step in range(15) for n in range(20)]
    assert ask(database, select(outbox)) == []


def test_replicas_keep_one_budget(on_each_engine):
    budgets = on_each_engine.budgets.model_copy(update={"day": 5})

    def reserve_all(number):
        spend, calls = Spend(on_each_engine.model_copy(update={"budgets": budgets})), 0
        with suppress(OverBudget):
            while spend.reserve(Account(f"r{number} {calls}", f"{number} {calls}", "", ""), 0.25):
                calls += 1
        return calls

    assert sum(together(4, reserve_all)) == 20
    [total] = Spend(on_each_engine).totals(["day"])
    assert (total["calls"], total["dollars"], total["output"]) == (20, 5.0, 0)
