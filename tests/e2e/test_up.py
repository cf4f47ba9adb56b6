"""The supervisor, as an operator meets it."""

import json
import os
import signal

import requests

from tests.support.processes import eventually, flakeproof, processes_naming, status_of, up

FAILING = {"run_id": "1", "commit": "a", "results": [{"name": "t", "outcome": "failed"}]}
PASSING = {"run_id": "2", "commit": "a", "results": [{"name": "t", "outcome": "passed"}]}


def pid_of(server, service):
    found = processes_naming(server.data_dir).items()
    return next((pid for pid, words in found if words.endswith(service)), None)


def test_data_files_are_owner_only(server):
    server.publish("flakeproof.in.results.owner", FAILING)
    server.verdicts("owner")
    paths = [server.data_dir, *server.data_dir.rglob("*")]
    assert {"connection.json", "scorer.db", "secrets.json"} <= {path.name for path in paths}
    assert [path for path in paths if path.exists() and path.stat().st_mode & 0o077] == []


def test_every_service_has_metrics(server):
    pages = [requests.get(url, timeout=10).text for url in server.connection["metrics"]]
    assert len(pages) == 8
    for name in ("messages_total", "handling_seconds_bucket", "backlog_messages"):
        assert sum(f"\nflakeproof_{name}{{" in page for page in pages) == 8


def test_a_second_server_on_the_same_data_is_refused(server):
    second = server.run("up", "--port", "0")
    assert (second.returncode, "already running" in second.stderr) == (2, True)
    assert (server.data_dir / "connection.json").exists()


def test_a_taken_port_is_named(server, tmp_path):
    port = server.connection["url"].rpartition(":")[2]
    second = flakeproof("up", "--port", port, "--data-dir", tmp_path / "other")
    assert (second.returncode, f"port {port} is taken" in second.stderr) == (2, True)


def test_crashes_and_restarts_lose_nothing_and_leave_nothing(tmp_path):
    data_dir = tmp_path / "data with spaces"
    with up(data_dir) as server:
        doctor = server.run("doctor", "--json")
        states = {check["name"]: check["state"] for check in json.loads(doctor.stdout)["checks"]}
        assert doctor.returncode == 0
        assert [states[name] for name in ("api", "services", "redaction")] == ["ok"] * 3

        for victim in ("nats.conf", "scorer", "pii_gate"):
            before = pid_of(server, victim)
            os.kill(before, signal.SIGKILL)
            eventually(lambda v=victim, b=before: pid_of(server, v) not in (b, None))
        eventually(lambda: status_of(f"{server.connection['url']}/readyz") == 200)
        server.publish("flakeproof.in.results.shop", FAILING)
        assert server.verdicts("shop")["1"]["failures"][0]["verdict"] == "unknown"

        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0
    assert processes_naming(data_dir) == {}
    assert not (data_dir / "connection.json").exists()

    with up(data_dir) as again:
        assert again.connection["token"] == server.connection["token"]
        assert again.connection["nats_url"] == server.connection["nats_url"]
        again.publish("flakeproof.in.results.shop", PASSING)
        assert again.verdicts("shop")["1"]["failures"][0]["verdict"] == "flaky"
        again.process.kill()
        eventually(lambda: not processes_naming(data_dir))
