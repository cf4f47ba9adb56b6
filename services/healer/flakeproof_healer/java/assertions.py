"""Lists the checks that a Java file makes, and what stands between them and a failure."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_healer.checks import Check
from flakeproof_healer.java.source import (
    BODIES,
    LOOPS,
    TYPES,
    arguments,
    calls,
    enclosing,
    find,
    modifiers,
    name_of,
    part,
    plain,
    statements,
)
from flakeproof_healer.python import assertions as python
from flakeproof_healer.splicing import ancestors

CHECK = re.compile(r"(assert|verify|expect|andExpect|check|fail)([A-Z_]\w*)?|then")
EQUALITIES = ("assertEquals", "assertArrayEquals", "assertIterableEquals")
# The types of helpers that decide, or that supply a test's parameters.
_JUDGING = re.compile(r"^boolean$|\bArguments\b|<Object\[\]>|^Object\[\]\[\]$")
_STATEMENTS = ("assert_statement", "throw_statement", "return_statement")
_SORTED = r"\.sorted\((?:Comparator\.comparing\((?:String::valueOf|Object::toString)\))?\)"
SEPARATORS = (", ", ",", "&", "; ", ";", "\\n", " ")
BRACKETS = r"|(?<=^[\\[{])|(?=[\\]}]$)"
"""Added to a separator, it also parts the brackets around a list from its elements."""
_SPLIT = f"(?:{'|'.join(map(re.escape, SEPARATORS))})(?:{re.escape(BRACKETS)})?"
# Each keeps every element, as often as it was there.
_ORDERLESS = [
    rf"(.+)\.stream\(\){_SORTED}\.(?:collect\((?:Collectors\.)?toList\(\)\)|toList\(\))",
    rf'Arrays\.stream\((.+)\.split\("{_SPLIT}", -1\)\){_SORTED}\.toArray\(\)',
    rf"Arrays\.stream\((.+)\){_SORTED}\.toArray\(\)",
    r"new ObjectMapper\(\)\.readTree\((.+)\)",
    r"(?:new JsonParser\(\)\.parse|JsonParser\.parseString)\((.+)\)",
]
ANY_ORDER = {
    "containsExactly": "containsExactlyInAnyOrder",
    "containsExactlyElementsOf": "containsExactlyInAnyOrderElementsOf",
    "isEqualTo": "containsExactlyInAnyOrderElementsOf",
    "contains": "containsInAnyOrder",
    "arrayContaining": "arrayContainingInAnyOrder",
}


def checks(root: Node) -> list[Check]:
    return [
        Check(plain(node), _blind(node), scope_of(node), frozenset(guards(node)), node)
        for node in find(root, "method_invocation", *_STATEMENTS)
        if is_check(node)
    ]


def is_check(node: Node) -> bool:
    """Of a chain of calls, only the whole is one."""
    if node.type == "return_statement":
        method = enclosing(node, *BODIES)
        return method is not None and _is_judging(method)
    if node.type != "method_invocation":
        return node.type in _STATEMENTS
    if node.parent and node.parent.child_by_field_name("object") == node:
        return False
    # On an object, `checkOut` is most likely the product's.
    return any(
        CHECK.fullmatch(name_of(link))
        and not (re.match("[a-z]", part(link, "object")) and re.match("check|fail.", name_of(link)))
        for link in chain(node)
    )


def _is_judging(method: Node) -> bool:
    marks, kind = modifiers(method).keys(), part(method, "type")
    if _JUDGING.search(kind) or marks & {"Parameters", "DataPoints", "DataProvider"}:
        return True
    is_series = "static" in marks and re.search(r"Stream|List|Set|Collection|Itera|\[\]", kind)
    return bool(is_series) and b"MethodSource" in (list(ancestors(method))[-1].text or b"")


def chain(call: Node) -> list[Node]:
    """The calls of `a().b().c()`, from the first."""
    links = [call]
    while (inner := links[0].child_by_field_name("object")) and inner.type == call.type:
        links.insert(0, inner)
    return links


def is_about_order(statement: Node) -> bool:
    """Whether its test, or a method that it calls, is named for order or for sorting."""
    names = [scope_of(statement).rpartition(".")[2], *calls(statement)]
    return any(python.speaks_of_order(re.sub("(?=[A-Z])", "_", name)) for name in names)


def scope_of(node: Node) -> str:
    named = [n for n in (node, *ancestors(node)) if n.type in (*TYPES, "method_declaration")]
    return ".".join(map(name_of, reversed(named)))


def compared(call: Node) -> list[Node]:
    """The expected and the actual value of a check for equality, without its message."""
    values = arguments(call) if name_of(call) in EQUALITIES else []
    if len(values) != 3:
        return values if len(values) == 2 else []
    root = list(ancestors(call))[-1]
    is_new = any("org.junit.jupiter" in plain(n) for n in root.children if "import" in n.type)
    message = values[2 if is_new else 0]
    is_message = message.type in ("string_literal", "lambda_expression", "binary_expression")
    return [value for value in values if value != message] if is_message else []


def matched(call: Node) -> list[Node]:
    """The same for AssertJ's `isEqualTo`, and for Hamcrest's `is` and `equalTo`."""
    links = chain(call)
    given = arguments(links[0]) if name_of(links[0]) == "assertThat" else []
    if len(links) == 2 and len(given) == 1 and name_of(call) == "isEqualTo":
        return [*arguments(call), *given]
    if len(links) > 1 or len(given) < 2:
        return []
    expected = given[-1]
    while name_of(expected) in ("is", "equalTo") and len(arguments(expected)) == 1:
        expected = arguments(expected)[0]
    return [] if expected == given[-1] else [expected, given[-2]]


def is_retried(node: Node) -> bool:
    """Whether it is a lambda that Awaitility runs until it passes."""
    call = node.parent.parent if node.parent else None
    return call is not None and name_of(call) == "untilAsserted"


def _blind(node: Node) -> str:
    """The same for two checks that differ only in whether order counts."""
    if node.type != "method_invocation":
        return plain(node)
    if part(node, "object") == "JSONAssert" and len(values := arguments(node)) == 3:
        is_strict = plain(values[2]) in ("true", "JSONCompareMode.NON_EXTENSIBLE")
        return " == ".join(map(plain, values[:2])) if is_strict else plain(node)
    if sides := compared(node):
        return " == ".join(map(_unsorted, sides))
    text = plain(node)
    for side in matched(node):
        text = text.replace(plain(side), _unsorted(side))
    for exact, loose in ANY_ORDER.items():
        # AssertJ's own `contains` allows more elements. Hamcrest's has no dot before it.
        start = r"(?<![.\w])(?:Matchers\.)?" if exact in ("contains", "arrayContaining") else r"\."
        text = re.sub(rf"{start}(?:{exact}|{loose})\(", f" {loose}(", text)
    return text


def _unsorted(value: Node) -> str:
    text = plain(value)
    for pattern in _ORDERLESS:
        if wrapped := re.fullmatch(pattern, text):
            text = wrapped[1]
            break
    return text[1:-1] if text.startswith("(") and text.endswith(")") else text


def guards(node: Node) -> Iterator[str]:
    """What may keep it from running, or from failing the test."""
    for inner, outer in zip((node, *ancestors(node)), ancestors(node), strict=False):
        if outer.type in ("if_statement", "ternary_expression", "switch_expression"):
            is_else = outer.child_by_field_name("alternative") == inner
            yield "not " * is_else + plain(outer.child_by_field_name("condition") or outer)
        elif part(outer, "operator") in ("&&", "||") and inner != outer.children[0]:
            yield plain(outer.children[0]) + part(outer, "operator")
        elif outer.type in LOOPS:
            body = outer.child_by_field_name("body")
            yield " ".join(plain(each) for each in statements(outer) if each != body)
        elif outer.type.startswith("try") and inner.type != "finally_clause":
            yield from (f"{inner.type} {caught}" for caught in swallowed(outer))
        elif outer.type == "lambda_expression" and not is_retried(outer):
            call = enclosing(outer, "method_invocation", "object_creation_expression")
            yield f"a lambda for {name_of(call) if call else ''}"


def swallowed(attempt: Node) -> list[str]:
    """What a `try` catches without always failing."""
    found = []
    for clause in (child for child in attempt.children if child.type == "catch_clause"):
        body = statements(clause.child_by_field_name("body"))
        ends = bool(body) and (
            body[-1].type == "throw_statement" or calls(body[-1])[:1] == ["fail"]
        )
        if not ends or any(find(clause, "return_statement", "continue_statement")):
            found += [plain(kind) for kind in find(clause, "catch_type")][:1]
    return found
