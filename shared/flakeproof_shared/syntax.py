"""Syntax trees for Python, Java, JavaScript and TypeScript."""

import functools
from collections.abc import Iterator
from importlib import import_module
from pathlib import PurePosixPath

from tree_sitter import Language, Node, Parser

LANGUAGES = {
    ".py": "python",
    ".java": "java",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
}


def language_of(path: str) -> str | None:
    return LANGUAGES.get(PurePosixPath(path).suffix)


@functools.cache
def grammar(language: str) -> Language:
    if language in ("typescript", "tsx"):
        return Language(getattr(import_module("tree_sitter_typescript"), f"language_{language}")())
    return Language(import_module(f"tree_sitter_{language}").language())


def parse(language: str, source: bytes) -> Node:
    """Never fails: what cannot be read becomes an error node."""
    return Parser(grammar(language)).parse(source).root_node


def walk(root: Node) -> Iterator[Node]:
    """The node and every named node under it, in the order of the source."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.named_children)


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
