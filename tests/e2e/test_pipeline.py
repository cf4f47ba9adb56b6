"""Results in and verdicts out, through `flakeproof up` and a plain nats-py client."""

import asyncio
import csv
import json
import subprocess

import pytest

from tests.support.processes import COMMAND, eventually
from tests.support.reports import junit, write_run

REFUSED = "ConnectionRefusedError: [Errno 111] Connection refused"


def event(run_id, commit, failures, **details):
    results = [
        {"name": name, "outcome": "failed", "message": failures[name]}
        if name in failures
        else {"name": name, "outcome": "passed"}
        for name in (f"test_{number}" for number in range(20))
    ]
    return {"run_id": run_id, "commit": commit, "branch": "main", "results": results, **details}


def by_name(verdict):
    return {failure["name"]: failure["verdict"] for failure in verdict["failures"]}


def test_a_plain_client_publishes_results_and_receives_verdicts(server):
    async def exchange():
        async with server.client() as client:
            verdicts = await client.subscribe("flakeproof.public.verdict.plain")
            received = []
            for body in (event("1", "a1", {"test_1": "assert 1 == 2"}), event("2", "a1", {})):
                await client.publish("flakeproof.in.results.plain", json.dumps(body).encode())
                # Runs that arrive together are judged at once, which would leave nothing to revise.
                received.append(json.loads((await verdicts.next_msg(60)).data))
            return [*received, json.loads((await verdicts.next_msg(60)).data)]

    first, revised = [each for each in asyncio.run(exchange()) if each["run_id"] == "1"]
    assert (first["revision"], by_name(first)) == (1, {"test_1": "unknown"})
    assert (revised["revision"], by_name(revised)) == (2, {"test_1": "flaky"})
    assert revised["failures"][0]["category"] == "flaky"
    assert revised["failures"][0]["message"] == "assert 1 == 2"
    assert server.public("status", "plain")[-1]["tests"][0]["status"] == "flaky"


def test_a_regression_and_an_outage_are_told_apart(server):
    outage = {f"test_{number}": REFUSED for number in range(5, 15)}
    regression = {"test_1": "assert 3 == 4"}
    for number, failures in enumerate([{}, {}, regression, outage | regression, regression]):
        server.publish("flakeproof.in.results.mixed", event(str(number), f"c{number}", failures))
    assert by_name(server.verdicts("mixed")["3"]) == {
        "test_1": "defect",
        **dict.fromkeys(outage, "environment"),
    }
    (incident,) = server.public("incident", "mixed")
    assert (incident["verdict"], incident["tests"], incident["runs"]) == ("environment", 10, ["3"])


def test_single_results_add_up_to_one_run(server):
    for name, outcome in [("a", "failed"), ("b", "passed"), ("c", "failed"), ("d", "skipped")]:
        body = {"run_id": 7, "commit": "c", "branch": "main", "name": name, "outcome": outcome}
        assert server.post("results", json.dumps(body), repo="single").status_code == 202
    assert by_name(server.verdicts("single")["7"]).keys() == {"a", "c"}
    totals = server.public("run", "single")[-1]
    assert (totals["passed"], totals["failed"], totals["skipped"]) == (1, 2, 1)


def test_a_raw_report_has_its_details_in_headers(server):
    report = junit({"t::ok": None, "t::bad": "assert 0"})
    headers = {"Run-Id": "r1", "commit": "abc", "branch": "größe"}
    server.publish("flakeproof.in.report.acme/shop~js", report, **headers)
    verdict = server.verdicts("acme/shop~js")["r1"]
    assert (verdict["repo"], verdict["commit"], verdict["branch"]) == (
        "acme/shop.js",
        "abc",
        "größe",
    )
    assert list(by_name(verdict)) == ["t::bad"]


def test_a_repeated_upload_changes_nothing(server, tmp_path):
    run = write_run(tmp_path / "1", {"t::bad": "assert 0"}, run_id="1", commit="a", branch="main")
    loose = tmp_path / "loose.xml"
    loose.write_bytes(junit({"t::other": "assert 0"}))
    assert server.run("upload", "--repo", "twice", run, loose).returncode == 0
    once = server.public("*", "twice")
    assert len(server.verdicts("twice")) == 2
    assert server.run("upload", "--repo", "twice", run, loose).returncode == 0
    server.post(
        "reports", junit({"t::bad": "assert 0"}), repo="twice", run_id=1, commit="a", branch="main"
    )
    assert server.public("*", "twice") == once


