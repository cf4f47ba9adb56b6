"""What the recipes write, with no JVM."""

import pytest

from flakeproof_healer.java.draft import Draft
from flakeproof_healer.java.explanation import sites
from flakeproof_healer.java.mocks import closed
from flakeproof_healer.java.recipes.ignore_order import mend
from flakeproof_healer.java.recipes.restore import add_undos
from flakeproof_healer.java.recipes.undoing import SAVED, undos
from flakeproof_healer.java.results import Change
from flakeproof_healer.java.review import review
from tests.healer.java.samples import project

TEST = "src/test/java/checks/RateTest.java"
FILES = {
    "src/main/java/shop/Rates.java": """
        package shop;

        import java.util.*;

        public class Rates {
            public static Mode mode = Mode.NET;
            private static String unit = "kg";
            private static List<String> seen;
            private static final Rates ONE = new Rates();
            private final Map<String, Mode> table = new HashMap<>();

            public static Rates getInstance() { return ONE; }
            public Map<String, Mode> table() { return table; }
            public void clearTable() { table.clear(); }
            public void resetSeen() { seen = null; }
            public static void load(Properties all) { unit = "g"; }
            public static void useUnit(String name) { unit = name; }
        }
        """,
    "src/main/java/shop/Mode.java": "package shop; enum Mode { NET; private static int calls; }",
    TEST: b"package checks;\r\n\r\nimport junit.framework.TestCase;\r\n\r\n"
    b"public class RateTest extends TestCase\r\n{\r\n\t// caf\xe9\r\n"
    b"\tpublic void testRate()\r\n\t{\r\n\t\trate();\r\n\t}\r\n}\r\n",
}


@pytest.fixture(scope="module")
def rates(tmp_path_factory):
    with project(tmp_path_factory.mktemp("rates"), FILES) as made:
        yield made


@pytest.mark.parametrize(
    ("kind", "name", "was", "line"),
    [
        ("field", "shop.Rates#mode", "", f"`shop.Rates`.mode = {SAVED};"),
        ("field", "shop.Rates#unit", "", '`shop.Rates`.useUnit("kg");'),
        ("field", "shop.Mode#calls", "0", "field.set(null, 0);"),
        ("field", "shop.Rates#seen", "null", "`shop.Rates`.getInstance().resetSeen();"),
        ("map", "shop.Rates#ONE.table", "empty", "`shop.Rates`.getInstance().clearTable();"),
        ("map", "shop.Rates#ONE.table", "", f"`shop.Rates`.getInstance().table().putAll({SAVED});"),
        ("jvm", "locale", "", f"`java.util.Locale`.setDefault({SAVED});"),
        ("property", 'a"); b("', "null", r'System.clearProperty("a\"); b(\"");'),
        ("file", "out/a.txt", "null", 'new `java.io.File`("out/a.txt").delete();'),
    ],
)
def test_the_first_way_to_undo_a_change(rates, kind, name, was, line):
    first = undos(rates, rates, Change(kind=kind, name=name, was=was), "checks.RateTest")[0]
    assert line in [each.strip() for each in first.lines]


