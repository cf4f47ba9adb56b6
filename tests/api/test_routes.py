import json
import re
import shutil
import subprocess
from itertools import islice

import pytest
import requests

from flakeproof.main import main
from flakeproof_api.access.sizes import MAX_BODY_BYTES
from flakeproof_shared.identity import id_of_test
from tests.api.storefront import REPO
from tests.support.components import require
from tests.support.processes import eventually

DOLLARS = id_of_test("tests.test_money::test_prices_are_in_dollars")


def get(demo, route, repo="shop", **query):
    answer = demo.review(route, token=demo.connection["token"], repo=repo, **query)
    assert answer.status_code == 200, answer.text
    return answer.json()


def operations(demo):
    paths = requests.get(f"{demo.url}/openapi.json", timeout=60).json()["paths"]
    filling = {"run_id": 2, "decision": "approve", "test_id": DOLLARS}
    filling |= dict.fromkeys(("action_id", "incident_id", "request_id"), "0" * 16)
    return [(method, path.format(**filling)) for path in paths for method in paths[path]]


def statuses(demo, token, repo):
    headers = {"Authorization": f"Bearer {token}"}
    options = {"params": {"repo": repo}, "headers": headers, "stream": True, "timeout": 60}
    found = {}
    for method, path in operations(demo):
        # With no body, a POST that is allowed changes nothing.
        with requests.request(method, demo.url + path, **options) as answer:
            found[f"{method} {path.removeprefix('/api/v1/')}"] = answer.status_code
    return found


def test_every_route_needs_a_token_with_its_scope_and_repository(demo):
    def open_to(token, repo="shop"):
        return {name for name, status in statuses(demo, token, repo).items() if status != 403}

    assert set(statuses(demo, "wrong", "shop").values()) == {401}
    assert requests.get(f"{demo.url}/api/nothing", timeout=60).status_code == 401
    uploads = {"post reports", "post logs", "post results", "post drafts"}
    ci = demo.tokens.create("shop ci", ["upload"], ["shop"])
    assert open_to(ci) == {*uploads, "get quarantine", "get token"}
    posts = {name for name in open_to(demo.connection["token"]) if name.startswith("post")}
    assert posts == {*uploads, "post advice"}
    elsewhere = demo.tokens.create("other team", ["review"], [REPO])
    unknown = f"actions/{'0' * 16}"
    of_no_repository = {"get token", "get health", "get repositories"}
    assert open_to(elsewhere) == {*of_no_repository, f"get {unknown}", f"post {unknown}/approve"}
    listed = demo.review("repositories", token=elsewhere).json()["items"]
    assert [each["repo"] for each in listed] == [REPO]
    for route in ("actions", "ledger"):
        assert {each["repo"] for each in demo.review(route, token=elsewhere).json()["items"]} == {
            REPO
        }
    action = demo.actions("shop")[0]
    route = f"actions/{action['action_id']}"
    assert demo.review(route, token=elsewhere).status_code == 404
    assert demo.review(f"{route}/reject", action, token=elsewhere).status_code == 404
    assert (
        demo.review(f"{route}/approve", action, token=demo.connection["token"]).status_code == 403
    )


def test_the_demos_story_can_be_read_back(demo):
    runs = {run["run_id"]: (run["outcome"], run["verdict"]) for run in get(demo, "runs")["items"]}
    assert runs == {
        **dict.fromkeys("13", ("passed", None)),
        "2": ("recovered", "flaky"),
        "4": ("recovered", "environment"),
        **dict.fromkeys("56", ("failed", "defect")),
    }
    test = get(demo, f"tests/{DOLLARS}")
    assert (test["status"], test["builds_failed"]) == ("flaky", 1)
    assert (test["root_cause"]["cause"], test["root_cause"]["state"]) == (
        "polluted",
        "shop.money.currency",
    )
    history = get(demo, f"tests/{DOLLARS}/history")["items"]
    assert (len(history), [each["run_id"] for each in history if each["verdict"]]) == (
        10,
        ["5", "2"],
    )
    (incident,) = get(demo, "incidents", q="connection REFUSED")["items"]
    assert get(demo, f"incidents/{incident['incident_id']}") == incident
    assert get(demo, "runs/4")["incidents"] == [incident]
    assert get(demo, "modules")["items"][0] == {
        "module": "tests.test_stock",
        "failures": 6,
        "verdicts": {"environment": 6},
    }
    assert len(get(demo, "tests", status="healthy")["items"]) == 10
    assert eventually(lambda: get(demo, "health")["healthy"])


def test_pages_add_up_to_the_whole_list(demo):
    for route in ("runs", "failures", "tests"):
        page = get(demo, route, REPO, limit=7)
        items = page["items"]
        while page["next"]:
            page = get(demo, route, REPO, limit=7, cursor=page["next"])
            items += page["items"]
        assert len(items) > 14
        assert items == get(demo, route, REPO, limit=500)["items"]


