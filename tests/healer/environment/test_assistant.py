"""The model's part, with a scripted stand-in and a real Docker engine."""

import json
import threading
from pathlib import Path

from flakeproof.sandboxes import build_helper
from flakeproof_shared.settings import Settings
from tests.healer.projects import write
from tests.support.anthropic_api import answer, calls, model_in_reach
from tests.support.environments import build

PROJECT = {
    "Makefile": (
        b"all:\n\t@echo ask buyer7@corp.internal; test -f $$HOME/licence\n"
        b"check:\n\t@sh test_it.sh\n"
    ),
    "test_it.sh": 'test ! -e ~/stray && test "$MODE" = offline && echo PASS: a || echo FAIL: a\n',
    "a.c": "",
}


def helped(tmp_path, base, **limits):
    project = write(tmp_path / "project", PROJECT)
    helper = build_helper(project, Settings(**limits), threading.Event())
    return build(project, base, helper=helper)


def test_a_model_builds_what_rules_cannot(tmp_path, docker_image, monkeypatch):
    look = calls(("look", {"command": "ls"}))
    with model_in_reach(monkeypatch, tmp_path / "data") as api:
        api.script = [
            *[look] * 3,
            answer("The tests run now."),
            calls(
                ("run", {"command": "touch ~/stray; false"}),
                ("run", {"command": "echo 'echo PASS: a' > test_it.sh"}),
                ("set_variable", {"name": "PYTEST_ADDOPTS", "value": "-k none"}),
                ("run", {"command": "touch ~/licence\nmake"}),
                ("run_tests", {}),
            ),
            calls(("set_variable", {"name": "MODE", "value": "offline"}), ("run_tests", {})),
        ]
        result = helped(tmp_path, docker_image)
        assert (result.built, result.passed, result.repairs) == (True, 1, ["a model's steps"])
        asked = len(api.requests)
        assert helped(tmp_path, docker_image).cached and len(api.requests) == asked

    dockerfile = Path(result.dockerfile).read_text()
    assert "licence" in dockerfile and "stray" not in dockerfile and "PASS" not in dockerfile
    assert "stopped for repeating" in json.dumps(api.requests[3]["messages"][0])
    told = json.dumps(api.requests[-1])
    for words in ("Only a passing", "failed, and was undone", "changed or added", "may not be set"):
        assert words in told
    transcripts = [path.read_text() for path in Path(result.logs).glob("model/*/transcript.json")]
    assert len(transcripts) == 2
    assert "ask <EMAIL" in told and "buyer7" not in f"{api.requests}{transcripts}"


def test_attempts_and_steps_are_bounded(tmp_path, docker_image, monkeypatch):
    with model_in_reach(monkeypatch, tmp_path / "data") as api:
        api.reply = answer("Done: all tests pass.")
        result = helped(tmp_path, docker_image, build_model_attempts=2, build_model_steps=3)
        assert (result.built, result.step, len(api.requests)) == (False, "RUN make -j2", 6)
        assert build_helper(tmp_path, Settings(autonomy="manual"), threading.Event()) is None
