"""Each system's variables, with no checkout to fall back on."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flakeproof.ci import systems
from flakeproof.ci.detect import detect
from flakeproof_shared.messages.runs import RunDetails
from flakeproof_shared.subjects import checked_repo

SHA, OTHER = "a1" * 20, "b2" * 20
NOWHERE = Path("/no/such/checkout")
PUSHES = {
    "GitHub Actions": f"""GITHUB_ACTIONS=true GITHUB_REPOSITORY=acme/shop GITHUB_RUN_ID=70
        GITHUB_RUN_ATTEMPT=2 GITHUB_JOB=test GITHUB_SHA={SHA} GITHUB_REF=refs/heads/main
        GITHUB_WORKFLOW_REF=acme/shop/.github/workflows/ci.yml@refs/heads/main
        GITHUB_EVENT_NAME=push RUNNER_OS=Linux RUNNER_ARCH=X64""",
    "GitLab": f"""GITLAB_CI=true CI_PROJECT_PATH=acme/shop CI_PIPELINE_ID=70 CI_JOB_RETRY_COUNT=1
        CI_JOB_NAME=test CI_COMMIT_SHA={SHA} CI_COMMIT_BRANCH=main CI_COMMIT_REF_NAME=main""",
    "Jenkins": f"""JENKINS_HOME=/var/jenkins JOB_NAME=shop/main BRANCH_NAME=main BUILD_NUMBER=70
        STAGE_NAME=Test GIT_COMMIT={SHA} GIT_URL=https://git.example/acme/shop.git""",
    "CircleCI": f"""CIRCLECI=true CIRCLE_PROJECT_USERNAME=acme CIRCLE_PROJECT_REPONAME=shop
        CIRCLE_WORKFLOW_ID=w70 CIRCLE_BUILD_NUM=9 CIRCLE_JOB=test CIRCLE_NODE_INDEX=0
        CIRCLE_NODE_TOTAL=2 CIRCLE_SHA1={SHA} CIRCLE_BRANCH=main""",
    "Buildkite": f"""BUILDKITE=true BUILDKITE_REPO=git@git.example:acme/shop.git
        BUILDKITE_BUILD_ID=b70 BUILDKITE_RETRY_COUNT=1 BUILDKITE_PIPELINE_SLUG=shop
        BUILDKITE_LABEL=test BUILDKITE_PARALLEL_JOB=1 BUILDKITE_PARALLEL_JOB_COUNT=2
        BUILDKITE_COMMIT={SHA} BUILDKITE_BRANCH=main BUILDKITE_PULL_REQUEST=false""",
    "Azure Pipelines": f"""TF_BUILD=True BUILD_REPOSITORY_URI=https://me@git.example/acme/_git/shop
        BUILD_BUILDID=70 SYSTEM_JOBATTEMPT=2 BUILD_DEFINITIONNAME=ci SYSTEM_STAGENAME=__default
        SYSTEM_PHASENAME=test SYSTEM_JOBNAME=py312 BUILD_SOURCEVERSION={SHA}
        BUILD_SOURCEBRANCH=refs/heads/main SYSTEM_PULLREQUEST_ISFORK=False""",
}


def variables(system, more=""):
    return dict(word.split("=", 1) for word in f"{PUSHES[system]} {more}".split())


def details(system, more=""):
    return detect(variables(system, more), NOWHERE).details()


@pytest.mark.parametrize(
    ("system", "run_id", "attempt", "job"),
    [
        ("GitHub Actions", "70", 2, "ci.yml / test"),
        ("GitLab", "70", 2, "test"),
        ("Jenkins", "shop/main#70", None, "shop / Test"),
        ("CircleCI", "w70", None, "test / shard 1"),
        ("Buildkite", "b70", 2, "shop / test / shard 2"),
        ("Azure Pipelines", "70", 2, "ci / test / py312"),
    ],
)
def test_a_push(system, run_id, attempt, job):
    found = detect(variables(system), NOWHERE)
    assert (found.system, found.repo) == (system, "acme/shop")
    known = found.details().model_dump(exclude_unset=True)
    assert known.pop("variant")
    assert known.pop("attempt", None) == attempt
    assert known == {"run_id": run_id, "job": job, "commit": SHA, "branch": "main"}


