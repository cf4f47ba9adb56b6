import pytest

from flakeproof_healer.java.suspects import suspects
from tests.healer.java.samples import project

CODE = """
    class ParsersTest {
        private final Parsers shared = Parsers.getInstance();
        private final Parsers own = new Parsers();
        @Test void reads() { shared.parse("a"); }
        @Test void changesItsOwn() { own.unregister("a"); }
        @Test void changesAnother() { Printers.getInstance().clear(); }
        @Test void assigns() { Parsers.strict = true; }
        @Test void assignsAgain() { Parsers.strict = false; }
        @Test void unregisters() { shared.unregister("a"); }
    }
    """


def test_each_kind_of_write_to_a_loaded_class_is_suspected_once_before_any_twice(tmp_path):
    names = ["reads", "changesItsOwn", "changesAnother", "assigns", "assignsAgain", "unregisters"]
    with project(tmp_path, {"src/test/java/ParsersTest.java": CODE}) as made:
        found = suspects(made, [f"ParsersTest#{name}" for name in names], ["shop.Parsers"])
    assert [test.partition("#")[2] for test in found] == ["assigns", "unregisters", "assignsAgain"]


@pytest.mark.parametrize(
    "write",
    [
        "java.util.Locale.setDefault(other);",
        "shop.Parsers.strict = true;",
        'this.shared.unregister("a");',
        "var all = shop.Parsers.getInstance(); all.clear();",
    ],
)
def test_a_write_through_a_qualified_name_is_suspected(tmp_path, write):
    code = CODE.replace('shared.parse("a");', write)
    with project(tmp_path, {"src/test/java/ParsersTest.java": code}) as made:
        assert suspects(made, ["ParsersTest#reads"], ["shop.Parsers"]) == ["ParsersTest#reads"]