def test_a_patch_keeps_the_files_style_and_adds_its_imports(rates):
    change = Change(kind="field", name="shop.Rates#mode")
    draft = Draft(rates, TEST)
    undo = undos(rates, rates, change, "checks.RateTest")[0]
    add_undos(draft, "checks.RateTest", "after", "JUnit3", [(change, undo)])
    assert draft.edits()[TEST].split(b"\r\n")[2:18] == [
        b"import junit.framework.TestCase;",
        b"import shop.Mode;",
        b"import shop.Rates;",
        b"",
        b"public class RateTest extends TestCase",
        b"{",
        b"\tprivate final Mode originalMode = Rates.mode;",
        b"",
        b"\t@Override",
        b"\tprotected void tearDown() throws Exception",
        b"\t{",
        b"\t\tRates.mode = originalMode;",
        b"\t\tsuper.tearDown();",
        b"\t}",
        b"",
        b"\t// caf\xe9",
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "@Test void t() {\n  var m = mockStatic(Mode.class);\n\n  assertTrue(ok());\n}",
            "  try (MockedStatic<Mode> m = mockStatic(Mode.class)) {\n\n"
            "    assertTrue(ok());\n  }\n}",
        ),
        (
            "@Test void t() { mockStatic(Mode.class).when(Mode::a); assertTrue(ok()); }",
            "mockedMode.when(Mode::a); assertTrue(ok()); } }",
        ),
        (
            "@BeforeEach void b() {\n  mockConstruction(Mode.class);\n}",
            "@AfterEach\nvoid closeModeMock() {\n  mockedMode.close();",
        ),
        (
            "static MockedStatic<Mode> m = mockStatic(Mode.class);\n@Test void t() {\n  a();\n}",
            "@AfterAll\nstatic void closeModeMock() {\n  m.close();",
        ),
        (
            "MockedStatic<Mode> m;\n@Test void t() {\n  m = mockStatic(Mode.class);\n}",
            "if (m != null) {\n    m.closeOnDemand();",
        ),
        (
            "@Test void t() {\n  if (a) { mockStatic(Mode.class); }\n  assertTrue(ok());\n}",
            "if (mockedMode != null) {\n    mockedMode.closeOnDemand();",
        ),
        (
            "@Test void t() {\n  if (a) mockStatic(Mode.class).when(Mode::a);\n  b();\n}",
            "(a) {\n    mockedMode = mockStatic(Mode.class);\n    mockedMode.when(Mode::a);\n  }",
        ),
        (
            "@Test void t() {\n  var m = mockStatic(Mode.class);\n  stream.close();\n}",
            "try (MockedStatic<Mode> m =",
        ),
        (
            "@Test void t() {\n  var m = mockStatic(Mode.class);\n}\n"
            "@Test void u() {\n  var m = mockStatic(Mode.class);\n  m.close();\n}",
            "void t() {\n  try (MockedStatic<Mode> m =",
        ),
    ],
)
def test_a_static_mock_is_closed_once(tmp_path, before, after):
    line = 3 + before.partition("(Mode.class")[0].count("\n")
    leak = [Change(kind="mock", name="Mode", sites=[[("checks.RateTest", line)]])]
    with project(tmp_path, {TEST: f"package checks;\nclass RateTest {{\n{before}\n}}"}) as old:
        new = old.edited(closed(old, leak, "JUnit5"))
        assert after.encode() in new.read(TEST)
        assert not review("polluted", [], old, new).weakenings
        assert closed(new, leak, "JUnit5") == new.edits


@pytest.mark.parametrize("chosen", ["u", "v", "tv", "tuv"])
def test_the_mocks_that_are_closed_are_those_on_the_lines(tmp_path, chosen):
    code = "".join(f"@Test void {name}() {{\n  mockStatic(Mode.class);\n}}\n" for name in "tuv")
    places = [("checks.RateTest", 4 + 3 * "tuv".index(name)) for name in chosen]
    leaks = [Change(kind="mock", name="Mode", sites=[[place]]) for place in places]
    with project(tmp_path, {TEST: f"package checks;\nclass RateTest {{\n{code}}}"}) as old:
        new = closed(old, leaks, "JUnit5")[TEST].decode()
    assert "".join(name for name in "tuv" if f"{name}() {{\n  try (" in new) == chosen


JSON = r'"{\"a\":1,\"b\":2}"'


@pytest.mark.parametrize(
    ("check", "wanted"),
    [
        ('assertThat(keys(), contains("a", "b"))', 'keys(), containsInAnyOrder("a", "b")'),
        ('assertThat(keys(), is(List.of("a", "b")))', "keys().stream().sorted()"),
        ('assertThat(keys()).containsExactly("a", "b")', ".containsExactlyInAnyOrder("),
        ("assertThat(keys()).isEqualTo(all)", ".containsExactlyInAnyOrderElementsOf(all)"),
        (f"assertThat(json()).isEqualTo({JSON})", "assertThat(JsonParser.parseString(json()))"),
        (f"assertThat(json(), equalTo({JSON}))", "assertThat(JsonParser.parseString(json()),"),
        (f"assertEquals({JSON}, json())", "JsonParser.parseString(json()));"),
        ('assertEquals("{a=1, b=2}", text())', "Arrays.stream(text().split("),
    ],
)
def test_the_review_accepts_each_way_to_ignore_order(tmp_path, check, wanted):
    code = f"package checks;\nclass RateTest {{ @Test void lists() {{\n  {check};\n}} }}"
    with project(tmp_path, {TEST: code}) as old:
        failure = sites(old, [("checks.RateTest", 3)])
        patches = mend(["gson-2.8.6.jar"], old, failure[0])
        edits = next(each for each in patches if wanted.encode() in each[TEST])
        assert not review("iteration_order", failure, old, old.edited(edits)).weakenings
        assert review("polluted", failure, old, old.edited(edits)).weakenings
