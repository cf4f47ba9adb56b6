import pytest

from flakeproof_healer.playwright.names import match
from flakeproof_healer.playwright.results import Listed
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import id_of_test

ARROW = "\u203a"
TESTS = [
    Listed(
        path=(project, "shop/cart.spec.ts", *titles),
        file="e2e/shop/cart.spec.ts",
        line=line,
        browser=project,
    )
    for project in ("firefox", "chromium")
    for line, titles in [
        (4, ["cart", "adds: one"]),
        (9, ["cart", "empties"]),
        (14, ["list", "empties"]),
    ]
]
REPORTED = f"chromium::shop/cart.spec.ts::cart {ARROW} adds: one"


@pytest.mark.parametrize(
    "name",
    [
        *("cart.spec.ts:4", "./e2e/shop/cart.spec.ts:4:7", "adds: one", "cart > adds: one"),
        *(REPORTED, id_of_test(REPORTED), REPORTED.removeprefix("chromium::")),
        "e2e/shop/cart.spec.ts::adds: one",
        f"[chromium] {ARROW} e2e/shop/cart.spec.ts:4:7 {ARROW} cart {ARROW} adds: one",
    ],
)
def test_a_test_is_found_by_any_of_its_names(name):
    assert match(name, TESTS) is TESTS[3]


def test_a_name_with_a_project_keeps_it():
    assert match(id_of_test(REPORTED.replace("chromium", "firefox")), TESTS) is TESTS[0]


@pytest.mark.parametrize("name", ["art.spec.ts:4", "cart.spec.ts:5", "one", "0" * 16, ""])
def test_a_part_of_a_name_is_not_enough(name):
    assert match(name, TESTS) is None


@pytest.mark.parametrize("name", ["empties", "cart.spec.ts"])
def test_a_name_of_several_tests_is_refused(name):
    with pytest.raises(BadInput, match="ambiguous"):
        match(name, TESTS)
