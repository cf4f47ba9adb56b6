"""Orders that nothing promises: of a set, a directory or a table, and of the tests themselves."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_shared.smells import nodes
from flakeproof_shared.smells.checks import is_assertion, operands
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.parts import Part
from flakeproof_shared.smells.rules.state import leaked_variables
from flakeproof_shared.syntax import text

_ORDERED_TESTS = re.compile(
    r"@pytest\.mark\.(order\b|run\(|dependency\(.*depends|incremental)|"
    r"@TestMethodOrder\(.*OrderAnnotation|@Test\(.*dependsOn(Methods|Groups)",
    re.S,
)
# An order by name, or one at a time, is often mere habit. These show that it is needed.
_BY_NAME = re.compile(r"@(FixMethodOrder|TestMethodOrder)\((?!.*Random)")
_NUMBERED = re.compile(r"(test|step|stage)?_?(\d+|[a-zA-Z]_)\w*")
_UNORDERED = {
    "python": re.compile(
        r"set|frozenset|(os\.)?(listdir|scandir)|(.*\.)?([ir]?glob|iterdir|imap_unordered)"
    ),
    "java": re.compile(
        r"new (Concurrent|Identity|Weak)?Hash(Map|Set|table)|(Set|Map)\.(of|copyOf)|"
        r".*\.(newHash(Map|Set)|listFiles|getDeclared(Fields|Methods|Constructors)|getMethods)|"
        r"Files\.(list|walk)"
    ),
    "javascript": re.compile(
        r"((fs[ep]?|fs\.promises|fsPromises)\.)?(readdir(Sync)?|globSync|glob\.sync)|glob"
    ),
}
# These hand on the order of what they are called on or given.
_VIEWS = re.compile(r"keySet|values|entrySet|stream|map|filter|iter|iterator|fetchall")
_SEQUENCES = re.compile(
    r"list|tuple|str|repr|join|next|pop|toString|toArray|toList|collect|findFirst|get|"
    r"(new )?(Array|Linked)List|asList|toJson|writeValueAsString"
)
_IN_ORDER = re.compile(
    r"assert(_?(Equals?|ListEqual|SequenceEqual|TupleEqual|ArrayEquals|IterableEquals|That))?|"
    r"isEqualTo|containsExactly|to(Be|(Strict)?Equal)|(deep)?([sS]trict)?[eE]qual|eql"
)
# Most files have nothing unordered, and their assertions need no look.
_HINT = re.compile(
    rb"set\(|[=(] *\{|dir|glob|unordered|"
    rb"Hash|(Set|Map)\.|Files|getDeclared|getMethods|fetchall"
)
_QUERY = re.compile(r"(?is)\s*select\b(?!.*(order\s+by|count\())")


def assumed_orders(outline: Outline) -> Iterator[Node]:
    for annotation in outline.of("annotation"):
        written = text(annotation.node)
        if _ORDERED_TESTS.match(written) or (
            _BY_NAME.match(written)
            and sum(bool(_NUMBERED.fullmatch(test.name)) for test in outline.tests) > 1
        ):
            yield annotation.node
    for call in outline.calls.get("serial", []) + outline.calls.get("configure", []):
        settings = "".join(map(text, nodes.arguments(call.node)[:1]))
        serial = "describe." in call.name and (call.method == "serial" or "serial" in settings)
        if serial and any(leaked_variables(outline)):
            yield call.node
    if not _HINT.search(outline.source):
        return
    for part in outline.of("assert") + list(outline.calling(_IN_ORDER)):
        if part.test and is_assertion(part, outline) and _compares_in_order(part, outline):
            yield part.node


def _compares_in_order(assertion: Part, outline: Outline) -> bool:
    given = operands(assertion)
    if assertion.method == "containsExactly":
        return len(given) > 2 and _order_of(given[0], assertion, outline) is not None
    if len(given) < 2:
        return False
    if nodes.dotted(given[1]) == "contains" and len(nodes.values(given[1])) > 1:  # Hamcrest's
        return _order_of(given[0], assertion, outline) is not None
    for actual, expected in (given[:2], given[1::-1]):
        order = _order_of(actual, assertion, outline)
        if not order or _order_of(expected, assertion, outline):
            continue
        expected = outline.value(expected, assertion)
        if order == "item":
            # The only item is the first in any order.
            return nodes.is_literal(expected) and not _has_one_item(assertion, outline)
        if order == "sequence" and _has_several(expected):
            return True
    return False


def _order_of(node: Node, user: Part, outline: Outline, depth: int = 8) -> str | None:
    """An unordered `collection`, a `sequence` in its chance order, or an `item` of that."""
    written, node = node, outline.value(node, user)
    if not depth or (written != node and _is_sorted(written, user, outline)):
        return None
    if node.type in ("set", "set_comprehension"):  # small integers do keep their order
        items = nodes.children(node)
        return "collection" if len(items) > 1 and nodes.number(items[0]) is None else None
    if nodes.operator(node) in ("-", "&", "|", "^"):
        order = _order_of(nodes.children(node)[0], user, outline, depth - 1)
        return order if order == "collection" else None
    if node.type in ("list_comprehension", "generator_expression"):
        source = nodes.field(nodes.children(node)[1], "right")
        return "sequence" if source and _order_of(source, user, outline, depth - 1) else None
    if node.type in nodes.SUBSCRIPTS or node.type in nodes.MEMBERS:
        inner = nodes.field(node, "value", "object", "array")
        order = inner and _order_of(inner, user, outline, depth - 1)
        picked = node.type in nodes.SUBSCRIPTS and order == "sequence"
        return "item" if picked or order == "item" else None
    if node.type not in nodes.CALLS:
        return None
    name, given = nodes.dotted(node), nodes.values(node)
    method = name.rpartition(".")[2]
    if _UNORDERED[outline.language].fullmatch(name):
        return "collection" if re.search(r"set$|Set|Map|table", name) else "sequence"
    if method in ("execute", "query") and given and _QUERY.match(outline.string(given[0], user)):
        return "rows"
    owner = nodes.receiver(node)
    order = owner and _order_of(owner, user, outline, depth - 1)
    if order == "item":
        return order
    if order == "rows":
        return "sequence" if method == "fetchall" else None
    if method == "get" and order != "sequence":
        return None
    if not (_VIEWS.fullmatch(method) or _SEQUENCES.fullmatch(method)) or "toSet" in text(node):
        return None
    if not order and len(given) == (2 if name == "String.join" else 1) and method != "get":
        order = _order_of(given[-1], user, outline, depth - 1)
        if method == "asList" and order == "collection":
            return None  # a list that holds the collection
    if not order or order in ("item", "rows") or _VIEWS.fullmatch(method):
        return order
    return "item" if method in ("next", "pop", "findFirst", "get") else "sequence"


def _is_sorted(variable: Node, user: Part, outline: Outline) -> bool:
    name = text(variable)
    return any(
        call.test is user.test and name in (call.root, *map(text, nodes.values(call.node)))
        for call in outline.calls.get("sort", [])
    )


def _has_one_item(assertion: Part, outline: Outline) -> bool:
    one = re.compile(
        rb"(len\(|size\(\)|[lL]ength|hasSize)[^\n]{0,60}\b1\b|\(1,[^\n]{0,60}(len|size)"
    )
    return bool(assertion.test and outline.says(assertion.test, one))


def _has_several(expected: Node) -> bool:
    if expected.type in nodes.STRINGS:
        written = nodes.unquoted(expected)
        outermost = written[:1] + re.sub(r"[\[{].*?[\]}]+", "x", written[1:])
        return bool(re.search(r"\w\W{0,9}[,;&| ]\W{0,9}\w", outermost))
    if expected.type in nodes.CALLS:
        listed = re.search(r"asList|List\.of|newArrayList", nodes.dotted(expected))
        return bool(listed) and len(nodes.arguments(expected)) > 1
    if expected.type == "array_creation_expression":
        return len(nodes.children(nodes.field(expected, "value"))) > 1
    return expected.type in ("list", "tuple", "array") and len(nodes.children(expected)) > 1
