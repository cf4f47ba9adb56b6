"""What every client may rely on."""

import io
import time

import pytest

from flakeproof_dispatcher.clients import http
from flakeproof_dispatcher.clients.github import web_address
from flakeproof_dispatcher.clients.http import InDoubt, Later, Refused, Remote
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import Settings, load_settings
from tests.support.github_api import rate_limit
from tests.support.processes import free_port
from tests.support.stand_in import UPSTREAM_WORDS, StandIn


@pytest.fixture
def api():
    with StandIn() as service:
        service.remote = Remote("it", service.url, {"Authorization": "Bearer kept"})
        yield service


@pytest.mark.parametrize(
    "setting",
    [
        {"github_url": "http://github.example.invalid/api/v3"},
        {"jira_url": "http://127.0.0.1.example.invalid"},
        {"slack_url": "https://user:secret@slack.example.invalid"},
        {"notify": {"ops": {"webhook": "ftp://localhost/"}}},
        {"dispatch": {"shop": {"github": "acme/.."}}},
        {"dispatch": {"shop": {"tickets": "jira"}}},
    ],
)
def test_an_unsafe_or_incomplete_setting_is_refused(setting):
    with pytest.raises(BadInput, match="bad setting") as raised:
        load_settings(**setting)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("api_url", "site"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://git.example.invalid/api/v3/", "https://git.example.invalid"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
    ],
)
def test_git_and_links_use_the_apis_own_site(api_url, site):
    assert web_address(Settings(github_url=api_url), "a/b") == f"{site}/a/b"


def test_a_token_goes_to_no_other_address(api):
    with StandIn() as other:
        api.fail("GET", "/moved", (302, b"", {"Location": f"{other.url}/file"}), times=2)
        other.fail("GET", "/file", (200, b"data"))
        for path in ("/moved", f"{other.url}/page"):
            with pytest.raises(Refused, match=r"redirect|another address"):
                api.remote.call("GET", path)
        assert other.requests == []
        api.remote.download("/moved", file := io.BytesIO(), 10)
        assert (file.read(), other.requests[0].headers["Authorization"]) == (b"data", None)


@pytest.mark.parametrize(
    ("status", "kind"),
    [(400, Refused), (403, Refused), (429, Later), (500, InDoubt), (200, InDoubt)],
)
def test_an_error_quotes_no_body(api, status, kind):
    api.fail("POST", "/", (status, UPSTREAM_WORDS.encode()))
    with pytest.raises(kind) as raised:
        api.remote.call("POST", "/", {})
    assert (type(raised.value), UPSTREAM_WORDS in str(raised.value)) == (kind, False)


@pytest.mark.parametrize("limit", ["primary", "secondary", "retry-after"])
def test_nothing_is_asked_while_a_rate_limit_lasts(api, limit):
    reply = {
        "primary": rate_limit(time.time() + 1000),
        "secondary": (403, {"message": "You have exceeded a secondary rate limit"}),
        "retry-after": (429, b"", {"Retry-After": 1000}),
    }
    api.fail("GET", "/", reply[limit])
    for _ in range(2):
        with pytest.raises(Later) as raised:
            api.remote.call("GET", "/")
    assert (len(api.requests), raised.value.seconds > 20) == (1, True)


def test_a_patient_client_waits_a_limit_out(api):
    api.fail("GET", "/", (429, b"", {"Retry-After": 1}))
    api.fail("GET", "/", (200, [1]))
    assert Remote("it", api.url, {}, patience=60).call("GET", "/").body == [1]


def test_sizes_and_times_are_capped(api, monkeypatch):
    monkeypatch.setattr(http, "JSON_BYTES", 100)
    api.fail("GET", "/", (200, ["x" * 200]))
    with pytest.raises(Refused, match="is over"):
        api.remote.call("GET", "/")
    monkeypatch.setattr(http, "SECONDS", 0.05)
    api.fail("GET", "/", lambda: time.sleep(30))
    with pytest.raises(Later, match="Timeout"):
        api.remote.call("GET", "/")


def test_a_call_that_never_left_is_not_in_doubt():
    with pytest.raises(Later) as raised:
        Remote("it", f"http://127.0.0.1:{free_port()}", {}).call("POST", "/")
    assert not isinstance(raised.value, InDoubt)
