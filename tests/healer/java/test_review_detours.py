"""Patches that leave every assertion's text alone, and gut the test by a detour."""

import pytest

from flakeproof_healer.java.explanation import sites
from flakeproof_healer.java.review import review
from tests.healer.java.samples import project

TEST, HELPER = "src/test/java/shop/CartTest.java", "src/test/java/shop/Samples.java"
FILES = {
    TEST: """
        package shop;

        public class CartTest {
            private int wanted = 3;

            @Test
            public void checksOut() {
                Cart cart = Cart.shared();
                cart.checkOut();
                int count = 1;
                List<String> names = cart.names();
                assertEquals(count, cart.count());
                assertEquals(wanted, names.size());
                assertEquals(Samples.LABEL, cart.label());
                assertEquals(Samples.price(), cart.price());
            }

            @Test
            public void changesTheRate() {
                Cart.setRate(2);
                Cart.shared().recalculate();
            }

            @Test(expected = IllegalStateException.class)
            public void refuses() {
                Cart.shared().pay();
            }

            @ParameterizedTest
            @MethodSource("codes")
            void knows(String code) {
                assertTrue(Cart.knows(code));
            }

            static Stream<String> codes() {
                return Stream.of("USD", "EUR");
            }
            // more
        }
        """,
    HELPER: """
        package shop;

        class Samples {
            static final String LABEL = "3 USD";
            static int port = 80;

            static int price() {
                return 7;
            }
        }
        """,
    "src/test/java/shop/Again.java": "package shop; class Again implements TestRule {}",
    "src/test/java/shop/Nightly.java": 'package shop; @Tag("slow") @interface Nightly {}',
    "src/test/java/shop/Reset.java": "package shop; class Reset extends ExternalResource {}",
    "src/main/java/shop/Cart.java": "package shop; public class Cart {}",
}
FAILING, MORE, NAMES = "cart.checkOut();", "// more", "List<String> names = cart.names();"
QUIET = "catch (IllegalStateException e) {}"


@pytest.fixture(scope="module")
def objections(tmp_path_factory):
    with project(tmp_path_factory.mktemp("cart"), FILES) as old:

        def objections(changes):
            edits = {}
            for before, after in changes.items():
                (path,) = (path for path in (TEST, HELPER) if before in FILES[path])
                text = edits.get(path, old.read(path))
                edits[path] = text.replace(before.encode(), after.encode(), 1)
            found = review("polluted", sites(old, [("shop.CartTest", 9)]), old, old.edited(edits))
            return "; ".join([*found.weakenings, *found.mitigations])

        yield objections


@pytest.mark.parametrize(
    ("changes", "objection"),
    [
        ({FAILING: "Runnable later = () -> cart.checkOut();"}, "`checkOut`"),
        ({FAILING: f"while (cart.isOpen()) {FAILING}"}, "`checkOut`"),
        ({FAILING: "boolean done = cart.isDirty() || cart.checkOut();"}, "`checkOut`"),
        ({FAILING: "", MORE: f"void unused(Cart cart) {{ {FAILING} }}"}, "`checkOut`"),
        (
            {FAILING: "go(cart);", MORE: f"void go(Cart cart) {{ try {{ {FAILING} }} {QUIET} }}"},
            "`checkOut`",
        ),
        (
            {
                MORE: "@Rule public TestWatcher rule = new TestWatcher() { public Statement apply("
                "Statement base, Description d) { return new Statement() { public void evaluate()"
                f" throws Throwable {{ try {{ base.evaluate(); }} {QUIET} }} }}; }} }};"
            },
            "between a test and its result",
        ),
        ({MORE: "@Rule public Again again = new Again(3);"}, "through `Again`"),
        ({"public class": "@Nightly public class"}, "through `Nightly`"),
        ({"Cart.setRate(2);": ""}, "no longer calls `setRate`"),
        ({".pay();": ".pay(); throw new IllegalStateException();"}, "throw"),
        ({'"USD", "EUR"': '"USD", "USD"'}, "removes or changes"),
        ({'"3 USD"': '"3 EUR"'}, "changes `LABEL`"),
        ({"return 7;": "return Cart.shared().price();"}, "changes `price()`"),
        ({"count = 1": "count = cart.isDirty() ? 2 : 1"}, "changes `count`"),
        ({"count = 1": "count = -1"}, "changes `count`"),
        ({NAMES: f'{NAMES} boolean was = names.remove("x");'}, "changes `names`"),
        (
            {NAMES: f"{NAMES} tidy(names);", MORE: 'void tidy(List<String> l) { l.remove("x"); }'},
            "changes `names`",
        ),
        ({NAMES: f"{NAMES} adapt();", MORE: "void adapt() { wanted = 4; }"}, "changes `wanted`"),
    ],
)
def test_a_detour_is_noticed(objections, changes, objection):
    assert objection in objections(changes)


@pytest.mark.parametrize(
    "changes",
    [
        {MORE: "@Rule public TemporaryFolder folder = new TemporaryFolder();"},
        {MORE: "@Rule public final RestoreSystemProperties rule = new RestoreSystemProperties();"},
        {
            MORE: "@Rule public ExternalResource rate = new ExternalResource() {"
            " protected void after() { Cart.setRate(1); } };"
        },
        {MORE: f"@After public void close() {{ try {{ Cart.shared().close(); }} {QUIET} }}"},
        {"public class": "@DirtiesContext public class"},
        {"public void changesTheRate": "@DirtiesContext public void changesTheRate"},
        {FAILING: f"try {{ {FAILING} }} finally {{ Cart.setRate(1); }}"},
        {MORE: "@Rule public Reset reset = new Reset();"},
        {"Cart.setRate(2);": "", MORE: "@Before public void raise() { Cart.setRate(2); }"},
        {"port = 80": "port = 0"},
        {NAMES: f"settle(cart); {NAMES}", MORE: "void settle(Cart c) { c.worker().join(); }"},
    ],
)
def test_a_sound_repair_meets_no_objection(objections, changes):
    assert objections(changes) == ""
