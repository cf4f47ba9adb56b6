"""From a proven patch to a merged pull request, on a real git remote."""

import subprocess
from base64 import b64encode
from hashlib import sha256

import pytest

from flakeproof_shared.messages.baselines import Baseline
from flakeproof_shared.messages.feedback import FixMerged
from flakeproof_shared.messages.follow_ups import ProofRequested, PullRequestEnded
from flakeproof_shared.messages.repairs import RepairFinished
from tests.dispatcher.world import REPO
from tests.support.github_api import TOKEN, git, rate_limit
from tests.support.stand_in import LOST, UPSTREAM_WORDS, stamp

PATCH = "--- a/test_a.py\n+++ b/test_a.py\n@@ -1 +1,2 @@\n one\r\n+two\r\n"
ADDED = "diff --git a/{0} b/{0}\nnew file mode {1}\n--- /dev/null\n+++ b/{0}\n@@ -0,0 +1 @@\n+x\n"
OLD_IMAGE, NEW_IMAGE = b"\x89PNG old", b"\x89PNG new"


class Checkout:
    def __init__(self, world, folder):
        self.world, self.folder = world, folder
        folder.mkdir()
        git(folder, "init", "-q", "-b", "main")
        (folder / "page.png").write_bytes(OLD_IMAGE)
        self.proven = self.commit("test_a.py", b"one\r\n", None)
        world.github.host(folder)

    def commit(self, name, data, branch="main"):
        (self.folder / name).write_bytes(data)
        git(self.folder, "add", "-A")
        git(self.folder, "commit", "-qm", "A change")
        if branch:
            git(self.folder, "push", "-q", self.world.github.bare, f"HEAD:refs/heads/{branch}")
        return git(self.folder, "rev-parse", "HEAD")

    def repair(self, **changes):
        told = {"outcome": "fixed", "reason": "It fails after test_b", "cause": "polluted"}
        proof = {"reproduce": "pytest test_b test_a", "proof": ["Passes 20 of 20"], "score": 0.9}
        test = {"test_id": "a" * 16, "name": "test_a[skip ci] @everyone", "commit": self.proven}
        fields = told | proof | test | {"patch": PATCH, "sandbox": "docker"} | changes
        self.world.now += 1
        self.world.hear(RepairFinished(repo=REPO, **fields))


@pytest.fixture
def shop(world, tmp_path):
    return Checkout(world, tmp_path / "checkout")


def told(world, kind):
    return [each for each in world.published if isinstance(each, kind)]


def test_a_fix_goes_from_approval_to_its_merge(world, shop, monkeypatch):
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda c, **k: commands.append(c) or run(c, **k))
    tip = shop.commit("other.py", b"unrelated")
    world.start(autonomy="gated")
    shop.repair()
    shop.repair(test_id="b" * 16)  # Another victim, with the same patch.
    world.wait()
    (proposal,) = world.actions()
    assert (proposal.content.patch, world.github.branches()) == (PATCH, {"main": tip})

    world.decide(proposal)
    world.wait()
    (pull,), bare = world.github.pulls, world.github.bare
    branch = pull["head"]["ref"]
    assert (git(bare, "rev-parse", f"{branch}^"), git(bare, "rev-parse", "main")) == (
        shop.proven,
        tip,
    )
    assert (
        subprocess.check_output(["git", "show", f"{branch}:test_a.py"], cwd=bare)
        == b"one\r\ntwo\r\n"
    )
    assert pull["title"] == "Fix the flaky test test_a(skip ci) @ everyone"
    assert all(each in pull["body"] for each in ("polluted", "20 of 20", "pytest test_b test_a"))
    assert "skip ci" not in git(bare, "log", "-1", branch)
    login = b64encode(f"x-access-token:{TOKEN}".encode()).decode()
    kept = [path.read_bytes() for path in world.folder.rglob("*") if path.is_file()]
    assert [each for each in (TOKEN, login) if each in str([commands, kept])] == []

    shop.repair(patch=PATCH.replace("two", "three"))
    pull.update(state="closed", merged_at=stamp(), merge_commit_sha="f" * 40)
    world.wait()
    assert world.states()[0] == "merged"
    assert [(e.commit, e.merged) for e in told(world, PullRequestEnded)] == [(shop.proven, True)]
    assert [each.commit for each in told(world, FixMerged)] == ["f" * 40]


def test_a_closed_pull_request_is_fed_back_and_not_opened_again(world, shop):
    world.start()
    shop.repair()
    world.wait()
    world.github.pulls[0].update(state="closed", closed_at=stamp())
    world.wait()
    shop.repair(commit=shop.commit("other.py", b""))
    world.wait()
    assert (world.states(), told(world, FixMerged)) == (["closed"], [])
    assert [each.merged for each in told(world, PullRequestEnded)] == [False]


