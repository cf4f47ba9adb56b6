"""Decides, from runs in a browser, whether another locator names the same element."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flakeproof_healer.playwright.results import Call, Facts, Offer, Run
from flakeproof_healer.playwright.selectors import is_positional, looks_generated, names_in

Swaps = set[tuple[str, str]]
"""Each locator that is replaced, with its replacement."""


class Drift(NamedTuple):
    """A selector that missed its element in a failing run, though the element was there."""

    call: Call
    offers: list[Offer]
    """Locators that named it in both runs, the best first."""


def counterparts(passing: Run, failing: Run) -> Iterator[tuple[Call, Call]]:
    """Each use of a selector in the one run, with the same use in the other."""
    uses: dict[str, list[Call]] = {}
    for call in passing.calls:
        uses.setdefault(call.selector, []).append(call)
    seen = Counter[str]()
    for call in failing.calls:
        if call.selector and seen[call.selector] < len(uses.get(call.selector, [])):
            yield uses[call.selector][seen[call.selector]], call
        seen[call.selector] += 1


def twins_of(call: Call) -> list[Offer]:
    """The locators that named the very node that the call's own did."""
    element = call.element
    return [
        offer
        for offer in (element.offers if element else [])
        if element and (rival := element.rivals.get(offer.selector)) and rival.same
    ]


def _sound_offers(call: Call) -> list[Offer]:
    return [offer for offer in twins_of(call) if not _begs_the_question(call, offer.selector)]


def drift(passing: Run, failing: Run) -> Drift | None:
    """The first, since all that follows a wrong click may be wrong."""
    for good, bad in counterparts(passing, failing):
        if not (good.element and bad.element) or _is_reordered(good, bad):
            continue
        rivals = bad.element.rivals
        offers = [
            offer
            for offer in _sound_offers(good)
            if (rival := rivals.get(offer.selector))
            and not rival.same
            and _is_alike(good, rival.facts)
        ]
        # If a locator for it still agrees with the selector, the selector has not strayed.
        agrees = any(rivals[o.selector].same for o in _sound_offers(good) if o.selector in rivals)
        if offers and not agrees:
            offers.sort(key=lambda offer: _has_generated_name(offer.selector))
            return Drift(bad, offers)
    return None


def is_gone(good: Call, bad: Call) -> bool:
    """Nothing that named the element finds it. Another, such as an error, may be in its place."""
    if not (bad.failed and good.element and good.element.facts and bad.element) or bad.late:
        return False
    tag = good.element.facts.tag
    is_fewer = bad.element.tags.get(tag, 0) < good.element.tags.get(tag, 0)
    rivals = [bad.element.rivals.get(offer.selector) for offer in twins_of(good)]
    is_found = any(rival and _is_alike(good, rival.facts) for rival in rivals)
    is_replaced = _is_steady(bad.selector) and any(rivals)
    return not bad.element.count and not is_found and (is_fewer or is_replaced)


def may_have_strayed(failing: Run) -> bool:
    """Not if a step gave up on an element that it had found, and no selector looks unsteady."""
    call = failing.gave_up
    is_steady = all(_is_steady(each.selector) for each in failing.calls)
    return bool(call and not (call.found == 1 and is_steady))


def _is_steady(selector: str) -> bool:
    return not (is_positional(selector) or _has_generated_name(selector))


def _has_generated_name(selector: str) -> bool:
    return any(looks_generated(name.value) for name in names_in(selector))


