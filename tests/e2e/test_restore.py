"""The steps of docs/storage.md, on a whole server and on each engine."""

import shutil

import pytest
import requests

from flakeproof_shared.settings import Settings
from tests.support.backups import back_up, restore
from tests.support.postgres import PASSWORD
from tests.support.processes import eventually, flakeproof, up


def send(server, run, outcome):
    results = [{"name": "tests.test_cart::test_total", "outcome": outcome, "message": "assert 0"}]
    event = {"run_id": run, "commit": f"c{run}", "branch": "main", "results": results}
    server.publish("flakeproof.in.results.shop", event | {"timestamp": f"2026-01-{run:02}T00:00Z"})


def outlast_an_outage(server, postgres, url):
    site, browser = server.connection["url"], requests.Session()
    browser.post(f"{site}/sign-in", data={"token": server.connection["token"]}, timeout=60)
    with postgres.away(url):
        send(server, 4, "failed")
        assert server.post("reports", b"<testsuite/>", repo="shop").status_code == 503
        page = browser.get(site, timeout=60)
        assert (page.status_code, "database is away" in page.text) == (503, True)
        assert "PostgreSQL" in requests.get(f"{site}/readyz", timeout=60).json()["reason"]
        log = server.data_dir / "logs" / "scorer.log"
        eventually(lambda: "PostgreSQL" in log.read_text())
    assert "4" in server.verdicts("shop")
    logs = "".join(path.read_text() for path in server.data_dir.glob("logs/*"))
    assert PASSWORD not in logs


@pytest.mark.slow
def test_a_server_goes_on_from_a_backup_and_from_older_databases(on_each_engine, tmp_path, request):
    postgres = on_each_engine.database_url and request.getfixturevalue("postgres")

    def place(name):
        url = postgres.new_database() if postgres else ""
        settings = Settings(data_dir=tmp_path / name, database_url=url or None)
        return settings, {"FLAKEPROOF_DATABASE_URL": url}

    def move_in(name, streams_of):
        settings, variables = place(name)
        without_tables = shutil.ignore_patterns("*.db*")
        shutil.copytree(tmp_path / streams_of, settings.data_dir, ignore=without_tables)
        restore(tmp_path / "backup", settings)
        return settings.data_dir, variables

    first, variables = place("first")
    with up(first.data_dir, **variables) as server:
        for run, outcome in enumerate(["passed", "failed", "failed"], 1):
            send(server, run, outcome)
        before = server.verdicts("shop")
        back_up(first, tmp_path / "backup")

    data_dir, variables = move_in("second", streams_of="first")
    with up(data_dir, **variables) as server:
        assert server.verdicts("shop") == before
        assert sorted(before) == ["1", "2", "3"]
        if postgres:
            outlast_an_outage(server, postgres, variables["FLAKEPROOF_DATABASE_URL"])
        for run in (5, 6):
            send(server, run, "passed")
            server.verdicts("shop")
        lost = max(each["revision"] for each in server.public("status", "shop"))

    data_dir, variables = move_in("third", streams_of="second")
    assert flakeproof("restored", "--data-dir", data_dir, env=variables).returncode == 0
    with up(data_dir, **variables) as server:
        send(server, 7, "failed")
        server.verdicts("shop")
        latest = max(server.public("status", "shop"), key=lambda each: each["revision"])
        assert latest["revision"] > lost
        assert [each["status"] for each in latest["tests"]] == ["broken"]
        assert server.dead_letters() == []
