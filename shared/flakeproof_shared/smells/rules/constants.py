"""Assertions that cannot fail."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_shared.smells import nodes
from flakeproof_shared.smells.checks import always_fails, is_assertion, operands
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.parts import Part
from flakeproof_shared.smells.roles import title
from flakeproof_shared.syntax import text

_CLAIMS = re.compile(
    r"(?i)(?P<same>(assert_?)?((deep)?(strict)?equals?|eql?|same|is)|to(Be|(Strict)?Equal)|"
    r"is(EqualTo|SameAs))|(?P<true>assert_?|ok|(assert_?|is|toBe)?(true|truthy))|"
    r"(?P<false>(assert_?|is|toBe)?(false|falsy))|(?P<present>(assert)?(is)?Not(Null|None)|toBeDefined)"
)
_CHAI_PROPERTY = re.compile(rb"\.to(?:\.be)?\.(true|false|ok)\b")
_ABOUT_EQUALITY = re.compile(r"(?i)eq|reflex|ident|hash|compar|same|self|cmp|nan|order")
_TRIES_EQUALITY = re.compile(rb"hash|NotEqual|\.equals\(| != ")
_ARITHMETIC = re.compile(r"\d+( ?[-+*] ?\d+)*")
_TRUISM = re.compile(r"not False|!false|(len\([\w.]+\)|[\w.]+\.(length|size)(\(\))?) >= 0")


def constant_assertions(outline: Outline) -> Iterator[Node]:
    for part in outline.of("assert") + outline.of("call"):
        if part.function and is_assertion(part, outline) and _is_constant(part, outline):
            handler = part.parent if part.parent and part.parent.kind == "catch" else None
            tried = outline.inside(handler.parent) if handler and handler.parent else []
            # It may only fill the handler of an exception that the test does insist on.
            if not any(always_fails(other, outline) for other in tried):
                yield part.node


def _is_constant(assertion: Part, outline: Outline) -> bool:
    method = assertion.method or "assert"
    if method == "expect" and (chained := _CHAI_PROPERTY.match(outline.source, assertion.end)):
        method = chained[1].decode()
    claim = _CLAIMS.fullmatch(method)
    if not claim or any(assertion.within("call")) or re.search(r"\.not\b", assertion.name):
        return False
    if not (given := operands(assertion)):
        return False
    # Java's message comes first in JUnit 4, and last in JUnit 5.
    in_java = outline.language == "java"
    if claim["same"]:
        if not in_java or len(given) < 3:
            return _are_same(given[:2], assertion, outline)
        pairs = given[:2], given[1:]
        return all(map(nodes.is_literal, given)) and any(
            _are_same(pair, assertion, outline) for pair in pairs
        )
    if len(given) == 2 and given[0].parent and nodes.operator(given[0].parent):
        return bool(claim["true"]) and _are_same(given, assertion, outline)
    if claim["present"]:
        return all(
            nodes.is_literal(node) and not re.search("null|none|undef", node.type) for node in given
        )
    subject = given[in_java and len(given) == 2 and given[0].type in nodes.STRINGS]
    return subject.type == "false" if claim["false"] else _is_true(subject)


def _is_true(node: Node) -> bool:
    sides = nodes.children(node)
    if nodes.operator(node) in ("or", "||"):
        return any(side.type == "true" for side in sides)
    if nodes.operator(node) in ("<", ">") and len(sides) == 2:
        low, high = map(nodes.number, sides[:: 1 if nodes.operator(node) == "<" else -1])
        return low is not None and high is not None and low < high
    if node.type in nodes.STRINGS:
        return bool(nodes.unquoted(node))
    if node.type == "tuple":
        return bool(sides)
    return node.type == "true" or bool(nodes.number(node) or _TRUISM.fullmatch(text(node)))


def _are_same(pair: list[Node], assertion: Part, outline: Outline) -> bool:
    if len(pair) != 2:
        return False
    if text(pair[0]) != text(pair[1]):  # 1 + 1 == 2
        return any(map(nodes.operator, pair)) and all(_ARITHMETIC.fullmatch(text(n)) for n in pair)
    if nodes.is_literal(pair[0]):
        return True
    # `x == x` is a fair test of an equality method.
    test = assertion.test
    if not test or pair[0].type != "identifier":
        return False
    return not _ABOUT_EQUALITY.search(title(test)) and not outline.says(test, _TRIES_EQUALITY)
