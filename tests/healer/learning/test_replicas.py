"""Two healers on one database. The repair itself is left out."""

import io
import threading
from contextlib import nullcontext
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from flakeproof_healer import app
from flakeproof_shared.errors import DatabaseAway, Taken
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.repairs import Repair, RepairRequested
from flakeproof_shared.runtime.service import Delivery
from flakeproof_shared.settings import Settings

REQUEST = RepairRequested(
    repo="shop", test_id=digest("t"), name="t", signature=digest("s"), commit="c" * 40
)


@pytest.fixture
def team(monkeypatch, tmp_path):
    """`meanwhile` holds what happens during each repair."""
    team = SimpleNamespace(news=[], meanwhile=[])

    def heal(*_, **__):
        team.meanwhile.pop(0)()
        return Repair(outcome="diagnosed", reason="No recipe fits.")

    def healer(url):
        repositories = {"shop": {"url": str(tmp_path)}}
        settings = Settings(
            data_dir=tmp_path, database_url=url, sandbox="local", repositories=repositories
        )
        bus = SimpleNamespace(publish=team.news.append, stop=threading.Event())
        handle, body = app.build(settings, bus).handle, REQUEST.model_dump_json().encode()
        return lambda: handle(Delivery(REQUEST.subject, {}, io.BytesIO(body), datetime.now(UTC), 0))

    monkeypatch.setattr(app, "heal", heal)
    monkeypatch.setattr(app, "checkout", lambda *_: nullcontext(tmp_path))
    monkeypatch.setattr(app, "configured_sandbox", lambda *_: None)
    team.healer = healer
    return team


def test_a_flake_is_repaired_once(team, on_each_engine):
    first, second = (team.healer(on_each_engine.database_url) for _ in range(2))

    def try_too():
        with pytest.raises(Taken):
            second()

    team.meanwhile.append(try_too)
    first()
    second()
    assert [each.outcome for each in team.news] == ["diagnosed"]


def test_a_healer_that_has_lost_its_turn_leaves_the_word_to_the_next(team, postgres):
    url = postgres.new_database()
    first, second = team.healer(url), team.healer(url)
    team.meanwhile += [lambda: (postgres.drop_connections(url), second()), lambda: None]
    with pytest.raises(DatabaseAway):
        first()
    first()
    assert [each.outcome for each in team.news] == ["diagnosed"]