@pytest.mark.parametrize("autonomy", ["gated", "autonomous"])
@pytest.mark.parametrize("change", ["the file", "the branch"])
def test_a_stale_proof_is_made_again(world, shop, autonomy, change):
    if change == "the file":
        tip = shop.commit("test_a.py", b"zero\r\n")
    else:
        tip, shop.proven = shop.proven, shop.commit("unreviewed.py", b"", "feature")
    world.start(autonomy=autonomy)
    shop.repair()
    world.wait()
    (asked,) = told(world, ProofRequested)
    assert (asked.commit, asked.patch, world.states()) == (tip, PATCH, ["superseded"])
    shop.repair(commit=tip, patch=PATCH.replace("one", "zero") if change == "the file" else PATCH)
    world.wait()
    assert world.states() == ["superseded", "waiting" if autonomy == "gated" else "done"]


@pytest.mark.parametrize(
    ("repair", "places", "states"),
    [
        ({"sandbox": "local"}, {}, ["ready"]),
        ({"sandbox": "local"}, {"local_proofs": True}, ["done"]),
        ({"outcome": "mitigated"}, {}, []),
        ({"patch": None, "held": ["patch: it adds SECRET"]}, {}, []),
        ({"score": 0.2}, {}, ["waiting"]),
        ({"patch": PATCH.replace("one", "none")}, {}, ["failed"]),
        ({"patch": "--- /dev/null\n+++ b/.git/config\n@@ -0,0 +1 @@\n+x\n"}, {}, ["failed"]),
        ({"patch": ADDED.format(".github/workflows/ci.yml", 100644)}, {}, ["failed"]),
        ({"patch": ADDED.format("link", 120000)}, {}, ["failed"]),
        ({"patch": ADDED.format("tests/conftest.py", 100644)}, {}, ["done"]),
    ],
)
def test_only_a_trusted_proof_is_pushed(world, shop, repair, places, states):
    world.start(places)
    shop.repair(**repair)
    world.wait()
    assert (world.states(), len(world.github.branches())) == (states, 1 + (states == ["done"]))


@pytest.mark.parametrize(
    ("fault", "at_first", "in_the_end"),
    [
        ((403, UPSTREAM_WORDS), 1, "failed"),
        ((422, UPSTREAM_WORDS), 1, "failed"),
        (rate_limit(0), 1, "done"),
        ((502, UPSTREAM_WORDS), 2, "done"),
        (LOST, 2, "done"),
    ],
)
def test_a_failure_leaves_no_stray_branch(world, shop, fault, at_first, in_the_end):
    world.github.fail("POST", "/pulls", fault)
    world.start()
    shop.repair()
    world.dispatcher.act()
    assert len(world.github.branches()) == at_first
    world.start().wait()
    opened = int(in_the_end == "done")
    assert (world.states(), len(world.github.pulls)) == ([in_the_end], opened)
    assert len(world.github.branches()) == 1 + opened


def test_a_push_in_doubt_is_cleaned_up_when_the_fix_is_no_longer_wanted(world, shop):
    world.github.fail("POST", "/git-receive-pack", LOST)
    world.start()
    shop.repair()
    world.dispatcher.act()
    assert len(world.github.branches()) == 2
    world.start(autonomy="gated").wait()
    assert (world.states(), list(world.github.branches())) == (["waiting"], ["main"])


@pytest.mark.parametrize("is_protected", [True, False])
def test_a_branch_that_is_not_ours_is_left_alone(world, shop, is_protected):
    world.start(autonomy="gated")
    shop.repair()
    world.wait()
    branch = f"flakeproof/fix-{world.actions()[0].action_id}"
    theirs = shop.commit("theirs.py", b"", branch)
    world.github.protected = [branch] * is_protected
    world.decide(world.actions()[0])
    world.wait()
    assert (world.states(), world.github.branches()[branch]) == (["failed"], theirs)


def test_a_baseline_changes_only_after_a_person_approves(world, shop):
    new = {"after": b64encode(NEW_IMAGE).decode(), "change": "noise", "reason": "3 pixels"}
    baseline = Baseline(path="page.png", replaces=sha256(OLD_IMAGE).hexdigest(), **new)
    world.start(permissions={"baseline": "log"})
    held = baseline.model_copy(update={"after": None})
    shop.repair(outcome="diagnosed", patch=None, baselines=[held], test_id="b" * 16)
    shop.repair(outcome="diagnosed", patch=None, baselines=[baseline])
    world.wait()
    assert (world.states("baseline"), world.github.pulls) == (["waiting"], [])
    world.decide(world.actions()[0])
    world.wait()
    show = ["git", "show", f"{world.github.pulls[0]['head']['ref']}:page.png"]
    assert subprocess.check_output(show, cwd=world.github.bare) == NEW_IMAGE
