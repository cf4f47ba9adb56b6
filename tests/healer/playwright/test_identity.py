import pytest

from flakeproof_healer.playwright import identity
from flakeproof_healer.playwright.conditions import conditions_for, plan_for
from flakeproof_healer.playwright.results import Call, Element, Facts, Offer, Rival, Run

BY_ID = 'internal:testid=[data-testid="pay"s]'
BY_NAME = 'internal:role=button[name="Pay"s]'
HAS_TEXT = '["to.have.text",false,"Pay"]'


def facts(text="Pay", tag="button", test_id=""):
    return Facts(tag=tag, shape=f"{tag} body html", text=text, name=text, test_id=test_id)


def use(selector, own, rivals=(), claim="", buttons=2, **more):
    """`rivals` tells what each other selector found. The very same facts are the same node."""
    element = Element(
        count=int(bool(own)),
        facts=own,
        offers=[Offer(steps=[], selector=each) for each in dict(rivals)],
        rivals={
            each: Rival(same=bool(own) and found is own, count=int(bool(found)), facts=found)
            for each, found in dict(rivals).items()
        },
        tags={"button": buttons},
    )
    method, kind = ("_expect", "look") if claim else ("click", "input")
    return Call(method=method, kind=kind, selector=selector, element=element, claim=claim, **more)


PAY, CANCEL = facts(), facts("Cancel")


def drift(good, bad):
    found = identity.drift(Run(calls=[good]), Run(calls=[bad]))
    return found and [offer.selector for offer in found.offers]


def test_a_selector_drifts_when_it_misses_or_hits_another_element():
    good = use("#b-1f9c", PAY, {BY_NAME: PAY})
    assert drift(good, use("#b-1f9c", None, {BY_NAME: facts()}, failed=True)) == [BY_NAME]
    assert drift(good, use("#b-1f9c", CANCEL, {BY_NAME: facts()})) == [BY_NAME]
    assert drift(good, good) is None


def test_a_stand_in_for_an_element_that_is_gone_is_not_taken():
    only_button = "internal:role=button"
    good = use("#pay", PAY, {only_button: PAY}, buttons=1)
    assert drift(good, use("#pay", None, {only_button: CANCEL}, failed=True)) is None
    gone = use("#pay", None, {only_button: None}, failed=True, buttons=0)
    assert identity.is_gone(good, gone)
    assert not identity.is_gone(good, gone.model_copy(update={"late": True}))


@pytest.mark.parametrize("claim", ['["to.be.visible"]', HAS_TEXT])
def test_an_error_in_the_elements_place_is_not_the_element(claim):
    any_button, retry = "internal:role=button", facts("Try again")
    good = use("#pay", PAY, {any_button: PAY, BY_NAME: PAY}, claim)
    bad = use("#pay", None, {any_button: retry, BY_NAME: None}, claim, failed=True)
    assert drift(good, bad) is None
    assert identity.is_gone(good, bad)
    swapped = Run(calls=[use(any_button, retry, claim=claim)])
    assert identity.changed_steps(Run(calls=[good]), swapped, None)[0]


def test_a_check_of_what_comes_first_is_not_made_blind_to_order():
    first = facts(test_id="pay")
    good = use("button >> nth=0", first, {BY_ID: first}, HAS_TEXT)
    moved = {BY_ID: facts(test_id="pay")}
    assert drift(good, use("button >> nth=0", CANCEL, moved, HAS_TEXT)) is None
    assert drift(good, use("button >> nth=0", CANCEL, moved, HAS_TEXT, buttons=3)) == [BY_ID]


@pytest.mark.parametrize(
    ("selector", "in_passing", "in_failing", "claim", "problem"),
    [
        (BY_NAME, PAY, facts(), "", None),
        (BY_NAME, CANCEL, CANCEL, "", "no longer uses"),
        (BY_NAME, facts(), facts(), "", "no longer uses"),
        ("form > .primary", PAY, CANCEL, "", "no longer uses"),
        ("button >> nth=1", PAY, facts(), "", "by its position"),
        (BY_NAME, PAY, facts(), HAS_TEXT, "the very text"),
    ],
    ids=["same node", "another", "a twin", "another when it fails", "position", "tautology"],
)
def test_a_swap_has_to_name_the_same_node(selector, in_passing, in_failing, claim, problem):
    old = Run(calls=[use("#b-1f9c", PAY, {selector: in_passing}, claim)])
    new = Run(calls=[use(selector, in_failing, claim=claim)])
    assert identity.new_selectors(old, new) == [selector]
    problems, swaps = identity.changed_steps(old, new, None)
    assert problem in problems[0] if problem else (problems, swaps) == ([], {("#b-1f9c", selector)})


def test_each_written_swap_has_to_be_one_that_was_seen():
    seen = {(f"#form-1f9c >> {part}", f"internal:role=form >> {part}") for part in ("a", "b")}
    form = ('page.locator("#form-1f9c")', 'page.getByRole("form")')
    assert identity.are_seen({form}, seen)
    assert not identity.are_seen({form, ('page.locator("#error")', 'page.locator("a")')}, seen)


def test_actions_and_expected_values_have_to_stay():
    click, check = use("#pay", PAY), use("#pay", PAY, claim=HAS_TEXT)
    for calls in (
        [check],
        [click, click, check],
        [click, use("#pay", PAY, claim="[]")],
        [check, click],
    ):
        assert identity.changed_steps(Run(calls=[click, check]), Run(calls=calls), None)[0]


@pytest.mark.parametrize(
    ("calls", "delays"),
    [
        ([{"kind": "look", "timeout": 5000}], [3000]),
        ([{"kind": "look", "timeout": 5000, "ms": 3000}], [1200]),
        ([{"kind": "look", "timeout": 1000, "expect_timeout": 1000}], [600]),
        ([{"kind": "sleep", "timeout": 2000}, {"kind": "sleep", "timeout": 2500}], [5500]),
        ([{"kind": "look", "timeout": 1000}], [600, 2000]),
    ],
    ids=["default", "slow server", "impatient project", "long sleeps", "short timeout"],
)
def test_delays_outlast_sleeps_but_not_a_sound_assertion(calls, delays):
    run = Run(calls=[Call(method="", **call) for call in calls], signs={"request"})
    plans = [plan_for({each: each.values[0]}) for each in conditions_for(run)]
    assert [plan["responses"] for plan in plans if "responses" in plan] == delays
    assert ({"throttle": 6} in plans) == ("ms" not in calls[0])


@pytest.mark.parametrize(
    ("clicked", "found", "strayed"),
    [("#pay", 1, False), ("#pay", 0, True), ("a >> nth=1", 1, True)],
)
def test_a_late_value_is_no_reason_to_doubt_steady_selectors(clicked, found, strayed):
    calls = [use(clicked, PAY), use("#total", None, claim=HAS_TEXT, failed=True, found=found)]
    assert identity.may_have_strayed(Run(calls=calls)) == strayed
