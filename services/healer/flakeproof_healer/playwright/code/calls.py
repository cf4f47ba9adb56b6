"""Playwright's API, as it looks in a syntax tree."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_healer.splicing import ancestors
from flakeproof_shared.smells.nodes import arguments, bare, children, field, number, receiver
from flakeproof_shared.syntax import text, walk

FUNCTIONS = {"arrow_function", "function_expression", "function_declaration", "method_definition"}
BLOCKS = {"program", "statement_block", "class_body"}
DECLARATIONS = {"lexical_declaration", "variable_declaration"}
LOCATORS = {
    *("locator", "getByTestId", "getByRole", "getByText", "getByLabel", "getByPlaceholder"),
    *("getByAltText", "getByTitle", "first", "last", "nth", "filter", "and", "or"),
}
INPUTS = {
    *("click", "dblclick", "tap", "fill", "type", "press", "pressSequentially", "check", "uncheck"),
    *("setChecked", "hover", "selectOption", "setInputFiles", "dragTo", "clear", "focus"),
}
READS = {
    *("textContent", "innerText", "innerHTML", "inputValue", "getAttribute", "count", "isVisible"),
    *("isHidden", "isEnabled", "isDisabled", "isChecked", "isEditable", "allTextContents"),
    *("allInnerTexts", "boundingBox", "title", "url", "$", "$$", "all"),
}
PURE = {
    *("trim", "includes", "startsWith", "endsWith", "match", "replace", "split", "map", "some"),
    *("every", "toLowerCase", "toUpperCase", "Number", "String", "parseInt", "parseFloat", "URL"),
}
_SLEEPS = re.compile(r"waitForTimeout|setTimeout|sleep|delay|pause|wait")


def name(call: Node | None) -> str:
    """Of the function or method that is called. Empty for any other node."""
    if not call or call.type not in ("call_expression", "new_expression"):
        return ""
    callee = field(call, "function", "constructor")
    if callee and callee.type == "member_expression":
        return text(field(callee, "property"))
    return text(callee) if callee and callee.type in ("identifier", "import") else "?"


def calls_in(root: Node) -> Iterator[Node]:
    return (node for node in walk(root) if name(node))


def is_locator(node: Node) -> bool:
    owner = receiver(node)
    if name(node) not in LOCATORS or not owner:
        return False
    # Arrays have a `filter` too, whose argument is a function.
    return name(node) != "filter" or all(each.type == "object" for each in arguments(node))


def locators_in(root: Node) -> Iterator[Node]:
    """Whole chains, such as `page.locator("li").first()`."""
    end = 0
    for node in walk(root):
        if node.start_byte >= end and is_locator(node):
            end = node.end_byte
            yield node


def origin(locator: Node) -> Node:
    """The page, frame or other locator at which a chain starts."""
    while is_locator(locator) and (owner := receiver(locator)):
        locator = owner
    return locator


def selector_of(call: Node) -> Node | None:
    """The first argument of the likes of `page.click("#save")`."""
    owner = receiver(call)
    if not owner or name(call) not in INPUTS | READS | {"waitForSelector"}:
        return None
    is_page = re.search(r"(page|frame|popup)\d*$", text(owner)[-20:], re.I)
    return next(iter(arguments(call)), None) if is_page else None


def statement_of(node: Node) -> Node:
    return next(n for n in [node, *ancestors(node)] if not n.parent or n.parent.type in BLOCKS)


def expression_of(statement: Node) -> Node | None:
    inner = children(statement)
    is_simple = statement.type in ("expression_statement", "return_statement")
    return bare(inner[0]) if is_simple and inner else None


def declarator_of(variable: Node) -> Node | None:
    """The nearest earlier `const` or `let` of this name."""
    for block in ancestors(variable):
        for statement in reversed(children(block) if block.type in BLOCKS else []):
            for each in children(statement) if statement.type in DECLARATIONS else []:
                is_earlier = each.end_byte <= variable.start_byte
                if is_earlier and text(field(each, "name")) == text(variable):
                    return each
    return None


def value_of(node: Node) -> Node:
    """What a variable was declared as, or else the node itself."""
    declarator = declarator_of(node) if node.type == "identifier" else None
    value = declarator and field(declarator, "value")
    return bare(value) if value else node


def milliseconds(node: Node | None) -> float | None:
    return number(value_of(node)) if node else None


def sleep_in(statement: Node) -> float | None:
    """How long a statement does nothing but sleep: infinite if that cannot be read."""
    call = expression_of(statement)
    if call and name(call) == "Promise":
        inner = list(calls_in(call))[1:]
        call = inner[0] if len(inner) == 1 and name(inner[0]) == "setTimeout" else None
    if not call or not _SLEEPS.fullmatch(name(call)) or not arguments(call):
        return None
    if name(call) == "setTimeout" and receiver(call):
        return None  # The test's own time limit.
    length = milliseconds(arguments(call)[-1])
    if length is None and name(call) in ("waitForTimeout", "setTimeout"):
        return float("inf")
    return length


def timeout_of(node: Node) -> Node | None:
    """The `timeout` in an object of options."""
    given = children(node) if node.type == "object" else []
    named = (each for each in given if text(field(each, "key") or each).strip("'\"") == "timeout")
    return next(named, None)
