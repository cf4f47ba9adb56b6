"""What reading a patch shows, with no JVM."""

import pytest

from flakeproof_healer.java.explanation import sites
from flakeproof_healer.java.review import review
from tests.healer.java.samples import project

TEST, PRODUCT = "src/test/java/shop/CartTest.java", "src/main/java/shop/Cart.java"
FILES = {
    TEST: """
        package shop;

        import static org.junit.Assert.assertEquals;
        import static org.junit.Assert.assertTrue;

        import org.junit.Test;

        public class CartTest {
            private static final int LIMIT = 3;

            @Test(timeout = 500)
            public void totals() throws Exception {
                Cart cart = Cart.shared();
                fill(cart);
                Thread.sleep(50);
                int expected = 5;
                int total = cart.total();
                assertEquals(expected, total);
                assertTrue(isSmall(cart));
                List<String> names = cart.names();
                assertEquals(Arrays.asList("a", "b"), names);
                for (String name : names) {
                    assertThat(cart.tags(name)).containsExactly("x", "y");
                }
                checkLimit(cart);
            }

            @Test
            public void changesTheRate() {
                Cart.setRate(2);
                Cart.shared().checkOut();
            }

            private void fill(Cart cart) {
                cart.add("a");
            }

            private boolean isSmall(Cart cart) {
                return cart.size() < 9;
            }

            private void checkLimit(Cart cart) {
                assertEquals(LIMIT, cart.limit());
            }
        }
        """,
    PRODUCT: "package shop;\npublic class Cart { int total() { return sum; } }\n",
    "src/test/resources/expected.json": "{}",
    "pom.xml": """
        <project>
          <properties><maven.compiler.source>8</maven.compiler.source></properties>
          <dependencies></dependencies>
          <build><plugins></plugins></build>
        </project>
        """,
}
FIRST, CHECK = "Cart cart = Cart.shared();", "assertEquals(expected, total);"
NAMES, MEMBER = 'assertEquals(Arrays.asList("a", "b"), names);', "private void fill"
SLEEP, SORTED = "Thread.sleep(50);", ".stream().sorted().collect(Collectors.toList())"


def surefire(settings):
    plugin = "<artifactId>maven-surefire-plugin</artifactId>"
    return f"<plugins><plugin>{plugin}<configuration>{settings}</configuration></plugin>"


def library(name):
    return f"<dependencies><dependency><artifactId>{name}</artifactId></dependency>"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    with project(tmp_path_factory.mktemp("cart"), FILES) as old:

        def read(before, after, path=TEST, cause="polluted"):
            text = old.read(path).decode()
            assert before in text
            new = old.edited({path: text.replace(before, after, 1).encode()})
            return review(cause, sites(old, [("shop.CartTest", 21)]), old, new)

        yield read


