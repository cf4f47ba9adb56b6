"""From an uploaded report to a pull request and a ticket, through a real server."""

import json
import os
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from flakeproof.demo.shop_ci import builds
from tests.dispatcher.world import MISSING
from tests.support import github_api, jira_api
from tests.support.github_api import SLUG, GitHubApi, git
from tests.support.jira_api import JiraApi
from tests.support.processes import eventually, flakeproof, processes_naming, up
from tests.support.reports import junit, zipped
from tests.support.stand_in import stamp

VICTIM = "tests.test_money::test_prices_are_in_dollars"
SECONDS = 240


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dispatch")
    next(builds(folder / "checkout", folder))
    with GitHubApi(folder / "github") as github, JiraApi() as jira:
        github.host(folder / "checkout")
        places = {
            "shop": {"github": SLUG, "local_proofs": True},
            "cart": {"tickets": "jira", "jira_project": "SHOP"},
            "past": {"github": SLUG, "tickets": "github"},
        }
        settings = {
            "DISPATCH": json.dumps(places),
            "REPOSITORIES": json.dumps(
                {"shop": {"url": str(github.bare), "python": sys.executable}}
            ),
            "SANDBOX": "local",
            "GITHUB_URL": f"{github.url}/api/v3",
            "GITHUB_TOKEN": github_api.TOKEN,
            "JIRA_URL": jira.url,
            "JIRA_USER": jira_api.USER,
            "JIRA_TOKEN": jira_api.TOKEN,
        }
        env = {f"FLAKEPROOF_{name}": value for name, value in settings.items()}
        with up(folder / "data", **env) as server:
            env["FLAKEPROOF_DATA_DIR"] = str(server.data_dir)
            yield SimpleNamespace(server=server, github=github, jira=jira, env=env)


def services(server):
    found = processes_naming(f"serve --data-dir {server.data_dir}")
    return {words.split()[-1]: pid for pid, words in found.items()}


def action(server, repo, kind, state):
    return eventually(lambda: server.actions(repo, kind=kind, state=state), SECONDS)[0]


def test_a_flaky_report_becomes_a_pull_request_once_approved(team):
    server, github = team.server, team.github
    before = github.branches()
    ((base, head),) = before.items()
    for attempt, message in enumerate(["assert 0", None], 1):
        run = {"run_id": 1, "commit": head, "branch": base, "attempt": attempt}
        server.post("reports", junit({VICTIM: message}), repo="shop", **run)
    name = action(server, "shop", "pull_request", "waiting")["action_id"]
    unseen = server.run("review", "approve", name)
    assert (unseen.returncode, github.branches()) == (2, before)
    patch = server.run("review", "show", name, "--patch").stdout
    assert server.run("review", "approve", name, "--reason", "Reads well").returncode == 0

    done = action(server, "shop", "pull_request", "done")
    (pull,) = github.pulls
    branch = pull["head"]["ref"]
    assert (done["url"], pull["base"], github.branches()[base]) == (pull["html_url"], base, head)
    assert git(github.bare, "rev-parse", f"{branch}^") == head
    added = [line for line in patch.splitlines() if line.startswith("+")]
    assert [e for e in git(github.bare, "diff", base, branch).splitlines() if e[:1] == "+"] == added
    assert all(each in pull["body"] for each in ("### Cause", "### Proof", "test_prices_in_euros"))
    ledger = server.run("review", "log", "--repo", "shop").stdout
    assert "Reads well" in ledger


def test_a_regression_is_one_ticket_though_the_dispatcher_is_killed_while_filing_it(team):
    server, jira = team.server, team.jira
    tests = [f"tests.test_cart::test_{number}" for number in range(30)]
    for number, message in enumerate([None, *[f"{MISSING} for jane@corp.internal"] * 2]):
        run = {"run_id": number, "commit": f"c{number}", "branch": "main"}
        server.post("reports", junit(dict.fromkeys(tests, message)), repo="cart", **run)
    server.verdicts("cart")
    action(server, "cart", "ticket", "waiting")
    killed = services(server)["dispatcher"]
    jira.lags = True
    jira.fail("POST", "/issue", lambda: os.kill(killed, signal.SIGKILL))

    def is_approved():
        """A late revision may reword the proposal, which then has to be approved again."""
        for proposal in server.actions("cart", kind="ticket", state="waiting"):
            review = {"content_hash": proposal["content_hash"]}
            route = f"actions/{proposal['action_id']}/approve"
            assert server.review(route, review, token=server.connection["token"]).status_code == 403
            assert server.review(route, review | {"content_hash": "0" * 64}).status_code == 409
            server.review(route, review)
        return jira.issues

    eventually(is_approved, SECONDS)
    assert action(server, "cart", "ticket", "done")["url"].endswith("/browse/SHOP-1")
    assert services(server)["dispatcher"] != killed
    assert (len(jira.sent("POST", "/issue")), list(jira.issues)) == (1, ["SHOP-1"])
    ticket = json.dumps(jira.issues["SHOP-1"])
    assert ("30 tests fail on main" in ticket, "jane" in ticket) == (True, False)


def test_a_backfill_is_judged_and_sets_off_nothing(team):
    server, github, now = team.server, team.github, time.time()
    server.post("reports", junit({"t::a": None}), repo="past", run_id=1, timestamp=now - 99)
    server.verdicts("past")
    for number, message in enumerate([None, MISSING, MISSING], 1):
        jobs = [("unit", 1, "failure", now, f"{message}\n".encode())] * bool(message)
        report = "test-results", now, zipped({"junit.xml": junit({"t::a": message})})
        github.add_run(number, jobs, [report], created_at=stamp(now - 90 + number))
    sent = json.loads(flakeproof("backfill", "--repo", "past", "--json", env=team.env).stdout)
    assert (sent["runs"], sent["reports"], sent["logs"]) == (3, 3, 2)
    last = server.verdicts("past")["3"]
    assert (last["backfill"], last["failures"][0]["verdict"]) == (True, "defect")
    assert [each["passed"] for each in server.public("run", "past") if each["run_id"] == "1"] == [1]
    assert [each["run_id"] for each in server.public("results", "past")].count("1") == 1
    assert [each["backfill"] for each in server.public("log", "past")] == [True, True]
    # Once news that came later has led to its proposal, the backfill has been planned too.
    server.post("reports", junit({"t::b": MISSING}), repo="later", run_id=1)
    action(server, "later", "ticket", "waiting")
    assert server.actions("past") == []


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_only_the_dispatcher_holds_write_credentials(team):
    def holds(data):
        return any(token.encode() in data for token in (github_api.TOKEN, jira_api.TOKEN))

    running = services(team.server).items()
    holders = [name for name, pid in running if holds(Path(f"/proc/{pid}/environ").read_bytes())]
    assert holders == ["dispatcher"]
    files = [*team.server.data_dir.glob("logs/*"), *team.server.data_dir.glob("*.*")]
    assert [path for path in files if holds(path.read_bytes())] == []
    env = {"FLAKEPROOF_GITHUB_TOKEN": github_api.TOKEN}
    printed = flakeproof("run", "--report", "none.xml", "--", "env", env=env).stdout
    assert ("PATH=" in printed, holds(printed.encode())) == (True, False)