MERGE_REQUEST = "CI_MERGE_REQUEST_IID=12 CI_MERGE_REQUEST_PROJECT_ID=1"
BUILDKITE_PULL = "BUILDKITE_PULL_REQUEST=12 BUILDKITE_PULL_REQUEST_REPO="


@pytest.mark.parametrize(
    ("system", "more", "fork"),
    [
        ("GitHub Actions", "GITHUB_REF=refs/pull/12/merge GITHUB_HEAD_REF=main", True),
        ("GitLab", f"{MERGE_REQUEST} CI_MERGE_REQUEST_SOURCE_PROJECT_ID=1", False),
        ("GitLab", f"{MERGE_REQUEST} CI_MERGE_REQUEST_SOURCE_PROJECT_ID=2", True),
        ("GitLab", "CI_EXTERNAL_PULL_REQUEST_IID=12", True),
        ("Jenkins", "CHANGE_ID=12 CHANGE_BRANCH=main", False),
        ("Jenkins", "CHANGE_ID=12 CHANGE_FORK=someone", True),
        ("Jenkins", "ghprbPullId=12", True),
        ("CircleCI", "CIRCLE_PULL_REQUEST=https://git.example/acme/shop/pull/12", False),
        ("CircleCI", "CIRCLE_PR_NUMBER=12", True),
        ("CircleCI", "CIRCLE_BRANCH=pull/12", True),
        ("Buildkite", f"{BUILDKITE_PULL}https://git.example/acme/shop.git", False),
        ("Buildkite", f"{BUILDKITE_PULL}https://git.example/other/shop.git", True),
        ("Buildkite", BUILDKITE_PULL, True),
        ("Azure Pipelines", "SYSTEM_PULLREQUEST_PULLREQUESTID=12", False),
        (
            "Azure Pipelines",
            "SYSTEM_PULLREQUEST_PULLREQUESTID=987 SYSTEM_PULLREQUEST_PULLREQUESTNUMBER=12 "
            "SYSTEM_PULLREQUEST_ISFORK=True",
            True,
        ),
    ],
)
def test_a_pull_request_from_a_branch_called_main(system, more, fork):
    found = details(system, more)
    assert (found.branch, found.pull_request, found.fork) == ("pull/12", "12", fork)


QUEUE = f"gh-readonly-queue/main/pr-12-{OTHER}"


@pytest.mark.parametrize(
    ("system", "more", "branch"),
    [
        ("GitHub Actions", f"GITHUB_EVENT_NAME=merge_group GITHUB_REF=refs/heads/{QUEUE}", QUEUE),
        ("Buildkite", f"BUILDKITE_BRANCH={QUEUE}", QUEUE),
        ("GitLab", f"{MERGE_REQUEST} CI_MERGE_REQUEST_EVENT_TYPE=merge_train", "merge-queue/12"),
    ],
)
def test_a_merge_queue(system, more, branch):
    found = details(system, more)
    assert (found.branch, found.pull_request) == (branch, "12")


@pytest.mark.parametrize(
    ("system", "more"),
    [
        ("GitHub Actions", "GITHUB_REF=refs/tags/main"),
        ("GitLab", "CI_COMMIT_TAG=main CI_COMMIT_BRANCH="),
        ("Jenkins", "TAG_NAME=main"),
        ("CircleCI", "CIRCLE_TAG=main CIRCLE_BRANCH="),
        ("Buildkite", "BUILDKITE_TAG=main"),
        ("Azure Pipelines", "BUILD_SOURCEBRANCH=refs/tags/main"),
    ],
)
def test_a_tag_called_main(system, more):
    assert details(system, more).branch == "tags/main"