@pytest.mark.parametrize(
    ("before", "after", "objection"),
    [
        (CHECK, "", "removes or changes"),
        (CHECK, f"// {CHECK}", "removes or changes"),
        (CHECK, "assertEquals(total, total);", "removes or changes"),
        (CHECK, "assertEquals(expected, total, 9);", "removes or changes"),
        (FIRST, f"{FIRST} if (cart.size() > 0) return;", "end early"),
        ("assertThat(", "if (name != null) continue; assertThat(", "end early"),
        (FIRST, f"org.junit.Assume.assumeTrue(false); {FIRST}", "skips"),
        (FIRST, f"{FIRST} Assumptions.abort();", "skips"),
        ("@Test(", "@Disabled @Test(", "skips"),
        ("public class", "@org.junit.Ignore public class", "skips"),
        ("public class", '@EnabledIfSystemProperty(named = "a") public class', "skips"),
        ("public class", "public abstract class", "kind of class"),
        ("public class", "@RunWith(Lenient.class) public class", "between a test and its result"),
        ("@Test(timeout = 500)", "", "annotations"),
        ("timeout = 500", "timeout = 500, expected = AssertionError.class", "annotations"),
        (CHECK, f"if (false) {{ {CHECK} }}", "new condition"),
        (CHECK, f"for (int i = 0; i < 0; i++) {CHECK}", "new condition"),
        (CHECK, f"Runnable later = () -> {{ {CHECK} }};", "new condition"),
        (CHECK, f"try {{ {CHECK} }} catch (AssertionError e) {{ }}", "catches a failed assertion"),
        (CHECK, f"try {{ {CHECK} }} finally {{ return; }}", "end early"),
        (
            "Cart.shared().checkOut();",
            "try { Cart.shared().checkOut(); } catch (Exception e) {}",
            "handler",
        ),
        ("Cart.setRate(2);\n        Cart.shared().checkOut();", "", "empties"),
        ("assertEquals(LIMIT, cart.limit());", "", "removes or changes"),
        ('cart.add("a");', "", "empties"),
        ("fill(cart);", "", "no longer calls `fill`"),
        ("static org.junit.Assert.assertTrue", "static shop.Lenient.*", "redefines"),
        ("checkLimit(cart);", "", "removes or changes"),
        ("cart.size() < 9", "cart.size() < 9 || true", "removes or changes"),
        ("expected = 5", "expected = 7", "changes `expected`"),
        ("expected = 5", "expected = cart.total()", "changes `expected`"),
        ("LIMIT = 3", "LIMIT = 4", "changes `LIMIT`"),
        ("total = cart.total()", "total = 5", "changes `total`"),
        ("total = cart.total()", "total = Math.min(5, cart.total())", "changes `total`"),
        (CHECK, f"total = expected; {CHECK}", "changes `total`"),
        (NAMES, f'names.retainAll(List.of("a", "b")); {NAMES}', "changes `names`"),
        (NAMES, f"Collections.sort(names); {NAMES}", "changes `names`"),
        ("containsExactly(", "containsExactlyInAnyOrder(", "removes or changes"),
        (MEMBER, f"void assertEquals(int a, int b) {{}} {MEMBER}", "redefines"),
        ("org.junit.Assert.assertTrue", "shop.Lenient.assertTrue", "redefines"),
        (MEMBER, f"static class Cart {{}} {MEMBER}", "redefines"),
        (FIRST, f"changesTheRate(); {FIRST}", "one test call"),
        (FIRST, rf"{FIRST} // \u000a if (true) return;", "Unicode"),
        (FIRST, f"{FIRST} flakeproof.jvm.Marks.held(0);", "flakeproof"),
        (SLEEP, "", "without waiting"),
        (FIRST, f"{FIRST} }}", "syntax"),
    ],
)
def test_a_gutted_test_is_noticed(read, before, after, objection):
    assert objection in "; ".join(read(before, after).weakenings)


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("pom.xml", "<plugins>", surefire("<excludes><exclude>**/Cart*</exclude></excludes>")),
        ("pom.xml", "<plugins>", surefire("<testFailureIgnore>true</testFailureIgnore>")),
        ("pom.xml", "<plugins>", surefire("<argLine>-da</argLine>")),
        ("pom.xml", "<properties>", "<properties><skipTests>true</skipTests>"),
        ("pom.xml", "<dependencies>", library("junit-jupiter-engine")),
        (".mvn/maven.config", "", "-DskipTests"),
        ("src/test/resources/expected.json", "{}", "[]"),
        ("src/test/resources/junit-platform.properties", "", "a=b"),
        ("src/test/java/org/junit/Assert.java", "", "package org.junit; class Assert {}"),
        ("src/test/java/shop/Cart.java", "", "package shop; class Cart {}"),
        (PRODUCT, "return sum;", "return new Error().getStackTrace().length;"),
    ],
)
def test_so_is_one_gutted_from_another_file(read, path, before, after):
    assert read(before, after, path).weakenings


