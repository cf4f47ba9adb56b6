"""Judges how a patch changes the time that a test waits. More patience only hides a cause."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from flakeproof_healer.checks import short
from flakeproof_healer.playwright.code import calls
from flakeproof_healer.playwright.code.assertions import WEB_FIRST, web_first
from flakeproof_healer.playwright.code.statements import Statement
from flakeproof_healer.playwright.conditions import DEFAULT_EXPECT_TIMEOUT
from flakeproof_healer.playwright.vetting import Objection
from flakeproof_shared.syntax import text


@dataclass(frozen=True)
class Waiting:
    """One file's statements, before and after."""

    old: Sequence[Statement]
    new: Sequence[Statement]
    expect_timeout: float

    def sleeps(self) -> Iterator[Objection]:
        before, after = (
            Counter((s.within, text(s.node).rstrip(";")) for s in each if s.is_sleep)
            for each in (self.old, self.new)
        )
        for _, written in after - before:
            yield Objection(f"adds or changes a sleep: `{short(written)}`", only_hides=True)

    def kept(self, old: Statement, new: Statement, is_chance: bool) -> Iterator[Objection]:
        shown = f"`{short(text(old.node))}`"
        if self._is_more_patient(old, new):
            yield Objection(f"lengthens the timeout of {shown}", only_hides=True)
        if not (old.assertion and (web_first(old.assertion) or old.assertion).is_absence):
            return
        was, now = _waits_before(old, self.old), _waits_before(new, self.new)
        if any(each.is_sleep for each in was) and not now:
            yield Objection(f"no longer waits before {shown}, which then holds at once")
        # No delay brings it there, so it is no spinner. It may be an error that fades.
        if is_chance and not old.waits and (new.waits or new.is_retried or len(now) > len(was)):
            yield Objection(f"outwaits what {shown} finds in some runs", only_hides=True)

    def added(self, new: Statement, then: Statement | None, gave_up: bool) -> Iterator[Objection]:
        """`then` is the old statement that comes next, which `gave_up` when the test failed."""
        freed = self._freed(new)
        is_wait = new.waits or re.search(r"waitFor(?!Response|Request)|\bpoll\b", text(new.node))
        is_same = bool(then and then.waits and new.targets and new.targets == then.targets)
        # Any wait before a step that waits properly is a longer timeout in disguise.
        is_doubled = is_same or (is_wait and gave_up and not freed)
        allowed = max(self.expect_timeout + freed, DEFAULT_EXPECT_TIMEOUT)
        if is_doubled or max(new.timeouts.values(), default=0) > allowed:
            yield Objection(f"waits longer, with `{short(text(new.node))}`", only_hides=True)

    def _is_more_patient(self, old: Statement, new: Statement) -> bool:
        if old.timeouts == new.timeouts:
            return False
        if math.inf in old.timeouts.values():
            return True  # It cannot be read, so no other can be shown to be shorter.
        # An action's own default is somewhere in the configuration, or is no limit.
        is_check = bool(old.assertion or new.is_retried)
        was = max(old.timeouts.values(), default=self.expect_timeout if is_check else 0)
        now = max(new.timeouts.values(), default=self.expect_timeout if is_check else math.inf)
        least = DEFAULT_EXPECT_TIMEOUT if is_check and not old.waits else 0
        return now > max(was + self._freed(new), least)

    def _freed(self, new: Statement) -> float:
        """The time that a test no longer sleeps, it may wait."""
        before, after = (
            sum(min(calls.sleep_in(s.node) or 0, 60_000) for s in each if s.within == new.within)
            for each in (self.old, self.new)
        )
        return max(0, before - after)


def _waits_before(statement: Statement, statements: Sequence[Statement]) -> list[Statement]:
    """What lets time pass between the last action and this statement."""
    found = []
    index = next(n for n, each in enumerate(statements) if each is statement)
    for each in reversed(statements[:index]):
        claim = each.assertion
        is_wait = each.is_sleep or "waitFor" in each.key or re.fullmatch(r"await \w+", each.key)
        if each.within != statement.within or not (claim or is_wait or each.is_declaration):
            break
        if is_wait or (claim and claim.matcher in WEB_FIRST and not claim.is_absence):
            found.append(each)
    return found