def test_reports_larger_than_a_nats_message(server):
    results = {f"big::test_{number}": None for number in range(60_000)} | {"big::last": "assert 0"}
    report = junit(results, padding=10 << 20)
    assert (
        server.post("reports", report, repo="big", run_id="http", branch="größe").status_code == 202
    )

    async def by_reference():
        async with server.client() as client:
            js = client.jetstream()
            await (await js.object_store("flakeproof_ingest")).put("mine", report)
            headers = {"run_id": "nats", "Flakeproof-Object": "mine"}
            await js.publish("flakeproof.in.report.big", b"", headers=headers)

    asyncio.run(by_reference())
    verdicts = server.verdicts("big")
    assert {run: list(by_name(verdicts[run])) for run in verdicts} == {
        "http": ["big::last"],
        "nats": ["big::last"],
    }
    assert verdicts["http"]["branch"] == "größe"
    assert [run["passed"] for run in server.public("run", "big")] == [60_000, 60_000]


def test_a_damaged_report_is_named_in_its_runs_verdict(server, tmp_path):
    run = write_run(tmp_path / "run", {"t::ok": None}, run_id="1")
    (run / "cut.xml").write_bytes(junit({"t::bad": "assert 0"})[:-30])
    sent = server.run("upload", "--repo", "damaged", run)
    assert sent.returncode == 2
    assert "cut.xml: the report is truncated" in sent.stderr
    (problem,) = server.verdicts("damaged")["1"]["unreadable"]
    assert problem.startswith("cut.xml: the report is truncated")


def test_a_malformed_message_is_dead_lettered_and_blocks_nothing(server):
    before = {letter["id"] for letter in server.dead_letters()}
    server.publish("flakeproof.in.results.bad", b"{not json")
    server.publish(
        "flakeproof.in.results.bad", {"run_id": "1", "results": [{"name": "t", "outcome": "?"}]}
    )
    server.publish("flakeproof.in.report.bad", b"<testsuite><testcase name='a'/>")
    server.publish("flakeproof.in.results.with.dots", event("1", "c", {}))
    server.publish("flakeproof.in.results.bad", event("good", "c", {}))
    assert list(server.verdicts("bad")) == ["good"]
    letters = [letter for letter in server.dead_letters() if letter["id"] not in before]
    causes = ["Invalid JSON", "results.0.outcome", "truncated", "written ~"]
    assert [cause in each["reason"] for each, cause in zip(letters, causes, strict=True)] == [
        True
    ] * 4

    assert server.run("dead-letters", "replay", letters[2]["id"]).returncode == 0
    server.verdicts("bad")
    now = server.dead_letters()
    assert letters[2] not in now
    assert now[-1]["reason"] == letters[2]["reason"]
    ids = [each["id"] for each in letters]
    assert server.run("dead-letters", "drop", *ids).returncode == 2
    assert server.run("dead-letters", "drop", *ids[:2]).returncode == 0
    assert server.dead_letters() == [each for each in now if each["id"] not in ids[:2]]


@pytest.mark.parametrize(
    ("route", "body", "query", "status", "cause"),
    [
        ("reports", b"<testsuite/>", {"repo": "r", "token": "wrong"}, 401, "token"),
        ("reports", b"", {"repo": "r"}, 400, "empty"),
        ("reports", b"<testsuite/>", {"repo": "a b"}, 400, "repository's name"),
        ("reports", b"<testsuite/>", {"repo": "r", "sha": "1"}, 400, "unknown parameter"),
        ("reports", b"<testsuite/>", {"repo": "r", "job": "a\r\nx: y"}, 400, "job"),
        ("reports", b"<testsuite/>", {"repo": "r", "timestamp": "noon"}, 400, "timestamp"),
        ("results", b"{}", {"repo": "r"}, 400, "run_id"),
        ("results", b"{}", {"repo": "r", "commit": "c"}, 400, "go in the body"),
        ("drafts", b"{}", {"repo": "r"}, 422, "Content-Type"),
    ],
)
def test_the_api_refuses_with_the_cause(server, route, body, query, status, cause):
    answer = server.post(route, body, **query)
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True)


def test_one_correlation_id_runs_through_every_log(server):
    answer = server.post("reports", junit({"t::bad": "assert 0"}), repo="traced")
    server.verdicts("traced")
    for service in ("api", "ingest", "scorer", "classifier", "pii_gate"):
        log = server.data_dir / "logs" / f"{service}.log"
        eventually(lambda log=log: answer.json()["correlation_id"] in log.read_text())
        assert {json.loads(line)["service"] for line in log.read_text().splitlines()} == {service}


