"""From a Playwright report to a proven patch, with real Chromium in Docker.

Much of a trial is waiting, so the cases run side by side, each in its own container.
"""

import base64
import io
import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import docker
import pytest
from PIL import Image, ImageChops

from flakeproof_healer.budget import Budget
from flakeproof_healer.diffs import git_apply
from flakeproof_healer.healing import Case, heal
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
  --retries=0 --reporter=junit --trace=on --output=out/results -g 'counts|order|total|banner' >&2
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


def id_in_report(artefacts, title):
    """The server knows a test by its id alone."""
    report = read_report(io.BytesIO(artefacts["out/report.xml"]))
    [test] = [id_of_test(case.name) for case in report.cases if title in case.name]
    return test


def healed(shop, image, test):
    stop = threading.Event()
    return heal(shop, test, DockerSandbox(image), seconds=SECONDS, progress=print, stop=stop)


@contextmanager
def opened(shop, image, name):
    budget = Budget(SECONDS, threading.Event())
    with (
        pack({".": shop}, budget) as files,
        open_workspace(DockerSandbox(image), files, budget) as space,
    ):
        runner, test = open_runner(name, space, files, "python", budget)
        yield Case(runner, files, test, budget, print), test


def healed_and_verified(shop, image, name):
    """One diagnosis serves a repair, and the verdict on a locator for another button."""
    other = (shop / PAGE_OBJECT).read_bytes().replace(b"locator('#btn-1f9c')", b"getByText('Save')")
    with opened(shop, image, name) as (case, _):
        case.diagnose()
        return case.repair(), case.verify({PAGE_OBJECT: other})


def coupon_explained(shop, image):
    """The sample's server draws the unlucky page with the first seed, and not with the second."""
    with opened(shop, image, "offers a coupon") as (case, test):
        bad, good = (Provocation([test], settings={case.runner.seed: seed}) for seed in (0, 1))
        explanation = case.runner.explain(Finding("random", bad, good, case.runner.seed), {})
        return explanation.product_fault, list(explanation.patches(lambda _: True))


@pytest.fixture(scope="module")
def old_banner(shop, artefacts):
    file = shop / BASELINE
    file.parent.mkdir()
    ImageChops.offset(Image.open(io.BytesIO(artefacts[BASELINE])), 0, 30).save(file)
    return file.read_bytes()


@pytest.fixture(scope="module")
def cases(request, shop, image, artefacts, old_banner):
    jobs = dict.fromkeys(("counts the items", "shows the banner"), healed)
    if any(item.get_closest_marker("slow") for item in request.session.items):
        jobs = {"places an order": healed_and_verified, "shows the total": healed, **jobs}
    with ThreadPoolExecutor(4) as pool:
        yield {
            title: pool.submit(job, shop, image, id_in_report(artefacts, title))
            for title, job in jobs.items()
        } | {"coupon": pool.submit(coupon_explained, shop, image)}


def patched(shop, repair, path, folder):
    git_apply(repair.patch.encode(), shutil.copytree(shop, folder / "shop"))
    return (folder / "shop" / path).read_text()


def test_fixed_waits_and_one_shot_reads_become_web_first_assertions(shop, cases, tmp_path):
    repair = cases["counts the items"].result()
    assert repair.outcome == "fixed", repair.reason
    assert (repair.cause, repair.state) == ("timing", "a fixed wait of 1000 ms")
    source = patched(shop, repair, "e2e/cart.spec.ts", tmp_path)
    assert "await expect(page.locator('#count')).toHaveText('3 items');" in source
    assert "await expect(page.locator('#total')).toContainText('12');" in source
    assert "waitForTimeout" not in source
    assert "Of 2 seeded faults, the new tests catch 2" in " ".join(repair.proof)


@pytest.mark.slow
def test_an_unstable_selector_in_a_page_object_becomes_a_role(shop, cases, tmp_path):
    repair, _ = cases["places an order"].result()
    assert (repair.outcome, repair.cause) == ("fixed", "selector"), repair.reason
    role = "page.getByRole('button', { name: 'Place order', exact: true });"
    assert f"this.submit = {role}" in patched(shop, repair, PAGE_OBJECT, tmp_path)


@pytest.mark.slow
def test_a_swap_to_another_element_is_rejected_though_the_test_passes(cases):
    _, verdict = cases["places an order"].result()
    assert (verdict.outcome, verdict.patch) == ("diagnosed", None)
    assert "rejected because it no longer uses the element that #btn-1f9c names" in verdict.reason


def test_an_element_that_is_gone_is_a_fault_of_the_product(cases):
    fault, patches = cases["coupon"].result()
    assert "#coupon names is missing from the page" in fault
    assert patches == []


@pytest.mark.slow
def test_a_longer_timeout_is_only_a_mitigation(shop, cases, tmp_path):
    repair = cases["shows the total"].result()
    assert (repair.outcome, repair.cause) == ("mitigated", "timing"), repair.reason
    assert "lengthens the timeout" in repair.reason and repair.proof
    assert "timeout: 12000" in patched(shop, repair, "e2e/total.spec.ts", tmp_path)


def test_a_changed_screenshot_is_proposed_and_not_written(shop, cases, artefacts, old_banner):
    repair = cases["shows the banner"].result()
    [baseline] = repair.baselines
    assert (repair.outcome, repair.patch) == ("diagnosed", None)
    assert (baseline.path, baseline.change) == (BASELINE, "layout")
    assert "moved by x +0 y -30" in baseline.reason
    images = (base64.b64decode(baseline.after), artefacts[BASELINE])
    assert len({Image.open(io.BytesIO(each)).tobytes() for each in images}) == 1
    assert (shop / BASELINE).read_bytes() == old_banner


def test_a_real_trace_is_explained(artefacts):
    [trace] = [data for name, data in artefacts.items() if "cancels" in name and ".zip" in name]
    explained = explain(io.BytesIO(trace), PresidioRedactor())
    assert (explained.cause, explained.selector_resolved) == ("selector", False)
    assert explained.suggested_locator == 'getByRole("button", { name: "Place order" })'