def changed_steps(old: Run, new: Run, old_failing: Run | None) -> tuple[list[str], Swaps]:
    """What the patched test does differently, each continuing "it ...", and its proven swaps.

    If selectors differ, `old` passed with the new ones as rivals, and `new` was observed too.
    """
    before, after = _stages(old), _stages(new)
    if [s[0].method for s in before[1:]] != [s[0].method for s in after[1:]]:
        return ["changes which actions the test takes"], set()
    strayed = {id(good): bad for good, bad in counterparts(old, old_failing or Run())}
    problems, swaps = [], set()
    for ours, theirs in zip(before, after, strict=True):
        for call in (each for each in ours if each.selector):
            peers = [
                other
                for other in theirs
                if other.kind == call.kind and (other.claim == call.claim or not call.claim)
            ]
            if any(other.selector == call.selector for other in peers):
                continue
            twins = [other for other in peers if _is_twin(call, other)]
            if not twins:
                problems.append(f"no longer uses the element that {call.selector} names")
            elif _begs_the_question(call, twins[0].selector):
                problems.append(f"finds {call.selector} by the very text that it checks")
            elif is_positional(twins[0].selector):
                problems.append(f"picks the element that {call.selector} names by its position")
            elif id(call) in strayed and _is_reordered(call, strayed[id(call)]):
                problems.append(f"no longer checks what is at {call.selector}")
            else:
                swaps.add((call.selector, twins[0].selector))
    return list(dict.fromkeys(problems)), swaps


def are_seen(written: Swaps, seen: Swaps) -> bool:
    """Whether each swap in the code is one of those that the browser has proven."""

    def fits(code: str, selector: str) -> bool:
        plain = [each for each in code.split('"')[1::2] if not re.search(r"\\|\$\{", each)]
        return all(word in selector for each in plain for word in re.findall(r"\w+", each))

    return len(written) <= len(seen) and all(
        any(fits(was, old) and fits(now, new) for old, new in seen) for was, now in written
    )


def new_selectors(old: Run, new: Run) -> Sequence[str]:
    """None, unless an old one has gone out of use somewhere."""
    before, after = (
        {
            (number, call.selector)
            for number, stage in enumerate(_stages(run))
            for call in stage
            if call.selector
        }
        for run in (old, new)
    )
    return sorted({selector for _, selector in after - before}) if before - after else []


def _stages(run: Run) -> list[list[Call]]:
    """Each action, with the looks at the page that follow it."""
    stages: list[list[Call]] = [[]]
    for call in run.calls:
        if call.is_action:
            stages.append([])
        if call.kind != "sleep" and not call.failed:
            stages[-1].append(call)
        elif call.is_action:
            stages.pop()
    return stages


def _is_twin(old: Call, new: Call) -> bool:
    rival = old.element.rivals.get(new.selector) if old.element else None
    if not (old.element and rival and rival.same and new.element):
        return False
    return _is_alike(old, new.element.facts) if old.element.facts else not new.element.facts


def _is_alike(call: Call, other: Facts | None) -> bool:
    """Between two runs no node is the same, so it takes the same test id, or the same words."""
    own = call.element.facts if call.element else None
    if not (own and other) or own.tag != other.tag:
        return False
    if own.test_id and own.test_id == other.test_id:
        return True
    masked = {re.sub(r"\b(?=[a-f]*\d)[\da-f]+|\d+", "0", each.name) for each in (own, other)}
    is_renamed = own.test_id != other.test_id and not looks_generated(own.test_id)
    return not is_renamed and len(masked) == 1


def _is_reordered(good: Call, bad: Call) -> bool:
    """A check of what comes first in a list has met another entry: that is its very point."""
    if good.kind != "look" or not (good.element and bad.element):
        return False
    ours, theirs = good.element.facts, bad.element.facts
    if not (ours and theirs) or ours.shape != theirs.shape or ours.text == theirs.text:
        return False
    return ours.tag in ("li", "tr", "td", "option") or (
        good.element.tags.get(ours.tag) == bad.element.tags.get(ours.tag)
    )


def _begs_the_question(call: Call, selector: str) -> bool:
    """To find an element by its text, and then check its text, checks less."""
    is_text = call.method in ("textContent", "innerText", "innerHTML", "$$eval") or re.match(
        r'\["to\.\w+\.text', call.claim
    )
    by_text = re.compile(r"text=|:(has-)?text|\[name=|^[\"']|text\(\)")
    return bool(is_text and by_text.search(selector) and not by_text.search(call.selector))
