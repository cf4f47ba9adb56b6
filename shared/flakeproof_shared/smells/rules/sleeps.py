"""Waiting for a fixed time."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_shared.smells import nodes
from flakeproof_shared.smells.checks import is_assertion, is_meant_to_fail
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.parts import Part
from flakeproof_shared.smells.precautions import Precaution
from flakeproof_shared.smells.roles import parameters
from flakeproof_shared.syntax import text

_METHODS = re.compile(r"(?i).*sleep.*|wait_?for_?timeout|q?wait|delay|pause|setTimeout|parkNanos")
_IN_BROWSER = re.compile(r".*\.(waitForTimeout|wait_for_timeout)|(browser|driver)\.(pause|sleep)")
_SLEEPS = {
    "python": re.compile(
        r"((time|asyncio|trio|anyio|gevent|eventlet|curio|tornado\.gen)\.)?sleep|"
        r"qtbot\.wait|threading\.Event\(\)\.wait|.*\.qWait"
    ),
    "java": re.compile(
        r"(.*\.)?(Thread(\.currentThread\(\))?|\w*SECONDS|MINUTES|SystemClock|\w*Utils?|"
        r"Uninterruptibles|Selenide)\.sleep\w*|sleep(Quietly|Uninterruptibly)?|.*\.parkNanos"
    ),
    "javascript": re.compile(
        r"((\w*([uU]tils?|[hH]elpers?)|Bun|Promise|timers\w*|scheduler)\.)?(sleep|delay|wait|pause)|"
        r"((window|global|globalThis|timers\w*)\.)?setTimeout"
    ),
}
_FAKE_TIME = re.compile(
    rb"(?i:fake_?timers)|mock\.timers|clock(\(\))?\.install|autojump_clock|"
    rb"(patch|setattr|spyOn|stub)[^\n]{0,80}(sleep|setTimeout)"
)
_STAND_IN = re.compile(r"(?i)slow|fake|mock|stub|dummy|work|task|job|handle|sleep|delay|long|run")
_NOT_A_DURATION = {*nodes.STRINGS, "array", "object", "arrow_function", "function_expression"}


def fixed_sleeps(outline: Outline) -> Iterator[Node]:
    fake_time = Precaution(outline, _FAKE_TIME)
    for call in outline.calling(_METHODS):
        duration = _duration(call, outline)
        if not duration or duration.type in _NOT_A_DURATION or nodes.number(duration) == 0:
            continue
        if is_polling(call, outline):
            continue
        if _IN_BROWSER.fullmatch(call.name):
            yield call.node
        elif call.root == "cy" and call.method == "wait":
            if nodes.number(duration) or nodes.operator(duration) == "*":
                yield call.node
        elif (
            _SLEEPS[outline.language].fullmatch(call.name)
            and _holds_up_a_test(call, duration, outline)
            and not (fake_time.covers(call) if call.test else fake_time.covers_from_outside(call))
            and not is_meant_to_fail(call, outline)
        ):
            yield call.node


def is_polling(part: Part, outline: Outline) -> bool:
    """In a loop that ends on a condition."""
    for loop in part.within("loop"):
        condition = text(nodes.field(loop.node, "condition"))
        counted = loop.node.type not in ("while_statement", "do_statement")
        if not counted or re.search(r"&&|\|\||!|(?i:time|now)", condition):
            return True
        if any(inner.kind == "exit" for inner in outline.inside(loop)):
            return True
    return False


def _duration(call: Part, outline: Outline) -> Node | None:
    given = nodes.values(call.node)
    if call.method == "setTimeout" and not nodes.is_awaited(call.node):
        given = given[1:]
    return outline.value(given[0], call) if given else None


def _holds_up_a_test(call: Part, duration: Node, outline: Outline) -> bool:
    if call.method == "setTimeout" and not nodes.is_awaited(call.node):
        promise = call.function and call.function.parent
        if not promise or promise.name != "new Promise":
            return bool(call.test) and _goes_on_later(call, outline)
        if "reject" in text(call.node) or any(
            outer.method in ("race", "any") for outer in promise.within("call")
        ):
            return False
        if not re.fullmatch(
            r"\w+|\(\) *=> *\{?\s*\w+\(\);?\s*\}?", text(nodes.values(call.node)[0])
        ):
            return _goes_on_later(call, outline)
        call = promise
    if outline.language == "javascript":
        waited = nodes.is_awaited(call.node) or (call.parent and call.parent.kind == "exit")
        whole_body = call.function and nodes.field(call.function.node, "body") == call.node
        if not (waited or whole_body or (call.parent and call.parent.method == "then")):
            return False
    elif any(call.within("call", "assignment")):
        return False  # a coroutine, made to be awaited by something else
    if outline.is_step(call):
        return True
    helper = outline.runner(call)
    if not helper or helper.test or not nodes.number(duration) or _STAND_IN.search(helper.name):
        return False
    callers = outline.calls.get(helper.name, [])
    return any(outline.is_step(caller) and outline.helpers(caller) for caller in callers)


def _goes_on_later(timer: Part, outline: Outline) -> bool:
    """`setTimeout(done, 50)`, or a timer whose callback makes the assertions."""
    callback = text(nodes.values(timer.node)[0])
    inner = outline.inside(timer)
    if any(part.kind == "raise" or part.method in ("fail", "Error") for part in inner):
        return False  # a deadline
    if any(
        "done" in parameters(outer)
        for outer in timer.outwards()
        if outer.kind == "function" and not outer.role
    ):
        return False  # the callback of a stand-in, and not the test's
    return callback == "done" or any(
        (is_assertion(part, outline) or part.name == "done")
        and part.function
        and part.function.parent is timer
        for part in inner
    )
