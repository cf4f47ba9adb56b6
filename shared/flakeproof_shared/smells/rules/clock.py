"""Readings of the real clock that decide an assertion."""

import re
from bisect import bisect_left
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
    rb"(?i:(?<!Object\.)freez|frozen(?!set|=)|time_?machine|fake_?time|mock_?date|timekeeper)|setSystemTime|"
    rb"mock\.timers|clock\.(install|setFixedTime)|cy\.clock|setCurrentMillisFixed|Date(\.now)?\s*=[^=]|"
    rb"(patch|setattr|spyOn|stub|mockStatic)[.(][^\n]{0,80}([tT]ime\b|[dD]ate\b|now\b|Instant)"
)
# Functions that hand a time back in another form.
_CONVERSIONS = re.compile(
    r"int|float|str|round|abs|floor|ceil|approx|between|format|strftime|String|Number|Date|"
    r"valueOf|to(Millis|Seconds)|of\w+|timedelta"
)
_CALENDAR_CONDITION = re.compile(
    rb"(?i)\.(get|iso)?(hours?|(week)?day(OfWeek)?|month|(full)?year)(\(\))? *"
    rb"(([<>]=?|[=!]==?) *\d|in )"
)
_SETTER = re.compile(r"\.(set|clear|setTime(InMillis)?|setFullYear)")
_MOST_USES = 100
_ORDERED = re.compile(r"[<>]|Less|Greater|Between|Before|After|least|most|above|below|within")
_ROUGH = re.compile(r"approx|Almost|Close")
_MEASURE = re.compile(r"(?<!\[)\b\d|[-+]|[A-Z_]{4}")
_AMPLE = re.compile(r"(?i)minutes|hours|days|\b(60|3600|86400)(_?000)?\b")


def asserted_readings(outline: Outline) -> Iterator[Node]:
    frozen = Precaution(outline, _FROZEN)
    uses: dict[Node, dict[str, list[Node]]] = {}
    for call in outline.calling(_METHODS):
        in_helper = not call.test and call.function and call.function.role != "suite"
        if in_helper or not _is_reading(call):
            continue
        if frozen.covers(call) if call.test else frozen.covers_from_outside(call):
            continue
        if _is_filler(call, outline) or _is_overwritten(call, outline):
            continue
        scope = call.test.node if call.test else outline.root
        if scope not in uses:
            uses[scope] = defaultdict(list)
            for name in nodes.variables(scope):
                uses[scope][text(name)].append(name)
        if _decides(call, uses[scope], outline):
            yield call.node


def _is_reading(call: Part) -> bool:
    given = nodes.arguments(call.node)[call.method == "strftime" :]
    zoned = call.method in ("now", "getInstance") and all(_ZONE.search(text(arg)) for arg in given)
    return bool(_READINGS.fullmatch(call.name)) and (not given or zoned)


def _is_filler(reading: Part, outline: Outline) -> bool:
    """Part of a unique name, or one field of a record."""
    statement, holder = reading.statement(), reading.node.parent
    if is_assertion(statement, outline):
        return False
    in_record = holder and holder.type in ("pair", "array", "list")
    is_day = reading.method == "today" or "LocalDate." in reading.name
    return in_record or (not is_day and nodes.is_in_text(reading.node))


def _is_overwritten(reading: Part, outline: Outline) -> bool:
    """A calendar or a date that is only made to be set to another time."""
    holder = reading.parent
    if not reading.test or not holder or holder.kind != "assignment":
        return False
    following = outline.between(holder.end, reading.test.end)
    return any(_SETTER.fullmatch(part.name.removeprefix(holder.name)) for part in following)


def _decides(reading: Part, uses: dict[str, list[Node]], outline: Outline) -> bool:
    """Whether it reaches an assertion, by way of variables, without being the code's input too."""
    waiting = [(reading.node, reading.parent)]
    holder = reading.statement()
    plain = {text(reading.node)}
    assigned = text(nodes.field(holder.node, "right", "value")).removeprefix(text(reading.node))
    if holder.kind == "assignment" and assigned in ("", ".valueOf()", ".getTime()"):
        plain.add(holder.name)
    mentions = [reading.node, *(use for name in plain for use in uses.get(name, [])[:_MOST_USES])]
    if reading.test and any(
        _CALENDAR_CONDITION.match(outline.source, use.end_byte) for use in mentions
    ):
        return True  # the hour or the day is compared with a number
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
            if not re.search(r"(?i)print|\blog(ger|ging)?\.|console\.", user.name):
                return node == reading.node and _is_judged_as_is(reading, user, outline)
        elif user.kind in ("assignment", "update") and user.name not in followed:
            if user.name != user.root:
                return False
            if nodes.holds(nodes.field(user.node, "right", "value"), node):
                followed.add(user.name)
                first = bisect_left(uses[user.name], user.end, key=lambda use: use.start_byte)
                later = uses[user.name][first : first + _MOST_USES]
                waiting += [(use, outline.at(use.start_byte)) for use in later]
        elif user.kind == "loop" and nodes.holds(nodes.field(user.node, "condition"), node):
            return False  # the deadline of a poll
    return asserted


def _consumes(call: Part, node: Node, outline: Outline) -> bool:
    given = nodes.holds(nodes.field(call.node, "arguments"), node)
    # A variable that is formatted is more often the input of a formatter under test.
    converts = _CONVERSIONS.fullmatch(call.method) and (
        call.method != "format" or node.type in nodes.CALLS
    )
    return is_assertion(call, outline) or (given and not converts)


def _depends_on(assertion: Part, node: Node, as_read: bool) -> bool:
    given = operands(assertion)
    if not any(nodes.holds(operand, node) for operand in given):
        return False  # only in the message
    if any(assertion.within("loop")) and re.search(r"(?i)deadline|timeout", text(assertion.node)):
        return False
    written = " ".join([assertion.name, *map(text, given)])
    ordered = _ORDERED.search(written)
    if (ordered or _ROUGH.search(written)) and _AMPLE.search(text(assertion.node)):
        return False
    # That one moment comes before another holds on any machine, at any date.
    return not (as_read and ordered and not _MEASURE.search(written))


def _is_judged_as_is(reading: Part, call: Part, outline: Outline) -> bool:
    """`assert greeting(now()) == "Good morning"`, but not a time at a safe distance from now."""
    assertion = assertion_around(call, outline)
    if not assertion or reading.node not in nodes.values(call.node):
        return False
    if call.name.startswith("new ") or re.search(
        r"(?i)null|none|defined|instance|type|throw", assertion.name + call.name
    ):
        return False
    return all(node == call.node or nodes.is_literal(node) for node in operands(assertion))
