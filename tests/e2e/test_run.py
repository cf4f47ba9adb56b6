"""`flakeproof run` against a real server."""

import json
import os
import shutil

from flakeproof_shared.identity import digest
from tests.support.processes import COMMAND, eventually, free_port
from tests.support.project import FLAKY, Project


def test_the_servers_list_from_proposal_to_release(server, tmp_path):
    variables = {
        "FLAKEPROOF_URL": server.connection["url"],
        "FLAKEPROOF_TOKEN": server.connection["token"],
    }
    project = Project(
        tmp_path / "shop",
        FLAKEPROOF_REPO="ran",
        FLAKEPROOF_DATA_DIR=str(tmp_path / "ci"),
        **variables,
    )
    assert project.call(*COMMAND, "upload", project.history()).returncode == 0

    def decide(*words):
        server.verdicts("ran")
        assert server.run(*words).returncode == 0
        eventually(lambda: not server.actions("ran", state="approved"))
        server.verdicts("ran")
        return json.loads(server.run("quarantine", "list", "--json", "--repo", "ran").stdout)[
            "entries"
        ]

    def flake(run_id, branch, **options):
        result = project.run(
            "--run-id", run_id, "--commit", run_id, "--branch", branch, plan="flake", **options
        )
        server.verdicts("ran")
        return result

    assert [entry["state"] for entry in decide("quarantine", "list", "--repo", "ran")] == [
        "proposed"
    ]
    assert flake("unapproved", "pr-1").returncode == 1
    (proposal,) = eventually(lambda: server.actions("ran", state="waiting"))
    assert FLAKY in server.run("review", "show", proposal["action_id"]).stdout
    approved = decide("review", "approve", proposal["action_id"])
    assert [entry["state"] for entry in approved] == ["active"]
    assert flake("approved", "pr-2").returncode == 0
    assert server.public("run", "ran")[-1]["failed"] == 1

    # The same job, when its address no longer answers.
    away = f"http://127.0.0.1:{free_port()}"
    (spool,) = (tmp_path / "ci/spool").iterdir()
    cut_off = shutil.copytree(spool, spool.with_name(digest(away, "ran")))
    cached = flake("cached", "pr-3", FLAKEPROOF_URL=away)
    assert (cached.returncode, "using the quarantine list of" in cached.stderr) == (0, True)
    os.utime(cut_off / "quarantine.json", (0, 0))
    assert flake("expired", "pr-4", FLAKEPROOF_URL=away).returncode == 1
    for waiting in cut_off.glob("*.zip"):
        waiting.rename(spool / waiting.name)

    codes = [flake(f"streak-{number}", "pr-5").returncode for number in range(6)]
    assert (codes[0], codes[-1]) == (0, 1)
    assert {"cached", "expired"} <= server.verdicts("ran").keys()
    assert list(spool.glob("*.zip")) == []

    assert decide("quarantine", "release", FLAKY, "--repo", "ran") == []
    added = decide("quarantine", "add", FLAKY, "--reason", "Known race", "--repo", "ran")
    assert [entry["reason"] for entry in added] == ["Known race"]


def test_each_retry_is_recorded(server, tmp_path):
    project = Project(tmp_path, FLAKEPROOF_DATA_DIR=str(server.data_dir), FLAKEPROOF_REPO="retried")
    assert project.run("--retries", 2, "--run-id", 1, plan="once real").returncode == 1
    failures = {each["name"]: each for each in server.verdicts("retried")["1"]["failures"]}
    assert (failures[FLAKY]["verdict"], failures[FLAKY]["passed_on_retry"]) == ("flaky", True)
    assert "all 3 tries" in failures["test_shop::test_real"]["evidence"][0]
