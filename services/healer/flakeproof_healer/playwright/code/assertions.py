"""Assertions, and the web-first form of one that reads the page only once."""

import json
from dataclasses import dataclass, replace

from tree_sitter import Node

from flakeproof_healer.playwright.code.calls import (
    DECLARATIONS,
    LOCATORS,
    PURE,
    READS,
    calls_in,
    declarator_of,
    expression_of,
    name,
    selector_of,
    statement_of,
)
from flakeproof_healer.splicing import Splice, spliced
from flakeproof_shared.smells.nodes import arguments, bare, children, field, receiver, variables
from flakeproof_shared.syntax import text, walk

_EQUALS = ("toBe", "toEqual", "toStrictEqual")
_BY_READ = {
    **dict.fromkeys(("textContent", "innerText"), "toHaveText"),
    **dict.fromkeys(("allTextContents", "allInnerTexts"), "toHaveText"),
    "inputValue": "toHaveValue",
    "getAttribute": "toHaveAttribute",
    "count": "toHaveCount",
    "title": "toHaveTitle",
    "url": "toHaveURL",
}
_STATES = {"isVisible", "isHidden", "isEnabled", "isDisabled", "isChecked", "isEditable"}
OPPOSITES = {"toBeHidden": "toBeVisible", "toBeDisabled": "toBeEnabled"}
WEB_FIRST = {
    *_BY_READ.values(),
    *(f"toBe{state[2:]}" for state in _STATES),
    *("toContainText", "toBeAttached", "toBeEmpty", "toBeFocused", "toBeInViewport"),
    *("toHaveClass", "toContainClass", "toHaveCSS", "toHaveId", "toHaveValues"),
}


@dataclass(frozen=True)
class Assertion:
    """`expect(subject, message).not.matcher(expected)`, as a statement of its own."""

    statement: Node
    start: Node
    """The call of `expect`, `expect.soft` or `expect.poll`."""
    subject: Node
    is_negated: bool
    matcher: str
    expected: list[Node]
    selector: Node | None = None
    """If the subject is a page, and this selects within it."""
    by_inner_text: bool = False

    @property
    def is_awaited(self) -> bool:
        first = children(self.statement)[0]
        return first.type == "await_expression" or self.statement.type == "return_statement"

    @property
    def is_absence(self) -> bool:
        """It also holds before anything has happened."""
        is_none = self.matcher == "toHaveCount" and [text(e) for e in self.expected[:1]] == ["0"]
        return self.is_negated != (is_none or self.matcher in ("toBeHidden", "toBeEmpty"))

    @property
    def sources(self) -> list[tuple[Node, Node]]:
        """Each variable in the subject that was only just read, with its declarator."""
        found = []
        for variable in variables(self.subject):
            declarator = declarator_of(variable)
            value = declarator and field(declarator, "value")
            if declarator and value and _looks(value) and self._follows(statement_of(declarator)):
                found.append((variable, declarator))
        return found

    @property
    def reading(self) -> str:
        """The subject, with those variables written out."""
        base = self.subject.start_byte
        splices = []
        for variable, declarator in self.sources:
            value = text(field(declarator, "value"))
            is_used = variable.parent and variable.parent.type != "arguments"
            value = f"({value})" if is_used and variable != self.subject else value
            splices.append(Splice(variable.start_byte - base, variable.end_byte - base, value))
        return spliced(self.subject.text or b"", splices).decode(errors="replace")

    @property
    def parts(self) -> list[Node]:
        return [self.subject, *(declarator for _, declarator in self.sources)]

    @property
    def is_one_shot(self) -> bool:
        is_waiting = self.matcher in WEB_FIRST or name(self.start) == "poll"
        return not is_waiting and any(map(_looks, self.parts))

    @property
    def only_reads(self) -> bool:
        names = {name(call) for part in self.parts for call in calls_in(part)}
        return names <= READS | LOCATORS | PURE

    def _follows(self, declaration: Node) -> bool:
        """With nothing in between that could change the page."""
        node = self.statement.prev_named_sibling
        while node and node != declaration:
            is_inert = node.type in DECLARATIONS and all(
                name(call) in READS | LOCATORS | PURE for call in calls_in(node)
            )
            if not (is_inert or node.type == "comment" or assertion_in(node)):
                return False
            node = node.prev_named_sibling
        return node is not None


def _looks(node: Node) -> bool:
    return any(each.type == "await_expression" or name(each) == "url" for each in walk(node))


def assertion_in(statement: Node) -> Assertion | None:
    call = expression_of(statement)
    start = receiver(call) if call and name(call) else None
    is_negated = bool(start and text(field(start, "property")) == "not")
    start = field(start, "object") if start and is_negated else start
    if not (call and start and name(start) and arguments(start)):
        return None
    if text(field(start, "function")) not in ("expect", "expect.soft", "expect.poll"):
        return None
    subject = arguments(start)[0]
    if name(start) == "poll" and subject.type == "arrow_function":
        subject = field(subject, "body") or subject
        only = children(subject) if subject.type == "statement_block" else []
        if len(only) == 1 and only[0].type == "return_statement":
            subject = expression_of(only[0]) or subject
    return Assertion(statement, start, subject, is_negated, name(call), arguments(call))


def web_first(assertion: Assertion) -> Assertion | None:
    """The assertion that waits for what this one checks once, if Playwright has one."""
    read = bare(assertion.subject)
    if name(read) == "trim" and (inner := receiver(read)):
        read = inner
    for variable, declarator in assertion.sources:
        if variable == read:
            read = bare(field(declarator, "value") or read)
    if name(read) == "trim" and (inner := receiver(read)):
        read = inner
    owner, selector = receiver(read), selector_of(read)
    given = [each for each in arguments(read) if each != selector]
    if not owner or assertion.matcher in WEB_FIRST or len(given) != (name(read) == "getAttribute"):
        return None
    if name(read) in ("url", "title") and "page" not in text(owner).lower():
        return None
    new = replace(assertion, subject=owner, selector=selector)
    expected = assertion.expected[0] if len(assertion.expected) == 1 else None
    if name(read) in _STATES:
        word = text(expected) if assertion.matcher in _EQUALS else assertion.matcher
        if word not in ("true", "false", "toBeTruthy", "toBeFalsy"):
            return None
        is_negated = assertion.is_negated != (word in ("false", "toBeFalsy"))
        return replace(new, matcher=f"toBe{name(read)[2:]}", is_negated=is_negated, expected=[])
    matcher = _BY_READ.get(name(read))
    if not (matcher and expected) or expected.type in ("null", "call_expression"):
        return None
    is_one_text = name(read) in ("textContent", "innerText")
    is_pattern = assertion.matcher == "toMatch" and expected.type == "regex"
    if is_one_text and assertion.matcher == "toContain":
        matcher = "toContainText"
    elif not (assertion.matcher in _EQUALS or is_pattern):
        return None
    by_inner_text = "innertext" in name(read).lower()
    return replace(new, matcher=matcher, expected=[*given, expected], by_inner_text=by_inner_text)


def quoted(value: str, quote: str) -> str:
    inner = json.dumps(value, ensure_ascii=False)[1:-1].replace('\\"', '"')
    return quote + inner.replace(quote, f"\\{quote}") + quote
