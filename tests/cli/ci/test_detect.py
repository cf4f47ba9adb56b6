"""What git adds, in real repositories."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flakeproof.ci.detect import MAX_CHANGED_FILES, detect
from flakeproof.ci.git import repo_in


def local(repo, *outputs, **variables):
    return detect({"PATH": os.environ["PATH"], **variables}, repo.folder).details(outputs)


def on_github(repo, sha, trigger="push", ref="refs/heads/main", **event):
    path = repo.folder.parent / "event.json"
    path.write_text(json.dumps(event))
    return local(
        repo,
        GITHUB_ACTIONS="true",
        GITHUB_EVENT_NAME=trigger,
        GITHUB_EVENT_PATH=str(path),
        GITHUB_SHA=sha,
        GITHUB_REF=ref,
    )


def test_a_clean_checkout_is_its_commit(repo):
    repo.git("remote", "add", "origin", "https://me:hunter2@git.example/acme/shop.git")
    sha = repo.commit("src/a b.py", "é.py", message="Round prices\n\nTo cents.")
    found = detect({"PATH": os.environ["PATH"]}, repo.folder / "src")
    assert (found.system, found.repo) == (None, "acme/shop")
    assert (found.details().commit, found.details().branch) == (sha, "main")
    assert found.details().commit_message == "Round prices\n\nTo cents."
    assert found.details().changed_files == ["src/a b.py", "é.py"]


@pytest.mark.parametrize("name", ["first.py", "conftest.py"])
def test_an_edited_checkout_is_no_commit_and_no_default_branch(repo, name):
    (repo.folder / name).write_text("edited")
    found = local(repo)
    assert (found.commit, found.branch, found.changed_files) == ("", "uncommitted/main", [name])


def test_what_the_tests_wrote_is_no_edit(repo):
    for name in ("out/junit.xml", "__pycache__/first.pyc"):
        (repo.folder / name).parent.mkdir()
        (repo.folder / name).touch()
    assert local(repo, repo.folder / "out/junit.xml").branch == "main"


def test_a_detached_checkout_has_a_branch(repo):
    repo.git("checkout", "-q", "--detach")
    assert local(repo).branch.startswith("detached/")
    assert local(repo, JENKINS_HOME="/j", BUILD_NUMBER="1").branch.startswith("detached/")


def test_a_folder_outside_git_says_nothing(tmp_path):
    assert detect({}, tmp_path).details().model_fields_set == set()


@pytest.mark.parametrize("broken", [{"PATH": "/none"}, {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}])
def test_git_is_missing_or_refuses(repo, broken):
    assert (local(repo, **broken).commit, local(repo, **broken).branch) == (
        "",
        "uncommitted/unknown",
    )
    found = local(repo, GITLAB_CI="true", CI_COMMIT_SHA="abc123", CI_COMMIT_BRANCH="main", **broken)
    assert (found.commit, found.branch) == ("abc123", "main")


def test_no_hook_or_monitor_runs(repo):
    hook = repo.folder / ".git/hooks/post-index-change"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\ntouch {repo.folder.parent}/ran\n")
    hook.chmod(0o755)
    repo.git("config", "core.fsmonitor", hook)
    os.utime(repo.folder / "first.py", (1, 1))
    assert local(repo).branch == "main"
    assert not (repo.folder.parent / "ran").exists()


def test_a_push_changes_what_all_its_commits_did(repo):
    before, _, sha = repo.commit("old.py"), repo.commit("a.py"), repo.commit("b.py")
    assert on_github(repo, sha, before=before).changed_files == ["a.py", "b.py"]
    assert on_github(repo, sha, before="0" * 40).changed_files == ["b.py"]
    shallow = on_github(repo.clone("--depth=1"), sha, before=before)
    assert shallow.commit == sha and "changed_files" not in shallow.model_fields_set


def test_a_partial_clone_is_not_completed(repo):
    repo.git("config", "uploadpack.allowFilter", "true")
    sha = repo.commit("a.py")
    clone = repo.clone("--filter=tree:0")
    objects = clone.git("count-objects", "-v")
    assert on_github(clone, sha).changed_files == []
    assert clone.git("count-objects", "-v") == objects


def test_changed_files_are_capped(repo):
    repo.commit(*(f"{number}.py" for number in range(MAX_CHANGED_FILES + 1)))
    assert len(local(repo).changed_files) == MAX_CHANGED_FILES


@pytest.fixture
def pull(repo):
    """Two commits on a branch, merged into a main that has moved on."""
    repo.git("checkout", "-q", "-b", "topic")
    repo.commit("a.py")
    tip = repo.commit("b.py", message="Rename total")
    repo.git("checkout", "-q", "main")
    base = repo.commit("unrelated.py")
    repo.git("checkout", "-q", "-b", "merged")
    repo.git("merge", "-q", "--no-edit", "topic")
    merge = repo.git("rev-parse", "HEAD")
    event = {"number": 12, "base": {"sha": base}, "head": {"sha": tip}}
    return merge, tip, base, event


def test_a_pull_request_changes_only_its_own_files(repo, pull):
    merge, tip, _, event = pull

    def seen(checkout):
        found = on_github(checkout, merge, "pull_request", "refs/pull/12/merge", pull_request=event)
        return found.commit, found.branch, found.changed_files, found.commit_message

    assert seen(repo.clone("--depth=2")) == (merge, "pull/12", ["a.py", "b.py"], "Rename total")
    repo.git("checkout", "-q", tip)
    assert seen(repo) == (tip, "pull/12", ["a.py", "b.py"], "Rename total")


def test_a_job_on_main_that_checks_out_other_code_is_not_on_main(repo, pull):
    merge, _, base, _ = pull
    found = on_github(repo, base, "workflow_dispatch")
    assert (found.commit, found.branch) == (merge, f"main@{base[:12]}")


def test_reports_of_another_workflow_are_not_of_this_checkout(repo, pull):
    _, tip, base, _ = pull
    repo.git("checkout", "-q", "main")
    run = {"event": "pull_request", "head_sha": tip, "head_branch": "main", "pull_requests": []}
    found = on_github(repo, base, "workflow_run", workflow_run=run)
    assert (found.commit, found.branch, found.fork) == (tip, "pull/unknown", True)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("git@git.example:acme/shop.git", "acme/shop"),
        ("ssh://git@git.example:22/acme/team/shop.git/", "acme/team/shop"),
        ("https://git.example/acme/shop?token=hunter2", "acme/shop"),
        ("https://git.example/scm/acme/shop.git", "acme/shop"),
        ("https://acme@git.example/acme/web/_git/shop", "acme/web/shop"),
        ("git@git.example:v3/acme/web/shop", "acme/web/shop"),
        ("/home/me/shop", ""),
        ("file:///home/me/shop", ""),
        ("ext::helper hunter2", ""),
    ],
)
def test_a_remote_names_the_repository(url, name):
    assert repo_in(url) == name


@given(
    st.sampled_from(["https://me:{}@git.example/acme/shop", "https://git.example/acme/shop?t={}"]),
    st.text("Z/@:?#%", min_size=1),
)
def test_no_credential_reaches_the_name(url, secret):
    assert "Z" not in repo_in(url.format(secret))
