"""What the recipes write, with no JVM."""

import pytest

from flakeproof_healer.java.draft import Draft
from flakeproof_healer.java.recipes.restore import add_undos
from flakeproof_healer.java.recipes.undoing import SAVED, undos
from flakeproof_healer.java.results import Change
from tests.healer.java.samples import project

TEST = "src/test/java/checks/RateTest.java"
FILES = {
    "src/main/java/shop/Rates.java": """
        package shop;

        import java.util.*;

        public class Rates {
            public static Mode mode = Mode.NET;
            private static String unit = "kg";
            private static int calls;
            private static final Rates ONE = new Rates();
            private final Map<String, Mode> table = new HashMap<>();

            public static Rates getInstance() { return ONE; }
            public Map<String, Mode> table() { return table; }
            public void clearTable() { table.clear(); }
            public static void useUnit(String name) { unit = name; }
        }
        """,
    "src/main/java/shop/Mode.java": "package shop; public enum Mode { NET }",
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
        ("field", "shop.Rates#calls", "0", "field.set(null, 0);"),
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
