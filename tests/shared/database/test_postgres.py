"""What only a database server can do: serve many writers at once, and go away."""

import traceback

import pytest
from sqlalchemy import insert, select, text
from sqlalchemy.exc import DBAPIError

from flakeproof.main import main
from flakeproof_shared.database import open_database
from flakeproof_shared.database.outbox import send_outbox
from flakeproof_shared.errors import BadInput, DatabaseAway
from flakeproof_shared.settings import Settings
from tests.support.postgres import PASSWORD


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def database(url, migrations):
    return open_database(Settings(database_url=url), "shop", migrations)


def names(database):
    with database.reading() as connection:
        return connection.scalars(select(database.tables["things"].c.name)).all()


def add(database, name):
    with database.writing("shop") as connection:
        connection.execute(insert(database.tables["things"]), {"name": name})


def test_a_message_that_commits_late_under_a_lower_id_is_still_sent(database):
    outbox, sent = database.tables["outbox"], []
    slow = database.writing("slow repository")
    slow.__enter__().execute(insert(outbox), {"subject": "slow"})
    with database.writing("quick repository") as connection:
        connection.execute(insert(outbox), {"subject": "quick"})
    send_outbox(database, lambda batch: (sent.extend(batch), slow.__exit__(*[None] * 3)))
    send_outbox(database, sent.extend)
    assert [subject for subject, _ in sent] == ["quick", "slow"]


def test_an_outage_is_told_apart_and_leaves_nothing_half_done(database, postgres, url):
    postgres.drop_connections(url)
    add(database, "an idle connection was lost")
    with pytest.raises(DatabaseAway), database.writing("shop") as connection:
        connection.execute(insert(database.tables["things"]), {"name": "cut short"})
        postgres.drop_connections(url)
    with postgres.away(url):
        with pytest.raises(DatabaseAway):
            names(database)
        assert "unavailable" in database.trouble()
    assert database.trouble() is None
    assert names(database) == ["an idle connection was lost"]


def test_a_standby_is_an_outage_until_it_is_promoted(database, postgres, url):
    alter = f"ALTER DATABASE {url.rpartition('/')[2]} SET default_transaction_read_only ="
    postgres.sql(f"{alter} on")
    postgres.drop_connections(url)
    with pytest.raises(DatabaseAway, match="read-only"):
        add(database, "refused")
    postgres.sql(f"{alter} off")
    add(database, "taken")
    assert names(database) == ["taken"]


def test_a_statements_own_fault_is_no_outage(database):
    too_long = "SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n"
    with pytest.raises(DBAPIError, match="index row"), database.writing("shop") as connection:
        connection.execute(text("CREATE INDEX ON things (name)"))
        connection.execute(text(f"INSERT INTO things (name) {too_long}"))


def test_who_has_lost_a_turn_writes_nothing_more(database, postgres, url, migrations):
    other = open_database(Settings(database_url=url), "shop", migrations)
    with database.alone("job"):
        add(database, "in its turn")
        postgres.drop_connections(url)
        with other.alone("job", wait=False) as is_ours:
            assert is_ours
        for _ in range(2):
            with pytest.raises(DatabaseAway):
                add(database, "too late")
    with database.alone("job"):
        add(database, "in its next turn")
    assert names(database) == ["in its turn", "in its next turn"]


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("@", "x@", "refuses the password"),
        ("/postgres", f"/{PASSWORD}", "does not exist"),
        ("postgresql://", "mysql://", "is not like"),
        ("@", "%zz@", "is not like"),
        ("/postgres", f"/postgres?{PASSWORD}=1", "is not like"),
        ("/postgres", f"/postgres?connect_timeout={PASSWORD}", "is not like"),
        ("/postgres", f"/postgres?sslmode={PASSWORD}", "no connection"),
    ],
)
def test_a_wrong_address_is_never_shown(postgres, migrations, monkeypatch, capsys, old, new, told):
    start, _, end = postgres.url("postgres").rpartition(old)
    monkeypatch.setenv("FLAKEPROOF_DATABASE_URL", start + new + end)
    with pytest.raises((BadInput, DatabaseAway), match=told) as raised:
        open_database(Settings(), "shop", migrations)
    assert main(["token", "list"]) == 2
    shown = [*traceback.format_exception(raised.value), *capsys.readouterr(), repr(Settings())]
    assert PASSWORD not in "".join(shown)


def test_a_user_who_may_make_no_schema_is_told_so(postgres, url, migrations):
    postgres.sql(f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'")
    settings = Settings(database_url=url.replace("//flakeproof", "//guest"))
    with pytest.raises(BadInput, match="may not"):
        open_database(settings, "shop", migrations)
    postgres.sql("CREATE SCHEMA flakeproof_shop AUTHORIZATION guest", url)
    assert names(open_database(settings, "shop", migrations)) == []
