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
    r"(?P<false>(assert_?|is|toBe)?(false|falsy))|(?P<present>(assert)?(is)?Not(Null|None)|toBeDefined)|"
    r"(?P<absent>(assert(Is)?|is|toBe)(Null|None))"
)
_CHAI_PROPERTY = re.compile(rb"\.to(?:\.be)?\.(true|false|ok)\b")
_ABOUT_EQUALITY = re.compile(r"(?i)eq|reflex|ident|hash|compar|same|self|cmp|nan|order")
_TRIES_EQUALITY = re.compile(rb"hash|NotEqual|\.equals\(| != ")
_COUNTING = re.compile(rb"\bplan[(:]|expect\.(assertions|hasAssertions)\(")
_ARITHMETIC = re.compile(r"\d+( ?[-+*] ?\d+)*")
_TRUISM = re.compile(r"not False|!false|(len\([\w.]+\)|[\w.]+\.(length|size)(\(\))?) >= 0")


def constant_assertions(outline: Outline) -> Iterator[Node]:
    for part in outline.of("assert") + outline.of("call"):
        constant = part.function and is_assertion(part, outline) and _is_constant(part, outline)
        if constant and not _marks_a_path(part, outline):
            yield part.node


def _marks_a_path(assertion: Part, outline: Outline) -> bool:
    """The test counts its assertions, or fails on the other branch of this `if` or `try`."""
    if assertion.root == "t" or (assertion.test and outline.says(assertion.test, _COUNTING)):
        return True
    test = assertion.test or assertion
    node = assertion.node.parent
    for _ in range(4):
        if node and node.type in ("if_statement", "try_statement"):
            branches = outline.between(node.start_byte, node.end_byte)
            following = outline.between(node.end_byte, test.end)[:1]
            return any(always_fails(part, outline) for part in branches + following)
        node = node and node.parent
    return False


def _is_constant(assertion: Part, outline: Outline) -> bool:
    method = assertion.method or "assert"
    if method == "expect" and (chained := _CHAI_PROPERTY.match(outline.source, assertion.end)):
        method = chained[1].decode()
    if method == "assertThat" and len(nodes.values(assertion.node)) == 2:
        method = "assertEquals" if nodes.values(assertion.node) != operands(assertion) else ""
    claim = _CLAIMS.fullmatch(method)
    if not claim or any(assertion.within("call")) or re.search(r"\.not\b", assertion.name):
        return False
    own_library = re.search(r"\wAssert\.(is|not)", assertion.name)  # it is what is being tested
    if own_library or not (given := operands(assertion)):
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
    if claim["absent"]:
        return [text(node) for node in given] in (["null"], ["None"])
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