def test_watch_follows_one_repository(server, tmp_path):
    server.publish("flakeproof.in.results.unwatched", event("other", "c", {}))
    server.publish("flakeproof.in.results.watched", event("old", "c", {}))
    words = ["watch", "--json", "--replay", "--repo", "watched", "--data-dir", str(server.data_dir)]
    with subprocess.Popen([*COMMAND, *words], stdout=subprocess.PIPE) as watch:
        try:
            assert json.loads(watch.stdout.readline())["run_id"] == "old"
            server.publish("flakeproof.in.results.watched", event("new", "c", {}))
            assert json.loads(watch.stdout.readline())["run_id"] == "new"
        finally:
            watch.terminate()
    assert watch.returncode == 0


def test_the_public_junit_files_go_through(server, public_data):
    with (public_data / "reports/expected.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["format"] == "junit"]
    for row in rows:
        report = (public_data / "reports" / row["file"]).read_bytes()
        assert server.post("reports", report, repo="samples", run_id=row["file"]).status_code == 202
    keys = ("passed", "failed", "skipped", "passed_on_retry")
    counted = {run["run_id"]: [run[key] for key in keys] for run in server.public("run", "samples")}
    assert counted == {row["file"]: [int(row[key]) for key in keys] for row in rows}
    judged = {run: len(each["failures"]) for run, each in server.verdicts("samples").items()}
    assert judged == {row["file"]: int(row["failed"]) + int(row["passed_on_retry"]) for row in rows}


def test_no_verdict_looks_green_when_results_are_missing(server):
    shards = [junit({"t::ok": None}), junit({"t::bad": "assert 0"})[:-30]]
    for job, report in enumerate(shards):
        server.post("reports", report, repo="partial", run_id="cut", job=job)
    server.publish("flakeproof.in.results.partial", {"run_id": "empty", "results": []})
    verdicts = server.verdicts("partial")
    assert "truncated" in verdicts["cut"]["unreadable"][0]
    assert verdicts["empty"]["unreadable"] == ["no test ran"]


def test_details_that_redaction_lengthens_and_a_status_header_do_no_harm(server):
    variant = " ".join(f"u{number}@corp.internal" for number in range(45))
    server.publish("flakeproof.in.results.odd", event("long", "c", {}, variant=variant))
    server.publish(
        "flakeproof.in.report.odd", junit({"t::a": None}), run_id="status", Status="failed"
    )
    assert server.verdicts("odd").keys() == {"long", "status"}


def test_a_log_is_judged_and_revises_its_runs_verdict(server, tmp_path):
    run = write_run(tmp_path / "run", {"t::a": "TimeoutError: no reply"}, run_id="1", job="unit")
    assert server.run("upload", "--repo", "logged", run).returncode == 0
    assert by_name(server.verdicts("logged")["1"]) == {"t::a": "unknown"}
    fault = "ERROR: Job failed (system failure): no space left on device for buyer7@corp.internal\n"
    (run / "job.log").write_text(fault)
    assert server.run("upload", "--repo", "logged", run).returncode == 0
    (log,) = server.public("log", "logged")
    assert (log["run_id"], log["job"], log["verdict"]) == ("1", "unit", "environment")
    eventually(lambda: by_name(server.verdicts("logged")["1"]) == {"t::a": "environment"})
    assert "buyer7" not in json.dumps(server.public("*", "logged"))


def test_quarantine_follows_flakes_fixes_and_corrections(server):
    for number in range(4):
        failures = {} if number % 2 else {"test_1": "assert 0", "test_2": "assert 0"}
        body = event(str(number), f"c{number // 2}", failures, codeowners="* @shop/qa")
        server.publish("flakeproof.in.results.listed", body)

    def entries():
        return {
            e["name"]: (e["owners"], e["fixed_in"])
            for e in server.public("quarantine", "listed")[-1]["entries"]
        }

    assert entries() == dict.fromkeys(["test_1", "test_2"], (["@shop/qa"], None))
    fixed = ("feedback", "fixed", "test_1", "--repo", "listed", "--commit")
    assert server.run(*fixed, "9fceb02").returncode == 0
    corrected = server.run(
        "feedback", "correct", "test_2", "defect", "--run-id", "2", "--repo", "listed"
    )
    assert corrected.returncode == 0
    assert entries() == {"test_1": (["@shop/qa"], "9fceb02")}
    assert "owner" in server.public("quarantine", "listed")[-1]["entries"][0]["reason"]
    failure = server.verdicts("listed")["2"]["failures"][1]
    assert (failure["verdict"], failure["decided_by"]) == ("defect", "person")
    assert "owner" in " ".join(failure["evidence"])
