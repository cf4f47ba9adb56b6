"""From a flaky verdict to a proven patch, through the server and a real Docker engine."""

import json

import pytest

from flakeproof.demo.shop_ci import builds
from tests.support.anthropic_api import answer, anthropic_api
from tests.support.environments import build_variables
from tests.support.github_api import git
from tests.support.processes import flakeproof, up
from tests.support.reports import write_run

VICTIM = "tests.test_money::test_prices_are_in_dollars"
ORDER = {
    "workers": [[f"tests/test_money.py::test_prices_{n}" for n in ("in_euros", "are_in_dollars")]],
    "seeds": {"PYTHONHASHSEED": "1"},
}


def flake(commit, name=VICTIM, message="assert 0", **extra):
    results = [
        {"name": name, "outcome": "failed", "message": message},
        {"name": name, "outcome": "passed"},
    ]
    return {"run_id": f"{commit} {message}", "commit": commit, "results": results, **extra}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    next(builds(folder / "checkout", folder))
    return folder / "checkout"


@pytest.fixture(scope="module")
def model_api():
    with anthropic_api() as api:
        api.reply = answer(
            {"reason": "r", "quote": "KeyError", "verdict": "defect", "confidence": 1}
        )
        yield api


@pytest.fixture(scope="module")
def healing(shop, docker_image, model_api, tmp_path_factory):
    source = {"url": str(shop)}
    repositories = json.dumps({"shop": source, "forked": source})
    data_dir = tmp_path_factory.mktemp("healing") / "data"
    variables = model_api.variables | build_variables(docker_image)
    with up(data_dir, FLAKEPROOF_REPOSITORIES=repositories, **variables) as server:
        yield server


def test_a_flaky_test_is_fixed_once_in_an_image_that_is_built_for_it(healing, shop):
    head = git(shop, "rev-parse", "HEAD")
    healing.publish("flakeproof.in.results.shop", flake(head, order=ORDER))
    healing.publish("flakeproof.in.results.shop", flake(head[:12]))
    (repair,) = healing.public("repair", "shop")
    assert (repair["outcome"], repair["sandbox"], repair["name"]) == ("fixed", "docker", VICTIM)
    assert repair["related_test"] == "tests/test_money.py::test_prices_in_euros"
    git(shop, "apply", "--check", input=repair["patch"])
    assert git(shop, "status", "--porcelain") == ""


def test_a_commit_from_a_fork_is_not_run(healing, shop):
    fork = git(shop, "commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "From a fork")
    git(shop, "update-ref", "refs/pull/1/head", fork)
    healing.publish("flakeproof.in.results.forked", flake(fork))
    (repair,) = healing.public("repair", "forked")
    assert (repair["outcome"], repair["patch"], "branch" in repair["reason"]) == (
        "error",
        None,
        True,
    )


def test_a_repository_that_is_not_configured_is_not_run(healing, shop):
    head = git(shop, "rev-parse", "HEAD")
    healing.publish("flakeproof.in.results.stranger", flake(head, url=str(shop)))
    assert healing.public("status", "stranger")[0]["tests"][0]["status"] == "flaky"
    request = {"repo": "stranger", "test_id": "0" * 16, "signature": "0" * 16, "name": VICTIM}
    healing.publish(
        "flakeproof.internal.repair.stranger", {**request, "commit": head, "url": str(shop)}
    )
    assert healing.public("repair", "stranger") == []
    assert "not among the healer's" in healing.dead_letters()[-1]["reason"]


def test_the_classifier_service_asks_the_model(healing, model_api):
    result = {"name": "t", "outcome": "failed", "message": "KeyError: 'buyer7@corp.internal'"}
    healing.publish("flakeproof.in.results.asked", {"run_id": "1", "results": [result]})
    (failure,) = healing.verdicts("asked")["1"]["failures"]
    assert (failure["verdict"], failure["decided_by"]) == ("defect", "model")
    assert "buyer7" not in json.dumps(model_api.requests)


@pytest.mark.slow
def test_scan_goes_on_to_heal_with_no_server(shop, tmp_path):
    for number, message in enumerate(["assert 0", None]):
        write_run(tmp_path / str(number), {VICTIM: message, "t::gone": message}, commit="c")
    scanned = flakeproof("scan", tmp_path, "--heal", "--repo", shop, "--json")
    repairs = {each["name"]: each["outcome"] for each in json.loads(scanned.stdout)["repairs"]}
    assert repairs == {VICTIM: "fixed", "t::gone": "error"}