@pytest.mark.parametrize(
    "after",
    [
        'assertEquals(new HashSet<>(Arrays.asList("a", "b")), new HashSet<>(names));',
        'assertTrue(names.containsAll(Arrays.asList("a", "b")));',
        'assertEquals(Arrays.asList("a", "b"), names.stream().distinct().sorted().toList());',
        f'assertEquals(Arrays.asList("a", "c"), names{SORTED});',
    ],
)
def test_ignoring_order_may_not_ignore_more(read, after):
    assert read(NAMES, after, cause="iteration_order").weakenings


@pytest.mark.parametrize(
    ("path", "before", "after", "hiding"),
    [
        (TEST, "sleep(50)", "sleep(5000)", "sleep"),
        (TEST, SLEEP, f"for (int i = 0; i < 99; i++) {SLEEP}", "sleep"),
        (TEST, SLEEP, f"while (System.nanoTime() < end) {SLEEP} {SLEEP}", "sleep"),
        (TEST, SLEEP, "while (!slept) { Thread.sleep(3000); slept = true; }", "sleep"),
        (TEST, "timeout = 500", "timeout = 9000", "time limit"),
        (TEST, "public class", "@FixMethodOrder(NAME_ASCENDING) public class", "order"),
        (
            "pom.xml",
            "<plugins>",
            surefire("<rerunFailingTestsCount>2</rerunFailingTestsCount>"),
            "retries",
        ),
        ("pom.xml", "<plugins>", surefire("<reuseForks>false</reuseForks>"), "isolates"),
    ],
)
def test_hiding_the_cause_is_a_mitigation(read, path, before, after, hiding):
    found = read(before, after, path, cause="timing")
    assert not found.weakenings
    assert hiding in "; ".join(found.mitigations)


@pytest.mark.parametrize(
    ("cause", "path", "before", "after"),
    [
        ("polluted", TEST, MEMBER, f"@After public void reset() {{ Cart.setRate(1); }} {MEMBER}"),
        (
            "polluted",
            TEST,
            MEMBER,
            f"@Before public void empty() {{ Cart.shared().clear(); }} {MEMBER}",
        ),
        (
            "polluted",
            TEST,
            "Cart.shared().checkOut();",
            "try { Cart.shared().checkOut(); } finally { Cart.setRate(1); }",
        ),
        ("polluted", TEST, FIRST, "Cart cart = new Cart();"),
        ("polluted", TEST, FIRST, f"{FIRST} cart.clear();"),
        ("polluted", TEST, CHECK, "assertEquals( // the sum\n expected,\n total);"),
        ("polluted", PRODUCT, "return sum;", "return compute();"),
        ("brittle", TEST, FIRST, f"RetryPolicy.add(new Order(Category.ALL)); {FIRST}"),
        ("polluted", PRODUCT, "int total", "static void resetForTest() {} int total"),
        ("brittle", TEST, FIRST, f"Cart.setRate(2); {FIRST}"),
        ("iteration_order", TEST, NAMES, f'assertEquals(Arrays.asList("a", "b"), names{SORTED});'),
        ("iteration_order", TEST, NAMES, f"Collections.sort(names); {NAMES}"),
        ("iteration_order", TEST, "containsExactly(", "containsExactlyInAnyOrder("),
        (
            "timing",
            TEST,
            SLEEP,
            "while (cart.total() != 5 && System.nanoTime() < end) Thread.sleep(5);",
        ),
        (
            "timing",
            TEST,
            SLEEP,
            "for (int i = 0; i < 500; i++) { if (cart.isIdle()) break; Thread.sleep(9); }",
        ),
        ("timing", TEST, SLEEP, "eventually(() -> cart.isIdle());"),
        ("timing", TEST, SLEEP, "cart.worker().join(10000);"),
        ("timing", "pom.xml", "<dependencies>", library("awaitility")),
    ],
)
def test_a_sound_repair_meets_no_objection(read, cause, path, before, after):
    found = read(before, after, path, cause)
    assert [*found.weakenings, *found.mitigations] == []
