import threading
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from flakeproof_healer.budget import Budget
from flakeproof_healer.playwright.runner import PlaywrightRunner
from flakeproof_healer.runner import Provocation
from flakeproof_healer.sandbox.workspace import Reply
from tests.healer.playwright.samples import SPEC, archive_of, spec

PATH = ["", "cart.spec.ts", "counts"]
PATCH = {SPEC: spec("await page.reload();").encode()}


@pytest.fixture
def sample(tmp_path):
    """A runner whose sandbox only counts the runs."""
    sample = SimpleNamespace(runs=0, events=[], ended={"path": PATH, "outcome": "passed"})

    def ask(request, patience):
        if "--list" in request["arguments"]:
            return Reply(
                events=[{"listed": {"path": PATH, "file": SPEC, "line": 3, "browser": ""}}]
            )
        sample.runs += 1
        return Reply(events=[*sample.events, {"ended": sample.ended}])

    space = Mock(ask=ask, start=lambda *_: Reply())
    with archive_of(tmp_path, {SPEC: spec(""), "playwright.config.ts": ""}) as files:
        sample.runner = PlaywrightRunner(space, files, "", Budget(600, threading.Event()))
        sample.alone = Provocation([sample.runner.find("counts")])
        yield sample


def test_an_earlier_run_answers_a_question_only_once(sample):
    sample.runner.trial(sample.alone, {})
    sample.runner.fresh(sample.alone, {})
    assert sample.runs == 1
    sample.runner.fresh(sample.alone, {})
    sample.runner.trial(sample.alone, {})
    sample.runner.trial(Provocation(sample.alone.order, settings={sample.runner.seed: 1}), {})
    assert sample.runs == 4


@pytest.mark.parametrize("why", ["patched", "seeded", "cut short"])
def test_a_trial_that_had_it_easier_or_harder_is_no_proof(sample, why):
    edits = PATCH if why == "patched" else {}
    sample.events = [{"sign": "random"}] * (why == "seeded")
    if why == "cut short":
        sample.ended |= {"outcome": "failed", "message": "click: Timeout 3000ms exceeded."}
    sample.runner.trial(sample.alone, edits)
    sample.runner.fresh(sample.alone, edits)
    assert sample.runs == 2
