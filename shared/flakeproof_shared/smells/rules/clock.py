"""Readings of the real clock that decide an assertion."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_shared.smells import nodes
from flakeproof_shared.smells.checks import assertion_around, is_assertion, operands
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.parts import Part
from flakeproof_shared.smells.precautions import Precaution
from flakeproof_shared.syntax import text

_METHODS = re.compile(
    r"(utc)?now|today|(time|monotonic|perf_counter)(_ns)?|(local|gm|strf|hr)time|bigint|"
    r"currentTimeMillis|nanoTime|Date|DateTime|GregorianCalendar|getInstance|moment|dayjs"
)
_READINGS = re.compile(
    r"time\.\w+|(.*\.)?(datetime|date|timezone|arrow|pendulum|Timestamp)\.((utc)?now|today)|"
    r"(.*\.)?(System\.\w+|Calendar\.getInstance)|process\.hrtime(\.bigint)?|moment|dayjs|"
    r"(.*\.)?(Instant|(Local|Zoned|Offset)?(Date|Time|DateTime)|Year(Month)?|performance)\.now|"
    r"new (java\.util\.)?(Date|DateTime|GregorianCalendar)"
)
_ZONE = re.compile(r"(?i)tz|utc|zone")
_FROZEN = re.compile(
    rb"(?i:freez|frozen|time_?machine|fake_?time|mock_?date|timekeeper)|setSystemTime|"
    rb"mock\.timers|clock\.(install|setFixedTime)|cy\.clock|setCurrentMillisFixed|Date(\.now)?\s*=[^=]|"
    rb"(patch|setattr|spyOn|stub|mockStatic)[.(][^\n]{0,80}([tT]ime\b|[dD]ate\b|now\b|Instant)"
)
# Functions that hand a time back in another form.
_CONVERSIONS = re.compile(
    r"int|float|str|round|abs|floor|ceil|approx|between|format|strftime|String|Number|Date|"
    r"valueOf|to(Millis|Seconds)|of\w+|timedelta"
)


def asserted_readings(outline: Outline) -> Iterator[Node]:
    frozen = Precaution(outline, _FROZEN)
    uses: dict[Part, dict[str, list[Node]]] = {}
    for call in outline.calling(_METHODS):
        test = call.test
        if not test or not _is_reading(call) or frozen.covers(call):
            continue
        if _is_overwritten(call, outline) or (
            not assertion_around(call, outline)
            and nodes.is_in_text(call.node, call.statement().node)
        ):
            continue
        if test not in uses:
            uses[test] = defaultdict(list)
            for name in nodes.variables(test.node):
                uses[test][text(name)].append(name)
        if _decides(call, uses[test], outline):
            yield call.node


def _is_reading(call: Part) -> bool:
    given = nodes.arguments(call.node)[call.method == "strftime" :]
    zoned = call.method in ("now", "getInstance") and all(_ZONE.search(text(arg)) for arg in given)
    return bool(_READINGS.fullmatch(call.name)) and (not given or zoned)


def _is_overwritten(reading: Part, outline: Outline) -> bool:
    """A calendar or a date that is only made to be set to another time."""
    holder = reading.parent
    if not reading.test or not holder or holder.kind != "assignment":
        return False
    setter = rb"\b%s\.(set|clear|setTime(InMillis)?|setFullYear)\(" % re.escape(
        holder.name.encode()
    )
    return outline.says(reading.test, re.compile(setter))


def _decides(reading: Part, uses: dict[str, list[Node]], outline: Outline) -> bool:
    """Whether it reaches an assertion, by way of variables, without being the code's input too."""
    waiting = [(reading.node, reading.parent)]
    holder = reading.parent
    plain = {text(reading.node)}
    if (
        holder
        and holder.kind == "assignment"
        and nodes.field(holder.node, "right", "value") == reading.node
    ):
        plain.add(holder.name)
    followed: set[str] = set()
    asserted = False
    while waiting:
        node, user = waiting.pop()
        while user and user.kind == "call" and not _consumes(user, node, outline):
            user = user.parent
        if not user:
            continue
        if is_assertion(user, outline):
            whole = assertion_around(user, outline) or user
            asserted |= _depends_on(whole, node, text(node) in plain)
        elif user.kind == "call":
            if not re.search(r"(?i)print|log|console|fail", user.name):
                return node == reading.node and _is_judged_as_is(reading, user, outline)
        elif user.kind in ("assignment", "update") and user.name not in followed:
            if user.name != user.root:
                return False
            if nodes.holds(nodes.field(user.node, "right", "value"), node):
                followed.add(user.name)
                later = [use for use in uses[user.name] if use.start_byte >= user.end]
                waiting += [(use, outline.at(use.start_byte)) for use in later]
        elif user.kind == "loop" and nodes.holds(nodes.field(user.node, "condition"), node):
            return False  # the deadline of a poll
    return asserted


def _consumes(call: Part, node: Node, outline: Outline) -> bool:
    given = nodes.holds(nodes.field(call.node, "arguments"), node)
    return is_assertion(call, outline) or (given and not _CONVERSIONS.fullmatch(call.method))


def _depends_on(assertion: Part, node: Node, as_read: bool) -> bool:
    given = operands(assertion)
    if not any(nodes.holds(operand, node) for operand in given):
        return False  # only in the message
    if any(assertion.within("loop")) and re.search(r"(?i)deadline|timeout", text(assertion.node)):
        return False
    # That one moment comes before another holds on any machine, at any date.
    written = " ".join([assertion.name, *map(text, given)])
    ordered = re.search(r"[<>]|Less|Greater|Between|Before|After|least|most|above|below", written)
    return not (as_read and ordered and not re.search(r"\b\d|[-+]|[A-Z_]{4}", written))


def _is_judged_as_is(reading: Part, call: Part, outline: Outline) -> bool:
    """`assert greeting(now()) == "Good morning"`, but not a time at a safe distance from now."""
    assertion = assertion_around(call, outline)
    if not assertion or reading.node not in nodes.values(call.node):
        return False
    return any(operand.type in nodes.STRINGS for operand in operands(assertion))
