"""A file as a list of statements, each with a key that a sound repair leaves as it is."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from flakeproof_healer.playwright.code import calls
from flakeproof_healer.playwright.code.assertions import (
    OPPOSITES,
    WEB_FIRST,
    Assertion,
    assertion_in,
    web_first,
)
from flakeproof_shared.smells import nodes
from flakeproof_shared.syntax import text, walk

_LAYOUT = {",", ";", "comment", "type_annotation", "empty_statement"}
_TARGET = "LOCATOR"
_INERT = {"page", "context", "request", "browser", "browserName", "baseURL"}


@dataclass
class Statement:
    node: Node
    within: tuple[str, ...]
    """The keys of the tests, functions, conditions, loops and handlers around it."""
    is_retried: bool = False
    words: list[str] = field(default_factory=list)
    """Without layout, nested blocks, locators and timeouts."""
    targets: list[str] = field(default_factory=list)
    timeouts: dict[str, float] = field(default_factory=dict)
    """By how they are written. One that cannot be read is infinite."""
    blocks: list[Node] = field(default_factory=list)
    assertion: Assertion | None = None

    @property
    def key(self) -> str:
        return " ".join(self.words)

    @property
    def waits(self) -> bool:
        return bool(self.timeouts or (self.assertion and self.assertion.matcher in WEB_FIRST))

    @property
    def is_sleep(self) -> bool:
        return calls.sleep_in(self.node) is not None

    @property
    def is_declaration(self) -> bool:
        return self.node.type in calls.DECLARATIONS

    def own_nodes(self) -> Iterator[Node]:
        waiting = [self.node]
        while waiting:
            yield (node := waiting.pop())
            waiting += [each for each in reversed(node.named_children) if each not in self.blocks]


class Reader:
    def __init__(self, selector_names: Collection[str] = ()) -> None:
        """Constants with these names hold selectors."""
        self._selector_names = selector_names

    def statements(self, block: Node, within: tuple[str, ...] = ()) -> Iterator[Statement]:
        for node in nodes.children(block):
            for each in self._parts(node, within):
                yield each
                for number, inner in enumerate(each.blocks):
                    yield from self.statements(inner, (*within, f"{each.key} {number}"))

    def _parts(self, node: Node, within: tuple[str, ...]) -> Iterator[Statement]:
        if node.type in _LAYOUT:
            return
        call, assertion = calls.expression_of(node), assertion_in(node)
        is_awaited = text(node).startswith("await")
        given = nodes.arguments(call) if call and calls.name(call) else []
        callback = None
        if assertion and assertion.matcher == "toPass" and not assertion.is_negated:
            callback = assertion.subject if calls.name(assertion.start) == "expect" else None
        elif call and nodes.dotted(call) == "test.step" and len(given) == 2:
            callback = given[1]
        body = nodes.field(callback, "body") if callback else None
        if is_awaited and body and body.type == "statement_block":
            # A step around statements changes nothing, and `toPass` only retries them.
            for each in self.statements(body, within):
                for options in given if assertion else ():
                    self._note_timeout(each, options)
                yield replace(each, is_retried=each.is_retried or bool(assertion))
        elif is_awaited and call and nodes.dotted(call) == "Promise.all" and len(given) == 1:
            for part in nodes.children(given[0]) if given[0].type == "array" else given:
                yield self._read(Statement(part, within, words=["await"]), part)
        elif assertion:
            yield self._claim(Statement(node, within, assertion=assertion), assertion)
        else:
            yield self._read(Statement(node, within), node)

    def _claim(self, into: Statement, written: Assertion) -> Statement:
        into.is_retried = calls.name(written.start) == "poll"
        is_floating = not written.is_awaited and (into.is_retried or written.matcher in WEB_FIRST)
        claim = web_first(written) or written
        words = into.words
        words += ["floating"] * is_floating + ["soft"] * (calls.name(written.start) == "soft")
        words += ["await"] * (
            claim.is_awaited and claim.matcher not in WEB_FIRST and not into.is_retried
        )
        words.append("expect")
        if claim.matcher in WEB_FIRST:
            self._target(into, claim.subject, claim.selector)
        else:
            self._subject(into, claim)
        words += ["not"] * (claim.is_negated != (claim.matcher in OPPOSITES))
        words.append(OPPOSITES.get(claim.matcher, claim.matcher))
        for expected in claim.expected:
            self._read(into, expected)
        for options in nodes.arguments(written.start)[1:]:
            self._note_timeout(into, options)
        return into

    def _subject(self, into: Statement, claim: Assertion) -> None:
        """The same whether it is read into a variable, awaited in place, or polled."""
        start, values = len(into.words), dict(claim.sources)
        self._read(into, claim.subject, values)
        if claim.is_one_shot or into.is_retried:
            into.words[start:] = [w for w in into.words[start:] if w not in ("await", "(", ")")]

    def _read(
        self, into: Statement, node: Node, values: dict[Node, Node] | None = None
    ) -> Statement:
        owner = nodes.receiver(node) if calls.name(node) else None
        key = text(nodes.field(node, "name", "key"))
        value = nodes.field(node, "value")
        if node.type in _LAYOUT or self._is_only_patience(into, node):
            return into
        if values and node in values:
            self._read(into, nodes.field(values[node], "value") or values[node])
        elif node.type in calls.BLOCKS:
            into.blocks.append(node)
            into.words.append("{}")
        elif calls.is_locator(node):
            self._target(into, node)
        elif owner and calls.name(node) in calls.INPUTS | calls.READS - {"all", "url", "title"}:
            selector = calls.selector_of(node)
            self._target(into, owner, selector)
            into.words.append(calls.name(node))
            for each in nodes.arguments(node):
                if each != selector:
                    self._read(into, each, values)
        elif calls.name(node) == "waitForSelector" and owner and (one := calls.selector_of(node)):
            self._target(into, owner, one)
            into.words.append("waitFor")
            for each in nodes.arguments(node)[1:]:
                self._read(into, each)
        elif key in self._selector_names and value and value.type == "string":
            into.words += [key, _TARGET]
            into.targets.append(_spelling(value))
        elif node.type == "formal_parameters" and _names_fixtures(node):
            # Any other fixture runs code of the project's, such as a mock.
            into.words += ["(", *sorted(set(re.findall(r"[\w$]+", text(node))) - _INERT), ")"]
        elif node.type in ("string", "template_string", "regex") or not node.children:
            into.words.append(_spelling(node))
        else:
            for child in node.children:
                if not (node.type == "object" and _is_patience(child)):
                    self._read(into, child, values)
        return into

    def _is_only_patience(self, into: Statement, node: Node) -> bool:
        is_options = node.type == "object" and node.parent and node.parent.type == "arguments"
        self._note_timeout(into, node)
        return bool(is_options and node.named_children) and all(
            map(_is_patience, nodes.children(node))
        )

    def _note_timeout(self, into: Statement, options: Node) -> None:
        if timeout := calls.timeout_of(options):
            length = calls.milliseconds(nodes.field(timeout, "value"))
            into.timeouts[_spelling(timeout)] = length or math.inf

    def _target(self, into: Statement, owner: Node, selector: Node | None = None) -> None:
        value = calls.value_of(owner)
        target = _spelling(value if calls.is_locator(value) else owner)
        into.targets.append(f"{target}.locator({_spelling(selector)})" if selector else target)
        into.words.append(_TARGET)


def _is_patience(option: Node) -> bool:
    """Of a call to Playwright. In a value that is expected, `timeout` is data like any other."""
    call = option.parent.parent.parent if option.parent and option.parent.parent else None
    waits = calls.INPUTS | calls.READS | WEB_FIRST | {"goto", "reload", "toHaveScreenshot"}
    is_ours = calls.name(call) in waits or calls.name(call).startswith("waitFor")
    return is_ours and text(nodes.field(option, "key") or option) in ("timeout", "useInnerText")


def _names_fixtures(parameters: Node) -> bool:
    kinds = {"formal_parameters", "required_parameter", "object_pattern"}
    names = {"shorthand_property_identifier_pattern"}
    return all(node.type in kinds | names for node in walk(parameters))


def _spelling(node: Node) -> str:
    if node.type == "string":
        return '"' + text(node)[1:-1].replace("\\'", "'").replace('\\"', '"') + '"'
    if node.type in ("template_string", "regex") or not node.children:
        return text(node)
    return "".join(_spelling(child) for child in node.children if child.type not in _LAYOUT)