def test_a_single_result_comes_back_redacted_live_and_can_be_relabelled(demo):
    options = {"headers": {"Authorization": f"Bearer {demo.review_token}"}, "timeout": 120}
    url = f"{demo.url}/api/v1/events?repo=live&kind=verdict"

    def first_event(answer):
        lines = (line.decode() for line in answer.iter_lines(chunk_size=None))
        return dict(line.split(": ", 1) for line in islice(filter(None, lines), 5))

    result = {"run_id": "a/b 1", "commit": "1", "name": "test_mail", "outcome": "failed"}
    with requests.get(url, stream=True, **options) as stream:
        demo.post("results", json.dumps(result | {"message": "no kim@example.org"}), repo="live")
        event = first_event(stream)
    assert event["event"] == "verdict"
    assert json.loads(event["data"])["failures"][0]["message"].startswith("no <EMAIL")
    options["headers"]["Last-Event-ID"] = str(int(event["id"]) - 1)
    with requests.get(url, stream=True, **options) as stream:
        assert first_event(stream) == event

    demo.verdicts("live")
    assert get(demo, "search", "live", q="kim")["items"] == []
    wrong = {"run_id": "other", "test_id": id_of_test("test_mail"), "verdict": "environment"}
    assert demo.review("corrections", wrong, repo="live").status_code == 404
    fix = {"test_id": wrong["test_id"], "commit": "9fceb02"}
    refused = [
        demo.review("fixes", fix, token=demo.connection["token"], repo="live"),
        demo.review("fixes", fix | {"test_id": "0" * 16}, repo="live"),
        demo.review("fixes", fix | {"commit": ""}, repo="live"),
        demo.review("fixes", fix | {"commit": "origin/main"}, repo="live"),
    ]
    assert [each.status_code for each in refused] == [403, 404, 422, 422]
    assert demo.review("corrections", wrong | {"run_id": "a/b 1"}, repo="live").status_code == 202
    eventually(lambda: get(demo, "runs/a/b 1", "live")["verdict"] == "environment")
    refusal = demo.review("repairs", wrong, repo="live")
    assert (refusal.status_code, "`repositories`" in refusal.json()["detail"]) == (409, True)


def test_a_repair_can_be_started(demo):
    (broken,) = get(demo, "tests", status="broken")["items"]
    assert demo.review("repairs", broken, repo="shop").status_code == 202
    (repair,) = eventually(lambda: get(demo, "repairs", test_id=broken["test_id"])["items"], 300)
    assert repair["outcome"] == "always_fails"


def test_advice_is_asked_for_and_kept(demo, capsys):
    asked = demo.review("advice", {"question": "selection", "top": 2}, repo=REPO).json()
    answer = eventually(lambda: demo.review(f"advice/{asked['request_id']}", repo=REPO)).json()
    assert len(answer["tests"]) == 2
    assert "tests.orders.test_export::test_totals" in [test["name"] for test in answer["tests"]]
    (outage,) = eventually(
        lambda: get(demo, "advice", REPO, question="dependencies")["dependencies"]
    )
    assert outage["kind"] == "database"
    assert main(["show", "advice", "--repo", REPO, "--data-dir", str(demo.data_dir)]) == 0
    assert outage["dependency"] in capsys.readouterr().out


def test_errors_name_the_cause_and_the_limit(demo):
    wrong = demo.review("runs", repo="shop", limit=0, cursor="secret")
    assert (wrong.status_code, "secret" in wrong.text) == (422, False)
    assert wrong.json()["detail"].startswith("limit: ")
    assert demo.review("runs/77", repo="shop").json() == {
        "detail": "there is no such run in this repository"
    }
    large = demo.review("quarantine", {"reason": "x" * MAX_BODY_BYTES}, repo="shop")
    assert (large.status_code, "1 MiB" in large.json()["detail"]) == (413, True)


def test_the_command_line_makes_a_token_looks_things_up_and_revokes_it(demo, monkeypatch, capsys):
    def run(*words, code=0):
        assert main(words) == code
        return capsys.readouterr()

    here = "--data-dir", str(demo.data_dir)
    token = run("token", "create", "ana", "--scope", "read", "--repo", "shop", *here).out.strip()
    assert re.search("ana +read +shop", run("token", "list", *here).out)
    monkeypatch.setenv("FLAKEPROOF_URL", demo.url)
    monkeypatch.setenv("FLAKEPROOF_TOKEN", token)
    monkeypatch.setenv("FLAKEPROOF_REPO", "shop")
    shown = run("show", "test", "tests/test_money.py::test_prices_are_in_dollars").out
    assert " .f.....f.. " in " ".join(shown.split())
    assert "polluted" in shown
    assert len(json.loads(run("search", "connection", "refused", "--json").out)["items"]) == 6
    run("token", "revoke", "ana", *here)
    assert "revoked" in run("show", "runs", code=2).err


@pytest.mark.parametrize(
    "what",
    [
        "repositories",
        "runs",
        "tests",
        "failures",
        "flakes",
        "modules",
        "incidents",
        "repairs",
        "run 4",
        "health",
    ],
)
def test_each_list_is_printed(demo, what, capsys):
    main(["show", *what.split(), "--repo", "shop", "--data-dir", str(demo.data_dir)])
    printed = capsys.readouterr().out
    assert printed
    assert "Nothing is known" not in printed


def test_schemathesis_finds_no_server_error(demo, tmp_path):
    program = shutil.which("schemathesis")
    require(program, "schemathesis")
    # Its own repository, since it relabels and quarantines. No one token may do everything.
    result = {"run_id": "1", "commit": "1", "name": "test_a", "outcome": "failed"}
    demo.post("results", json.dumps(result), repo="fuzzed")
    demo.verdicts("fuzzed")
    uploader, reviewer = (
        demo.tokens.create(each, [each], ["fuzzed"]) for each in ("upload", "review")
    )
    (tmp_path / "schemathesis.toml").write_text(f"""
        headers = {{ Authorization = "Bearer {reviewer}" }}
        parameters = {{ repo = "fuzzed", test_id = "{id_of_test("test_a")}" }}
        [[operations]]
        include-tag = "Uploads"
        headers = {{ Authorization = "Bearer {uploader}" }}
    """)
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    options = ["--checks", checks, "--phases", "fuzzing", "--max-examples", "8", "--seed", "1"]
    options += ["--exclude-path", "/api/v1/events", "--request-timeout", "60", "--no-color"]
    options += ["--suppress-health-check", "all", "--generation-database", "none"]
    done = subprocess.run(
        [program, "run", f"{demo.url}/openapi.json", *options],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
