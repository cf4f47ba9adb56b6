"""From a Playwright report to a proven patch, with real Chromium in Docker.

A trial costs seconds, so two repairs go the whole way. The other tests put single questions to
the runner.
"""

import base64
import io
import shutil
import tarfile
import threading
from contextlib import contextmanager
from pathlib import Path

import docker
import pytest
from PIL import Image, ImageChops

from flakeproof_healer.budget import Budget
from flakeproof_healer.diffs import git_apply
from flakeproof_healer.healing import heal
from flakeproof_healer.playwright.traces.explaining import explain
from flakeproof_healer.runner import Finding, Provocation
from flakeproof_healer.runners import open_runner
from flakeproof_healer.sandbox.archive import pack
from flakeproof_healer.sandbox.docker import DockerSandbox
from flakeproof_healer.sandbox.workspace import open_workspace
from flakeproof_pii_gate.redactor import PresidioRedactor
from flakeproof_shared.identity import id_of_test
from flakeproof_shared.reports.formats import read_report
from tests.support.environments import image_for

SAMPLE = Path(__file__).parents[1] / "healer/playwright/shop"
BASELINE = "e2e/offers.spec.ts-snapshots/banner-chromium-linux.png"
PAGE_OBJECT = "e2e/pages/checkout.ts"
SECONDS = 3600
CI_JOB = """
cp -r "$FLAKEPROOF_PROJECT" /tmp/job && cd /tmp/job
PLAYWRIGHT_JUNIT_OUTPUT_NAME=out/report.xml npx playwright test --project=chromium --workers=1 \
  --retries=0 --reporter=junit --trace=on --output=out/results --grep='counts|order|banner' >&2
tar c out e2e/*-snapshots
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return shutil.copytree(SAMPLE, tmp_path_factory.mktemp("playwright") / "shop")


@pytest.fixture(scope="module")
def image(shop, docker_image):
    return image_for(shop, docker_image)


@pytest.fixture(scope="module")
def artefacts(image):
    """What a CI job leaves: a report, traces, and the screenshot that had no baseline yet."""
    container = docker.from_env().containers.run(
        image, ["-c", f"({CI_JOB}) | base64"], entrypoint="sh", network_mode="none", detach=True
    )
    try:
        container.wait()
        packed = base64.b64decode(container.logs(stderr=False))
    finally:
        container.remove(force=True)
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def healed(shop, image, artefacts, title):
    """By the test's id alone, as on the server. Also returns the patched copy."""
    report = read_report(io.BytesIO(artefacts["out/report.xml"]))
    [test] = [id_of_test(case.name) for case in report.cases if title in case.name]
    stop = threading.Event()
    repair = heal(shop, test, DockerSandbox(image), seconds=SECONDS, progress=print, stop=stop)
    assert repair.outcome == "fixed", repair.reason
    copy = shutil.copytree(shop, shop.with_name(test))
    git_apply(repair.patch.encode(), copy)
    return repair, copy


@contextmanager
def runner_for(shop, image, name):
    budget = Budget(SECONDS, threading.Event())
    with (
        pack({".": shop}, budget) as files,
        open_workspace(DockerSandbox(image), files, budget) as space,
    ):
        yield open_runner(name, space, files, "python", budget)


def by_seed(runner, test):
    """The sample's server draws the unlucky page with the first seed, and not with the second."""
    bad, good = (Provocation([test], settings={runner.seed: seed}) for seed in (0, 1))
    return Finding("random", bad, good, runner.seed)


def test_fixed_waits_and_one_shot_reads_become_web_first_assertions(shop, image, artefacts):
    repair, copy = healed(shop, image, artefacts, "counts the items")
    assert (repair.cause, repair.state) == ("timing", "a fixed wait of 1000 ms")
    patched = (copy / "e2e/cart.spec.ts").read_text()
    assert "await expect(page.locator('#count')).toHaveText('3 items');" in patched
    assert "await expect(page.locator('#total')).toContainText('12');" in patched
    assert "waitForTimeout" not in patched
    assert "Of 2 seeded faults, the new tests catch 2" in " ".join(repair.proof)


@pytest.mark.slow
def test_an_unstable_selector_in_a_page_object_becomes_a_role(shop, image, artefacts):
    repair, copy = healed(shop, image, artefacts, "places an order")
    assert repair.cause == "selector"
    role = "page.getByRole('button', { name: 'Place order', exact: true });"
    assert f"this.submit = {role}" in (copy / PAGE_OBJECT).read_text()


def test_a_swap_to_another_element_is_rejected_though_the_test_passes(shop, image):
    other = (shop / PAGE_OBJECT).read_bytes().replace(b"locator('#btn-1f9c')", b"getByText('Save')")
    with runner_for(shop, image, "checkout.spec.ts:4") as (runner, test):
        review = runner.review(by_seed(runner, test), {PAGE_OBJECT: other})
    assert review.weakenings == ["no longer uses the element that #btn-1f9c names"]


def test_an_element_that_is_gone_is_a_fault_of_the_product(shop, image):
    with runner_for(shop, image, "offers a coupon") as (runner, test):
        explanation = runner.explain(by_seed(runner, test), {})
        assert "#coupon names is missing from the page" in explanation.product_fault
        assert list(explanation.patches(lambda _: True)) == []


@pytest.mark.slow
def test_a_longer_timeout_is_only_a_mitigation(shop, image):
    with runner_for(shop, image, "total.spec.ts") as (runner, test):
        alone = Provocation([test])
        runner.trial(alone, {})
        condition = runner.conditions[-1]
        late = Provocation([test], settings={condition: condition.values[0]})
        finding = Finding("timing", late, alone, condition)
        patches = runner.explain(finding, {}).patches(
            lambda edits: runner.trial(late, edits).outcomes == {test: "passed"}
        )
        review = runner.review(finding, next(patches))
    assert not review.weakenings and "lengthens the timeout" in review.mitigations[0]


def test_a_changed_screenshot_is_proposed_and_not_written(shop, image, artefacts, tmp_path):
    copy, old = shutil.copytree(shop, tmp_path / "shop"), io.BytesIO()
    drawn = Image.open(io.BytesIO(artefacts[BASELINE]))
    ImageChops.offset(drawn, 0, 30).save(old, "PNG")
    (copy / BASELINE).parent.mkdir()
    (copy / BASELINE).write_bytes(old.getvalue())
    stop = threading.Event()
    repair = heal(
        copy, "shows the banner", DockerSandbox(image), seconds=SECONDS, progress=print, stop=stop
    )
    [baseline] = repair.baselines
    assert (repair.outcome, repair.patch) == ("diagnosed", None)
    assert (baseline.path, baseline.change) == (BASELINE, "layout")
    assert "moved by x +0 y -30" in baseline.reason
    assert Image.open(io.BytesIO(base64.b64decode(baseline.after))).tobytes() == drawn.tobytes()
    assert (copy / BASELINE).read_bytes() == old.getvalue()


def test_a_real_trace_is_explained(artefacts):
    [trace] = [data for name, data in artefacts.items() if "cancels" in name and ".zip" in name]
    explained = explain(io.BytesIO(trace), PresidioRedactor())
    assert (explained.cause, explained.selector_resolved) == ("selector", False)
    assert explained.suggested_locator == 'getByRole("button", { name: "Place order" })'
