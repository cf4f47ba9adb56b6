"""A fix's life in the healer service, on real git and Docker. The handler is called directly."""

import io
import subprocess
import threading
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from flakeproof_healer.app import build
from flakeproof_healer.learning.memory import Memory, open_healer_database
from flakeproof_pii_gate.redactor import PresidioRedactor
from flakeproof_shared.identity import id_of_test
from flakeproof_shared.messages.follow_ups import ProofRequested, PullRequestEnded
from flakeproof_shared.messages.repairs import RepairRequested
from flakeproof_shared.runtime.service import Delivery
from flakeproof_shared.settings import Settings
from tests.healer.projects import git_apply, write
from tests.support.anthropic_api import answer, calls, model_in_reach

# The test is about order, so no recipe may ignore it.
SHOP = {
    "shop.py": """
        STOCK = {"tea", "cake"}


        def menu():
            return list(STOCK)
        """,
    "test_shop.py": """
        import shop


        def test_menu_is_sorted():
            assert shop.menu() == ["cake", "tea"]
        """,
}
FIX = {"path": "shop.py", "old": "list(", "new": "sorted("}
NAME = "test_shop.py::test_menu_is_sorted"
TEST = {"repo": "shop", "test_id": id_of_test(NAME)}


def commit(repo):
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Change"], ["rev-parse", "HEAD"]):
        git = ["git", "-c", "user.name=CI", "-c", "user.email=ci@example.com", *words]
        out = subprocess.run(git, cwd=repo, check=True, capture_output=True, text=True).stdout
    return out.strip()


@pytest.mark.usefixtures("without_trial_proof")
@pytest.mark.slow
def test_a_models_fix_is_proven_again_merged_and_marked_down_when_the_flake_returns(
    tmp_path, monkeypatch, docker_image
):
    repo, news = write(tmp_path / "shop", SHOP), []
    first = commit(repo)
    bus = SimpleNamespace(
        publish=news.append, redact=PresidioRedactor().redact, stop=threading.Event()
    )

    def send(message):
        """Twice, as the stream may. Returns the repairs that came of it."""
        news.clear()
        received, body = datetime.now(UTC), message.model_dump_json().encode()
        for _ in range(2):
            service.handle(Delivery(message.subject, {}, io.BytesIO(body), received, 0))
        return [each for each in news if each.KIND == "repair"]

    def flake(at):
        return send(RepairRequested(**TEST, name=NAME, signature="0" * 16, commit=at))

    with model_in_reach(monkeypatch, tmp_path / "data") as api:
        settings = Settings(repositories={"shop": {"url": str(repo), "image": docker_image}})
        service = build(settings, bus)
        api.script = [calls(("submit_edits", {"reason": "A set has no order.", "edits": [FIX]}))]
        api.reply = answer("", "refusal")
        (fixed,) = flake(first)
        assert (fixed.outcome, fixed.author, fixed.sandbox) == ("fixed", "model", "docker")
        assert fixed.merits.changes_product and fixed.score < 0.5

        second = commit(write(repo, {"README.md": "Shop"}))
        (again,) = send(ProofRequested(**TEST, name=NAME, commit=second, patch=fixed.patch))
        assert (again.commit, again.patch, again.author) == (second, fixed.patch, "model")
        assert len(api.requests) == 1

        for merged in (True, False):
            send(PullRequestEnded(**TEST, commit=second, merged=merged, at=datetime.now(UTC)))
        assert flake(first) == []

        git_apply(fixed.patch, repo)
        write(
            repo, {"test_fill.py": "import shop\n\ndef test_fill():\n    shop.STOCK.add('jam')\n"}
        )
        assert len(flake(commit(repo))) == 1

    memory = Memory(open_healer_database(settings))
    (lesson,) = memory.lessons(id=again.id)
    assert (lesson.repair.merits.fate, lesson.repair.merits.recurred) == ("merged", True)
    assert lesson.repair.score < again.score / 2
    assert [recipe.repair.author for recipe in memory.recipes()] == ["recipe"]
