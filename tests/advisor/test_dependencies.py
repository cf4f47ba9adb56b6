import json

import pytest

from flakeproof.main import main
from flakeproof_advisor.dependencies import find_outages
from tests.advisor.histories import POSTGRES, history_of
from tests.scorer.histories import REFUSED, Builder
from tests.support.reports import write_run

TESTS = ("a", "b", "c")


def outages(builder):
    return find_outages(history_of(builder))


def named(message):
    return [(o.kind, o.dependency) for o in outages(Builder().runs([message], TESTS))]


@pytest.mark.parametrize(
    ("message", "kind", "dependency"),
    [
        (POSTGRES, "database", "PostgreSQL at db"),
        (
            "org.postgresql.util.PSQLException: Connection to localhost:49153 refused. "
            "Caused by java.net.ConnectException",
            "database",
            "PostgreSQL at localhost",
        ),
        (
            "OperationalError: (2003, \"Can't connect to MySQL server on 'sql1' ([Errno 111])\")\n"
            "(Background on this error at: https://sqlalche.me/e/20/e3q8)",
            "database",
            "MySQL at sql1",
        ),
        ("Error 111 connecting to kv:6379. Connection refused.", "cache", "Redis at kv"),
        ("Error: connect ECONNREFUSED 127.0.0.1:5672", "queue", "RabbitMQ at localhost"),
        ("kafka.errors.NoBrokersAvailable: NoBrokersAvailable", "queue", "Kafka"),
        (
            "HTTPSConnectionPool(host='pay.example.com', port=443): Max retries exceeded",
            "host",
            "pay.example.com",
        ),
        (
            "503 Server Error: Service Unavailable for url: https://u:pw@geo.example.com/v1?k=1",
            "host",
            "geo.example.com",
        ),
        ("Connection refused: postgres://app:p@ssw0rd@db/shop", "database", "PostgreSQL at db"),
        ("Connection refused: amqp://k3y:se/cret@mq:5672/", "queue", "RabbitMQ at mq"),
        ("Connection refused: http://npm.test:4873/@shop/ui", "host", "npm.test:4873"),
        ("client_test.go:41: dial tcp 10.0.0.7:8080: i/o timeout", "host", "10.0.0.7:8080"),
        ("java.net.UnknownHostException: sso.example.com", "host", "sso.example.com"),
        (
            "Could not transfer artifact a:b:1 from https://repo.example.com/x: Connection reset",
            "registry",
            "repo.example.com",
        ),
        (REFUSED, "host", "an unnamed host"),
    ],
)
def test_the_service_is_named(message, kind, dependency):
    assert named(message) == [(kind, dependency)]


@pytest.mark.parametrize(
    "message",
    [
        "AssertionError: assert 'connection refused by db:5432' == ''",
        "ModuleNotFoundError: No module named 'psycopg2'",
        "TimeoutError: waiting for locator('#pay') on http://shop:3000 timed out",
        "Error: connect ECONNREFUSED 127.0.0.1:41234",
    ],
)
def test_what_is_no_outage(message):
    assert named(message) == []


def test_it_recovers_only_when_its_tests_pass():
    builder = Builder().runs([".", POSTGRES, POSTGRES], TESTS).run({})
    (outage,) = outages(builder)
    assert (outage.state, outage.first_run, outage.runs, outage.tests) == ("degraded", "1", 2, 3)
    again, first = outages(builder.runs([".", ".", ".", POSTGRES], TESTS))
    assert (first.state, first.recovered_run, first.outage_id) == (
        "recovered",
        "4",
        outage.outage_id,
    )
    assert (again.state, again.first_run) == ("degraded", "7")


def test_one_test_counts_only_if_it_was_steady_and_keeps_failing():
    assert outages(Builder().runs("..N...N.N..")) == []
    assert [each.first_run for each in outages(Builder().runs("....NNN"))] == ["4"]


def test_a_branch_that_alone_cannot_connect_is_no_outage():
    builder = Builder().runs([POSTGRES] * 2, TESTS, branch="topic")
    assert outages(builder.runs(".", TESTS)) == []
    assert outages(Builder().runs([POSTGRES], TESTS, fork=True)) == []


def test_the_command_redacts_what_it_quotes(tmp_path, capsys):
    down = "ConnectionError: jane.doe@acme.com could not connect to kv:6379"
    for at, message in enumerate([None, down, down]):
        write_run(tmp_path / str(at), {f"m::{name}": message for name in TESTS}, run_id=at)
    assert main(["dependencies", str(tmp_path), "--json", "--check"]) == 1
    (outage,) = json.loads(capsys.readouterr().out)["dependencies"]
    assert (outage["dependency"], outage["first_run"]) == ("Redis at kv", "1")
    assert [test["name"] for test in outage["affected"]] == ["m::a", "m::b", "m::c"]
    assert "<EMAIL_ADDRESS:" in outage["message"]
    write_run(tmp_path / "3", {f"m::{name}": None for name in TESTS}, run_id=3)
    assert main(["dependencies", str(tmp_path), "--check"]) == 0
    assert "since run 1; back in run 3" in capsys.readouterr().out