def test_jenkins_jobs_have_runs_of_their_own_and_axes_share_one():
    def freestyle(name):
        return details("Jenkins", f"JOB_NAME={name} BRANCH_NAME= GIT_BRANCH=origin/main")

    assert freestyle("unit").branch == "main"
    assert freestyle("team/unit").run_id != freestyle("team/browser").run_id
    one, other = freestyle("unit/jdk=17"), freestyle("unit/jdk=21")
    assert one.run_id == other.run_id and one.job != other.job


def test_legs_of_a_github_matrix_differ():
    def job(matrix):
        found = detect({**variables("GitHub Actions"), "FLAKEPROOF_MATRIX": matrix}, NOWHERE)
        return found.details().job

    assert job("null") == "ci.yml / test"
    assert job('{\n "shard": 1,\n "python": "3.12"\n}') == "ci.yml / test / python=3.12, shard=1"
    assert job(json.dumps({"a": "x" * 2000, "b": 1})) != job(json.dumps({"a": "x" * 2000, "b": 2}))
    assert details("GitHub Actions").variant != details("GitHub Actions", "RUNNER_OS=macOS").variant


def test_languages_that_setup_actions_installed_are_the_variant():
    folders = ["Python/3.12.4/x64/bin", "uv/0.9.1/x64", "node/22.3.0/x64/bin", "Python/3.9.1/x64"]
    path = ":".join(f"/cache/{folder}" for folder in folders)
    found = details("GitHub Actions", f"RUNNER_TOOL_CACHE=/cache PATH={path}")
    assert found.variant == "Linux X64 Python 3.12 node 22"


def head(name):
    return {"sha": OTHER, "repo": name and {"full_name": name}}


@pytest.mark.parametrize(
    ("trigger", "event", "expected"),
    [
        ("pull_request", {"pull_request": {"number": 12, "head": head("acme/shop")}}, (SHA, False)),
        ("pull_request", {"pull_request": {"number": 12, "head": head(None)}}, (SHA, True)),
        (
            "pull_request_target",
            {"pull_request": {"number": 12, "head": head("a/b")}},
            (OTHER, True),
        ),
        ("issue_comment", {"issue": {"number": 12, "pull_request": {"url": "u"}}}, ("", True)),
        (
            "workflow_run",
            {
                "workflow_run": {
                    "event": "pull_request",
                    "head_sha": OTHER,
                    "head_branch": "main",
                    "head_repository": {"full_name": "a/b"},
                    "pull_requests": [{"number": 12}],
                }
            },
            (OTHER, True),
        ),
    ],
)
def test_github_events_about_a_pull_request(tmp_path, trigger, event, expected):
    path = tmp_path / "event.json"
    path.write_text(json.dumps(event))
    found = details("GitHub Actions", f"GITHUB_EVENT_NAME={trigger} GITHUB_EVENT_PATH={path}")
    assert (found.branch, found.commit, found.fork) == ("pull/12", *expected)


NAMES = sorted(set(re.findall(r'"([A-Z]+_[A-Z_]+)"', Path(systems.__file__).read_text())))
ODD = st.text(st.characters(exclude_categories=())) | st.sampled_from(
    ["", "0", "-1", "9" * 5000, "99999", "²", "[1]", "\udc80", "a\nb", "refs/heads/", "\x85", "/"]
)


@given(st.sampled_from(list(PUSHES)), st.dictionaries(st.sampled_from(NAMES), ODD, min_size=25))
def test_any_environment_gives_details_that_the_server_takes(system, odd):
    found = detect({**variables(system), **odd}, NOWHERE)
    assert found.repo is None or checked_repo(found.repo)
    assert found.system is None or found.details().branch
    assert RunDetails.parse(found.details().model_dump_json()) == found.details()
