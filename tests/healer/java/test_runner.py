"""One build of the sample's first module, with the machine's own Maven, and some odd tests."""

import shutil
import threading
from dataclasses import replace
from unittest.mock import patch

import pytest

from flakeproof_healer.budget import Budget
from flakeproof_healer.java.conditions import IDENTITY_HASHES, LATE_THREADS
from flakeproof_healer.java.runner import MavenRunner
from flakeproof_healer.runner import Finding, Provocation
from flakeproof_healer.sandbox.local import LocalSandbox
from flakeproof_healer.sandbox.workspace import Workspace, open_workspace
from flakeproof_healer.strength import Disproved, lost_checks, still_caught
from tests.healer.java.samples import SHOP, archive, require_maven

STOCK = "core/src/test/java/shop/StockTest.java"
COUNTS = "shop.StockTest#countsTheFirstItem"
SENDS = "shop.MailerTest#sendsInTheBackground"
OPENED = "<argLine>--add-opens java.base/java.util=ALL-UNNAMED</argLine>"
ODD = {
    "core/src/main/java/shop/Rate.java": """
        package shop;
        public class Rate {
            public static int percent = 5;
            public static void reset() { units.clear(); }
            static java.util.Set<String> codes = new java.util.HashSet<>();
            static java.util.Set<String> units = new java.util.HashSet<>(java.util.Set.of("kg"));
            static Rate shared() { return new Rate(); }
        }
        """,
    "core/src/test/java/shop/OddTest.java": """
        package shop;
        import static org.junit.Assert.*;
        import java.net.*;
        import org.junit.*;

        @FixMethodOrder(org.junit.runners.MethodSorters.NAME_ASCENDING)
        public class OddTest {
            @Test public void hasNoCookies() { assertNull(CookieHandler.getDefault()); }
            @Test public void setsCookies() { CookieHandler.setDefault(new CookieManager()); }
            @Test public void hasTheUsualRate() { assertEquals(5, Rate.percent); }
            @Test public void raisesTheRate() {
                Rate.percent = 9;
                Rate.reset();
            }
            @Test public void resetsAVariable() {
                Rate rate = new Rate();
                Rate.percent = 9;
                rate.reset();
            }
            @Test public void resetsAnAlias() {
                var shared = Rate.shared();
                Rate.percent = 9;
                shared.reset();
            }
            @Test public void hasTheUsualUnit() { assertTrue(Rate.units.contains("kg")); }
            @Test public void replacesTheUnits() {
                Rate.units = new java.util.HashSet<>(java.util.Set.of("lb"));
                Rate.reset();
            }
            @Test public void needsTheRaisedRate() { assertEquals(9, Rate.percent); }
            @Test public void hasNoCodes() { assertTrue(Rate.codes.isEmpty()); }
            @Test public void addsACode() {
                Rate.codes = new java.util.HashSet<>();
                Rate.codes.add("sale");
            }
            @Test public void checksEach() {
                java.util.List.of(1, 2).forEach(number -> assertTrue(number > 0));
            }
            @Test public void hasNoMode() { assertNull(System.getenv("SHOP_MODE")); }
            @Test public void setsTheMode() throws Exception { env().put("SHOP_MODE", "sale"); }
            static java.util.Map<String, String> env() throws Exception {
                var field = System.getenv().getClass().getDeclaredField("m");
                field.setAccessible(true);
                return (java.util.Map<String, String>) field.get(System.getenv());
            }
            @Test public void showsAHash() { fail("" + new Object().hashCode()); }
            @Test public void hangs() throws Exception { Thread.currentThread().join(); }
            @Test public void skips() { Assume.assumeTrue(false); }
        }
        """,
}


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    require_maven()
    folder = shutil.copytree(SHOP, tmp_path_factory.mktemp("with a space") / "shop")
    pom = (SHOP / "pom.xml").read_text().replace("<excludes>", f"{OPENED}<excludes>")
    (folder / "pom.xml").write_text(pom)
    budget = Budget(1200, threading.Event())
    with archive(folder, ODD) as files, open_workspace(LocalSandbox(), files, budget) as space:
        made = MavenRunner(space, files, "python", budget)
        assert made.find("countsTheFirstItem") == COUNTS
        yield made


def odd(*methods):
    return Provocation([f"shop.OddTest#{method}" for method in methods])


def edited(before, after):
    return {STOCK: (SHOP / STOCK).read_bytes().replace(before.encode(), after.encode())}


def test_surefires_exclusions_hold(runner):
    assert not any("SlowTest" in test for test in runner.tests({}))


def test_any_order_can_be_run(runner):
    run = odd("skips", "raisesTheRate", "hasTheUsualRate")
    outcomes = runner.trial(run, {}).outcomes
    assert outcomes == dict(zip(run.order, ["skipped", "passed", "failed"], strict=True))


