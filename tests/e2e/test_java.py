"""From Surefire's reports to proven patches, with real Maven in a real Docker engine."""

import shutil
import subprocess

import pytest

from flakeproof_healer.sandbox.docker import DockerSandbox
from flakeproof_shared.identity import id_of_test
from flakeproof_shared.reports import junit
from tests.healer.java.samples import SHOP, require_maven
from tests.healer.projects import git_apply, run_heal
from tests.support.environments import image_for


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return shutil.copytree(SHOP, tmp_path_factory.mktemp("java") / "shop")


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """The names in the reports of a run in CI."""
    require_maven()
    folder = shutil.copytree(SHOP, tmp_path_factory.mktemp("ci") / "shop")
    subprocess.run(
        ["mvn", "-B", "-q", "test", "-Dmaven.test.failure.ignore"], cwd=folder, check=True
    )
    names = []
    for path in folder.glob("*/target/surefire-reports/TEST-*.xml"):
        with path.open("rb") as report:
            names += [case.name for case in junit.read(report).cases]
    return names


@pytest.fixture(scope="module")
def heal(shop, reported, docker_image, tmp_path_factory):
    sandbox = DockerSandbox(image_for(shop, docker_image))

    def heal(method):
        name = max(name for name in reported if method in name)
        repair = run_heal(shop, id_of_test(name), sandbox, seconds=1200)
        assert repair.outcome == "fixed", repair.reason
        git_apply(repair.patch, shutil.copytree(shop, tmp_path_factory.mktemp("copy") / "shop"))
        lines = repair.patch.splitlines()[2:]
        return repair, [line[1:].strip() for line in lines if line.startswith("+")]

    return heal


def test_a_polluter_in_another_class_restores_the_static_field(heal):
    repair, added = heal("labelsInDollars")
    assert (repair.cause, repair.related_test) == ("polluted", "shop.EuroTest#labelsInEuros")
    assert repair.state == "shop.Prices.currency"
    assert repair.changed_at == "web/src/test/java/shop/EuroTest.java:10"
    assert "import org.junit.jupiter.api.AfterEach;" in added
    assert "Prices.setCurrency(originalCurrency);" in added


def test_a_brittle_test_sets_the_system_property_itself(heal):
    repair, added = heal("namesTheRegion")
    assert (repair.cause, repair.related_test) == ("brittle", "shop.RegionTest#chooses")
    assert repair.state == "the system property shop.region"
    assert 'System.setProperty("shop.region", region);' in added


def test_a_non_idempotent_test_cleans_up(heal):
    repair, added = heal("countsTheFirstItem")
    assert (repair.cause, repair.state) == ("non_idempotent", "shop.Stock.SHARED.items")
    assert "Stock.shared().clear();" in added


@pytest.mark.slow
def test_an_order_that_nothing_promises_is_ignored(heal):
    repair, added = heal("listsEachKindOnce")
    assert repair.cause == "iteration_order"
    assert "--nondex=" in repair.reproduce
    assert any("stock.kinds().stream().sorted()" in line for line in added)


@pytest.mark.slow
def test_a_sleep_becomes_a_wait_that_outlasts_the_delay(heal):
    repair, added = heal("sendsInTheBackground")
    assert repair.cause == "timing"
    assert "while (mailer.sent() != 1 && System.currentTimeMillis() < deadline) {" in added
    assert "-        Thread.sleep(200);" in repair.patch
    assert any("ms late without the patch, and passes with it" in line for line in repair.proof)
