import asyncio
import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

import flakeproof.demo
from flakeproof.main import main
from flakeproof.mcp.clearing import cleared
from flakeproof.mcp.tools import Tools
from flakeproof.mcp.workplace import Workplace
from flakeproof_pii_gate.redactor import redactor_for
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import Settings
from tests.support.processes import eventually

TEST = "tests/test_money.py::test_prices_are_in_dollars"
ADDRESS = "kim.lee@example.org"
LOG = f"mailing {ADDRESS}\nnpm ERR! network request failed, reason: getaddrinfo EAI_AGAIN\n"
TIMEOUT = f"TimeoutError: locator.click: Timeout 1000ms exceeded for {ADDRESS}."
WEAKENING = """\
--- a/tests/test_money.py
+++ b/tests/test_money.py
@@ -4,3 +4,3 @@
 def test_prices_are_in_dollars():
-    assert money.display(1250) == "$12.50"
+    assert money.display(1250)
 
"""  # noqa: W293


def write_trace(path):
    events = [
        {"type": "context-options", "version": 8, "origin": "testRunner"},
        {"type": "before", "callId": "a", "class": "Test", "title": "click", "startTime": 1},
        {"type": "after", "callId": "a", "endTime": 1000, "error": {"message": TIMEOUT}},
        {"type": "error", "message": TIMEOUT},
    ]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("test.trace", "\n".join(map(json.dumps, events)))


def test_a_real_client_calls_every_tool(demo, tmp_path):
    project = tmp_path / "shop"
    shutil.copytree(Path(flakeproof.demo.__file__).parent / "project", project)
    (project / "job.log").write_text(LOG)
    (tmp_path / "outside.log").write_text(LOG)
    (project / "link.log").symlink_to(tmp_path / "outside.log")
    write_trace(project / "trace.zip")
    before = (project / "tests/test_money.py").read_text()
    words = [
        "-m",
        "flakeproof",
        "mcp",
        "--data-dir",
        str(demo.data_dir),
        "--python",
        sys.executable,
    ]
    words.append("--allow-model-code")
    server = StdioServerParameters(
        command=sys.executable, args=words, cwd=project, env=dict(os.environ)
    )
    called = set()

    async def converse(client):
        async def call(tool, fails=False, **arguments):
            called.add(tool)
            result = await client.call_tool(tool, arguments)
            assert result.is_error == fails, result.content
            assert ADDRESS not in result.model_dump_json()
            return result.content[0].text if fails else result.structured_content

        history = await call("test_history", test=TEST, limit=3)
        assert [each["outcome"] for each in history["results"]] == ["passed", "passed", "failed"]
        flaky = await call("is_flaky", test=TEST)
        assert (flaky["flaky"], flaky["root_cause"]["cause"]) == (True, "polluted")
        assert (await call("is_flaky", test="test_cents_are_kept"))["flaky"] is False
        assert "not among the tests" in await call("is_flaky", True, test=f"test[{ADDRESS}]")
        assert (await call("search_incidents", words="refused"))["from_ci"][0]["tests"] == 6
        assert (await call("triage_log", path="job.log"))["verdict"] == "environment"
        assert "outside the project" in await call("triage_log", True, path="link.log")
        assert (await call("read_trace", path="trace.zip"))["failed"] is True
        assert (await call("check_pii", text=LOG))["clean"] is False
        assert (await call("diagnose", test=TEST))["state"] == "shop.money.currency"
        healed = await call("heal", test=TEST)
        assert (healed["outcome"], "monkeypatch" in healed["patch"]) == ("fixed", True)
        assert (await call("verify_fix", test=TEST, patch=WEAKENING))["accepted"] is False
        ticket = await call("draft_bug_report", text=LOG, submit=True)
        assert {tool.name for tool in (await client.list_tools()).tools} == called
        return ticket

    async def connect():
        async with Client(server) as client:
            return await converse(client)

    ticket = asyncio.run(connect())
    assert (project / "tests/test_money.py").read_text() == before
    eventually(
        lambda: ticket["title"][:20] in str(demo.actions("shop", kind="ticket", state="waiting"))
    )


def test_a_patch_leaves_whole_or_not_at_all():
    redactor = redactor_for(Settings())
    assert cleared({"patch": WEAKENING}, redactor) == {"patch": WEAKENING}
    answer = cleared(
        {"patch": f"{WEAKENING}+to = '{ADDRESS}'\n", "at": [{ADDRESS: ADDRESS}]}, redactor
    )
    assert answer["patch"] is None
    assert "EMAIL" in answer["held"]
    assert ADDRESS not in json.dumps(answer)


def test_an_agents_patch_does_not_run_unconfined_by_default(tmp_path):
    tools = Tools(Workplace(Settings(), "shop", [tmp_path], ["--sandbox=local"], False))
    with pytest.raises(BadInput, match="--allow-model-code"):
        asyncio.run(tools.verify_fix(TEST, WEAKENING))


def test_an_agent_reaches_nothing_outside_the_project(tmp_path, monkeypatch):
    project = tmp_path / "shop"
    project.mkdir()
    (tmp_path / "run.json").write_text('{"branch": "private"}')
    (tmp_path / "outside.log").write_text(LOG)
    (project / "junit.xml").write_text("<testsuite/>")
    (project / "link.log").symlink_to(tmp_path / "outside.log")
    monkeypatch.chdir(project)
    monkeypatch.setenv("FLAKEPROOF_CONFIG", "")
    settings = Settings(redaction={"patterns": {"suite": "testsuite"}})
    tools = Tools(Workplace(settings, "shop", [project], ["--sandbox=local"], False))
    for call in (
        tools.check_pii(".."),
        tools.read_trace("../outside.log"),
        tools.draft_bug_report("junit.xml"),
    ):
        with pytest.raises(BadInput, match="outside the project"):
            asyncio.run(call)
    (project / "flakeproof.toml").write_text('redaction.patterns.guess = "<t"')
    checked = asyncio.run(tools.check_pii("."))
    assert {each["kind"] for each in checked["findings"]} == {"SUITE"}
    assert "leads out of the folder" in checked["incomplete"][0]["reason"]


def test_it_does_not_start_where_every_file_would_be_in_the_project(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert main(["mcp"]) == 2
    assert "start in the project" in capsys.readouterr().err
