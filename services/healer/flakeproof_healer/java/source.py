"""A Java file, and the questions that are asked of its syntax tree."""

import functools
import re
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_healer.splicing import ancestors, tokens
from flakeproof_shared.syntax import parse, text, walk

TYPES = tuple(
    f"{kind}_declaration" for kind in ("class", "interface", "enum", "record", "annotation_type")
)
BODIES = ("method_declaration", "constructor_declaration", "lambda_expression", *TYPES)
LOOPS = ("while_statement", "do_statement", "for_statement", "enhanced_for_statement")
# By when they run: the annotations of JUnit 4 and 5, and the method of JUnit 3.
FIXTURES = {
    "before": ("Before", "BeforeEach", "setUp"),
    "after": ("After", "AfterEach", "tearDown"),
    "before all": ("BeforeClass", "BeforeAll", ""),
    "after all": ("AfterClass", "AfterAll", ""),
}


class Source:
    def __init__(self, path: str, content: bytes) -> None:
        self.path, self.content = path, content
        self.root = parse("java", content)
        packages = [n for n in self.root.children if n.type == "package_declaration"]
        self.package = text(packages[0].named_children[-1]) if packages else ""
        self.imports = {
            "".join(word for word in tokens(node)[1:-1] if word != "static"): node
            for node in self.root.children
            if node.type == "import_declaration"
        }

    @functools.cached_property
    def types(self) -> dict[str, Node]:
        """By the names that the JVM gives them."""
        found = {}
        for node in find(self.root, *TYPES):
            names = [name_of(n) for n in (node, *ancestors(node)) if n.type in TYPES]
            found[f"{self.package}.{'$'.join(reversed(names))}".lstrip(".")] = node
        return found

    def statement_at(self, line: int) -> Node | None:
        """The innermost that stands in a block."""
        found = [
            node
            for block in find(self.root, "block")
            for node in statements(block)
            if node.start_point[0] < line <= node.end_point[0] + 1
        ]
        return min(found, key=lambda n: n.end_point[0] - n.start_point[0], default=None)


def find(root: Node, *types: str) -> Iterator[Node]:
    return (node for node in walk(root) if node.type in types)


def part(node: Node, field: str) -> str:
    return text(node.child_by_field_name(field))


def name_of(node: Node) -> str:
    return part(node, "name")


def enclosing(node: Node, *types: str) -> Node | None:
    return next((outer for outer in ancestors(node) if outer.type in types), None)


def statements(node: Node | None) -> list[Node]:
    """Of a block or a method. Also the arguments in a list of them."""
    if node and node.type == "method_declaration":
        node = node.child_by_field_name("body")
    return [child for child in node.named_children if "comment" not in child.type] if node else []


def arguments(call: Node) -> list[Node]:
    return statements(call.child_by_field_name("arguments"))


def parameters(method: Node) -> list[Node]:
    return statements(method.child_by_field_name("parameters"))


def members(owner: Node, kind: str) -> list[Node]:
    inner = statements(owner.child_by_field_name("body"))
    inner += [n for each in inner if each.type == "enum_body_declarations" for n in each.children]
    return [node for node in inner if node.type == kind]


def methods(owner: Node) -> list[Node]:
    return members(owner, "method_declaration")


def field_named(owner: Node, name: str) -> Node | None:
    """Its declarator, whose parent is the declaration."""
    fields = members(owner, "field_declaration")
    declarators = (d for field in fields for d in field.children_by_field_name("declarator"))
    return next((d for d in declarators if name_of(d) == name), None)


def modifiers(node: Node | None) -> dict[str, Node]:
    """Keywords, and annotations by their simple names."""
    lists = [child for child in node.children if child.type == "modifiers"] if node else []
    return {
        name_of(each).rpartition(".")[2] or each.type: each
        for listed in lists
        for each in listed.children
    }


def fixture_kind(method: Node) -> str | None:
    for kind, (old, new, plain) in FIXTURES.items():
        if {old, new} & set(modifiers(method)) or name_of(method) == plain:
            return kind
    return None


def is_test(method: Node) -> bool:
    marks = [name for name in modifiers(method) if re.search("Test(Factory|Template)?$", name)]
    is_plain = "public" in modifiers(method) and part(method, "type") == "void"
    return bool(marks) or (is_plain and name_of(method).startswith("test"))


def can_throw(method: Node | None) -> bool:
    """Whether it declares every checked exception."""
    clauses = [text(c) for c in method.children if c.type == "throws"] if method else []
    return any(re.search(r"\b(Exception|Throwable)\b", clause) for clause in clauses)


def variables(root: Node) -> set[str]:
    """Names that stand by themselves: variables, and types whose static members are used."""
    found = set()
    for node in find(root, "identifier"):
        parent = node.parent
        assert parent
        role = {"method_invocation": "name", "field_access": "field"}.get(parent.type)
        is_own = part(parent, "object") == "this" and parent.type == "field_access"
        if not role or parent.child_by_field_name(role) != node or is_own:
            found.add(text(node))
    return found


def calls(root: Node) -> list[str]:
    return [name_of(node) for node in find(root, "method_invocation")]


def plain(node: Node) -> str:
    """On one line, and without comments."""
    words = tokens(node)
    return "".join(
        " " * bool(re.search(r"(\w|,)$", last) and (last == "," or re.match(r"\w", word))) + word
        for last, word in zip(["", *words], words, strict=False)
    )
