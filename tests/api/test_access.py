import time
from datetime import timedelta

import pytest
from fastapi import HTTPException, Response
from fastapi.testclient import TestClient

from flakeproof_api.access import guard
from flakeproof_api.access.rates import Rates
from flakeproof_api.access.tokens import Tokens
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import Settings


@pytest.fixture
def tokens(tmp_path):
    return Tokens(Settings(data_dir=tmp_path))


def test_no_secret_is_stored(tokens, tmp_path):
    token = tokens.create("ana", ["review"], ["shop"])
    secrets = [token, tokens.link(), tokens.lend(), tokens.sign_in(token, "token")]
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"ana" in stored
    assert not [secret for secret in secrets if secret[2:].encode() in stored]


@pytest.mark.parametrize(
    ("name", "scopes", "repos", "why"),
    [
        ("ci", ["upload", "review"], None, "cannot also review"),
        ("owner", ["read"], None, "taken"),
        ("first", ["read"], None, "taken"),
        ("a\nb", ["read"], None, "name is up to"),
        ("ci", ["read"], ["a b"], "repository's name"),
    ],
)
def test_a_token_that_would_mislead_is_refused(tokens, name, scopes, repos, why):
    tokens.create("first", ["read"])
    with pytest.raises(BadInput, match=why):
        tokens.create(name, scopes, repos)


def test_a_link_works_once_and_its_session_ends_with_the_token(tokens):
    tokens.create("ana", ["review"], ["shop"])
    code = tokens.link("ana")
    assert tokens.grant_of(code, "token", "loan", "session") is None
    session = tokens.sign_in(code, "link")
    assert tokens.sign_in(code, "link") is None
    assert tokens.grant_of(session, "session").repos == ["shop"]
    assert tokens.grant_of(session, "token", "loan") is None
    tokens.revoke("ana")
    tokens.create("ana", ["review"])
    assert tokens.grant_of(session, "session") is None


def test_everything_expires(tokens, monkeypatch):
    token = tokens.create("ana", ["read"], life=timedelta(hours=1))
    session, code, loan = tokens.sign_in(token, "token"), tokens.link(), tokens.lend()
    later = time.time() + 3700
    monkeypatch.setattr(time, "time", lambda: later)
    kinds = "token", "session", "link", "loan"
    assert [tokens.grant_of(each, *kinds) for each in (token, session, code, loan)] == [None] * 4


def test_a_token_that_only_uploads_cannot_sign_in(tokens):
    assert tokens.sign_in(tokens.create("ci", ["upload"]), "token") is None
    with pytest.raises(BadInput, match="may read"):
        tokens.link("ci")


def test_the_default_token_is_replaced_by_the_next_and_stays_revoked(tokens):
    tokens.adopt("one")
    assert tokens.grant_of("one", "token").scopes == ["read", "upload"]
    tokens.adopt("two")
    assert tokens.grant_of("one", "token") is None
    with pytest.raises(BadInput, match="the token of ana"):
        tokens.adopt(tokens.create("ana", ["review"]))
    tokens.revoke("default")
    tokens.adopt("two")
    tokens.adopt(None)
    assert [tokens.grant_of(each, "token") for each in ("two", "")] == [None, None]


def test_a_caller_gets_a_burst_and_then_its_rate():
    now = [0.0]
    rates = Rates(0.5, lambda: now[0])
    for _ in range(5):
        rates.spend("a")
    with pytest.raises(HTTPException) as refusal:
        rates.spend("a")
    assert (refusal.value.status_code, refusal.value.headers) == (429, {"Retry-After": "2"})
    rates.spend("b")
    now[0] = 2
    rates.spend("a")
    with pytest.raises(HTTPException):
        rates.spend("a")


def test_the_guard_answers_429_to_a_token_or_an_address_and_locks_no_other_out(tokens, monkeypatch):
    monkeypatch.setattr(guard, "_REFUSALS_PER_SECOND", 0.001)
    client = TestClient(guard.Guard(Response(), guard.Door(tokens, 0.001)))
    first, second = (tokens.create(name, ["read"]) for name in "ab")
    answers = [
        client.get("/api/v1/runs", headers={"Authorization": f"Bearer {token}"})
        for token in (first, first, "wrong", "wrong too", second)
    ]
    assert [answer.status_code for answer in answers] == [200, 429, 401, 429, 200]
    assert int(answers[1].headers["Retry-After"]) > 0


def test_one_more_sign_in_ends_the_oldest_session(on_each_engine, monkeypatch):
    monkeypatch.setattr("flakeproof_api.access.tokens.MOST_SESSIONS", 3)
    tokens = Tokens(on_each_engine)
    ana, ben = (tokens.create(name, ["read"]) for name in ("ana", "ben"))
    sessions = [tokens.sign_in(token, "token") for token in (ben, ana, ana, ana, ana)]
    assert [bool(tokens.grant_of(each, "session")) for each in sessions] == [1, 0, 1, 1, 1]


def test_while_the_database_is_away_nobody_is_told_that_their_token_is_wrong(postgres):
    url = postgres.new_database()
    tokens = Tokens(Settings(database_url=url))
    client = TestClient(guard.Guard(Response("in"), guard.Door(tokens, 100)))
    client.headers["Authorization"] = f"Bearer {tokens.create('ci', ['upload'])}"
    with postgres.away(url):
        answer = client.post("/api/v1/reports")
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")
    assert "the database is away" in answer.json()["detail"]
    assert client.post("/api/v1/reports").text == "in"
