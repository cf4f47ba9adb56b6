"""From Surefire's reports to proven patches, with real Maven in a real Docker engine."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from flakeproof_healer.budget import Budget
from flakeproof_healer.healing import Case
from flakeproof_healer.runners import open_runner
from flakeproof_healer.sandbox.docker import DockerSandbox
from flakeproof_healer.sandbox.workspace import open_workspace
from flakeproof_shared.identity import id_of_test
from tests.healer.java.samples import SHOP, archive
from tests.healer.projects import git_apply
from tests.support.environments import build

pytestmark = pytest.mark.slow

SECONDS = 1200
OF_ONE_MODULE = ["namesTheRegion", "countsTheFirstItem", "listsEachKindOnce"]
OF_BOTH = ["labelsInDollars", "sendsInTheBackground"]


@pytest.fixture(scope="module")
def heal(docker_image, tmp_path_factory):
    """Two containers work at once, and each has Maven build a module only once."""
    shop = shutil.copytree(SHOP, tmp_path_factory.mktemp("java") / "shop")
    environment = build(shop, docker_image)
    assert environment.built, f"{environment.step}: {environment.reason}"
    # Building the image ends with `mvn test`, and lists what Surefire's reports hold.
    results = Path(environment.logs, "results.txt").read_text().splitlines()
    reported = [line.partition("\t")[2] for line in results]

    def repair(methods):
        budget, repairs = Budget(SECONDS, threading.Event()), {}
        sandbox = DockerSandbox(environment.image)
        with archive(shop) as files, open_workspace(sandbox, files, budget) as space:
            for method in methods:
                name = id_of_test(max(name for name in reported if method in name))
                runner, test = open_runner(name, space, files, sandbox.python, budget)
                case = Case(runner, files, test, budget, progress=print)
                diagnosis = case.diagnose()
                repairs[method] = case.repair() if case.found else diagnosis
        return repairs

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(repair, [OF_ONE_MODULE, OF_BOTH])

    def heal(method):
        repair = (first | second)[method]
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


def test_an_order_that_nothing_promises_is_ignored(heal):
    repair, added = heal("listsEachKindOnce")
    assert repair.cause == "iteration_order"
    assert "--nondex=" in repair.reproduce
    assert any("stock.kinds().stream().sorted()" in line for line in added)


def test_a_sleep_becomes_a_wait_that_outlasts_the_delay(heal):
    repair, added = heal("sendsInTheBackground")
    assert repair.cause == "timing"
    assert "while (mailer.sent() != 1 && System.currentTimeMillis() < deadline) {" in added
    assert "-        Thread.sleep(200);" in repair.patch
    assert any("ms late without the patch, and passes with it" in line for line in repair.proof)