@pytest.mark.parametrize(
    ("polluter", "test", "field"),
    [
        ("raisesTheRate", "hasTheUsualRate", "percent"),
        ("resetsAVariable", "hasTheUsualRate", "percent"),
        ("resetsAnAlias", "hasTheUsualRate", "percent"),
        ("replacesTheUnits", "hasTheUsualUnit", "units"),
    ],
)
def test_a_reset_that_misses_a_field_is_the_products_fault(runner, polluter, test, field):
    fault = runner.explain(Finding("polluted", odd(polluter, test), odd(test)), {}).product_fault
    place = "core/src/main/java/shop/Rate.java:4"
    assert fault == f"reset() at {place} does not reset shop.Rate.{field}"


def test_the_line_that_is_named_gave_the_state_its_last_value(runner):
    found = runner.explain(
        Finding("polluted", odd("addsACode", "hasNoCodes"), odd("hasNoCodes")), {}
    )
    path, line = found.changed_at.split(":")
    assert "codes.add" in found.basis.read(path).decode().splitlines()[int(line) - 1]


def test_a_field_that_a_brittle_test_now_sets_is_put_back(runner):
    alone = odd("needsTheRaisedRate")
    found = runner.explain(
        Finding("brittle", alone, odd("raisesTheRate", "needsTheRaisedRate")), {}
    )
    edits = next(found.patches(lambda e: "passed" in runner.trial(alone, e).outcomes.values()))
    both = odd("needsTheRaisedRate", "hasTheUsualRate")
    assert runner.trial(both, edits).outcomes == dict.fromkeys(both.order, "passed")


def test_a_test_that_ends_the_jvm_is_named(runner):
    ending = "shop.SlowTest#testEndsTheJvm"
    trial = runner.trial(Provocation([ending, COUNTS]), {})
    assert (trial.stuck, trial.outcomes) == (ending, {ending: "failed"})


def test_a_test_that_hangs_is_waited_for_once(runner):
    with patch.object(Workspace, "ask", autospec=True, side_effect=Workspace.ask) as asked:
        assert runner._probing.ask(odd("hangs"), {}, patience=0.2).hung
    assert asked.call_count == 1


def test_the_compilers_words_come_back(runner):
    trial = runner.trial(Provocation([COUNTS]), edited("Stock.shared()", "Stock.missing()"))
    assert not trial.outcomes
    assert "missing" in trial.messages["build"]


def test_an_assertion_that_no_longer_decides_shows_at_run_time(runner):
    check = 'assertEquals(1, Stock.shared().add("tea"));'
    alone = Provocation([COUNTS])
    before = runner.fresh(alone, {}, [COUNTS])
    after = runner.fresh(alone, edited(check, f"if (hashCode() == 0) {check}"), [COUNTS])
    assert [test for test, _ in lost_checks(before, after)] == [COUNTS]
    with pytest.raises(Disproved, match="the old test notices"):
        still_caught(runner.faults(alone), edited(check, f"try {{ {check} }} catch (Error e) {{}}"))


def test_an_assertion_in_a_lambda_is_counted(runner):
    run = odd("checksEach")
    assert list(runner.fresh(run, {}, run.order).checks[run.test].values()) == [2]


@pytest.mark.parametrize(("awaited", "is_a_sleep"), [(1, False), (2, True)])
def test_a_wait_for_what_never_happens_is_a_sleep(runner, awaited, is_a_sleep):
    path, run = "core/src/test/java/shop/MailerTest.java", Provocation([SENDS])
    wait = f"for (int i = 0; i < 16 && mailer.sent() != {awaited}; i++) Thread.sleep(100);"
    edits = {path: (SHOP / path).read_bytes().replace(b"Thread.sleep(200);", wait.encode())}
    late = Provocation([SENDS], settings={LATE_THREADS: 1500})
    assert bool(runner.review(Finding("timing", late, run), edits).mitigations) == is_a_sleep


def test_a_patch_to_the_product_may_not_break_another_module(runner):
    path = "core/src/main/java/shop/Prices.java"
    edits = {path: (SHOP / path).read_bytes().replace(b"currency = code;", b"")}
    finding = Finding("non_idempotent", Provocation([COUNTS] * 2), Provocation([COUNTS]))
    assert runner.review(finding, edits).weakenings == ["makes shop.EuroTest#labelsInEuros fail"]


def test_a_seed_decides_the_identity_hash_codes(runner):
    runs = [replace(odd("showsAHash"), settings={IDENTITY_HASHES: seed}) for seed in (1, 1, 2)]
    first, again, other = map(runner.failure, runs)
    assert first == again != other


def test_an_environment_variable_is_named_and_put_back(runner):
    run = odd("setsTheMode", "hasNoMode")
    found = runner.explain(Finding("polluted", run, odd("hasNoMode")), {})
    assert found.state == "the environment variable SHOP_MODE"
    edits = next(found.patches(lambda e: runner.trial(run, e).outcomes.get(run.test) == "passed"))
    assert b'env().remove("SHOP_MODE");' in b"".join(edits.values())


def test_what_the_jdk_keeps_does_not_reach_the_next_trial(runner):
    for run, outcome in [
        (odd("setsCookies", "hasNoCookies"), "failed"),
        (odd("hasNoCookies"), "passed"),
    ]:
        assert runner.trial(run, {}).outcomes[run.test] == outcome
