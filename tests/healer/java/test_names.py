import pytest

from flakeproof_healer.java.modules import places_for
from flakeproof_healer.java.names import match
from flakeproof_healer.java.results import Listed
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import id_of_test
from tests.healer.java.samples import archive

LISTED = [
    Listed(test=test, framework="JUnit5", alias=alias)
    for test, alias in [
        ("a.CartTest#adds", "a.CartTest::adds[0: x.y]"),
        ("a.CartTest$Empty#totals", "a.CartTest$Empty::totals(int, String)["),
        ("a.CartTest$Empty#totals", "An empty cart::costs nothing["),
        ("a.CartTest#saves", "a.CartTest::saves()"),
        ("b.CartTest#saves", "b.CartTest::saves()"),
    ]
]


@pytest.mark.parametrize(
    ("name", "test"),
    [
        ("a.CartTest#saves", "a.CartTest#saves"),
        ("b.CartTest.saves", "b.CartTest#saves"),
        ("CartTest#adds", "a.CartTest#adds"),
        ("adds[0: x.y](a.CartTest)", "a.CartTest#adds"),
        ("CartTest.Empty#totals", "a.CartTest$Empty#totals"),
        ("totals", "a.CartTest$Empty#totals"),
        ("artTest#adds", None),
        ("", None),
    ],
)
def test_what_people_type(name, test):
    assert match(name, LISTED) == test


@pytest.mark.parametrize(
    ("name", "test"),
    [
        ("b.CartTest::saves", "b.CartTest#saves"),
        ("a.CartTest::adds[0: x.y]", "a.CartTest#adds"),
        ("a.CartTest$Empty::totals(int, String)[12]", "a.CartTest$Empty#totals"),
        ("a.CartTest$Empty::totals{int, String}[2]", "a.CartTest$Empty#totals"),
        ("An empty cart::costs nothing[1]", "a.CartTest$Empty#totals"),
    ],
)
def test_what_reports_write_and_its_id(name, test):
    assert match(name, LISTED) == match(id_of_test(name), LISTED) == test


def test_an_ambiguous_name_is_refused():
    with pytest.raises(BadInput, match="ambiguous"):
        match("CartTest#saves", LISTED)


def test_the_module_is_found_without_a_build(tmp_path):
    files = {
        "java/pom.xml": "<module>parts</module>",
        "java/parts/pom.xml": "<module>a</module><module>b</module>",
        "example/pom.xml": "",
        "example/src/test/java/DemoTest.java": "class DemoTest extends Base {}",
    }
    for name in "ab":
        files[f"java/parts/{name}/pom.xml"] = ""
        source = f"package {name};\nclass CartTest {{ void saves() {{}} }}"
        files[f"java/parts/{name}/src/test/java/{name}/CartTest.java"] = source
    with archive(tmp_path, files) as packed:
        assert places_for("b.CartTest#saves", packed) == [("java", "parts/b")]
        assert places_for(id_of_test("a.CartTest::saves"), packed) == [("java", "parts/a")]
        assert places_for("DemoTest#inherited", packed) == [("example", "")]
        with pytest.raises(BadInput, match="2 modules"):
            places_for("CartTest#saves", packed)
