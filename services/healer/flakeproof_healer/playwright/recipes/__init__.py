"""Each recipe edits the tests for one kind of failure, in the file's own style."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from flakeproof_healer.playwright.code import calls
from flakeproof_healer.playwright.code.project import Project, is_script, tree
from flakeproof_healer.playwright.results import Place
from flakeproof_healer.runner import Edits
from flakeproof_healer.splicing import Splice, line_end, line_start, spliced
from flakeproof_shared.syntax import text, walk


@dataclass(frozen=True)
class Source:
    path: str
    content: bytes
    root: Node
    edits: Edits
    """Those that it already has, in this file and others."""

    @classmethod
    def of(cls, project: Project, path: str, edits: Edits) -> "Source | None":
        content = project.read(path, edits)
        if content is None or not is_script(path) or not project.is_test_code(path, edits):
            return None
        return cls(path, content, tree(path, content), edits)

    @property
    def quote(self) -> str:
        quotes = [text(node)[0] for node in walk(self.root) if node.type == "string"]
        return max("'\"", key=quotes.count)

    def with_splices(self, splices: Sequence[Splice]) -> Edits:
        return {**self.edits, self.path: spliced(self.content, splices)}

    def removing(self, statement: Node) -> Splice:
        """With its line, and a comment at the end of that, if it has the line to itself."""
        start = line_start(self.content, statement.start_byte)
        end = line_end(self.content, statement.end_byte)
        rest = self.content[statement.end_byte : end].strip()
        if not self.content[start : statement.start_byte].strip() and rest[:2] in (b"", b"//"):
            return Splice(start, end, "")
        return Splice(statement.start_byte, statement.end_byte, "")


def statement_at(root: Node, line: int, column: int) -> Node:
    point = (max(0, line - 1), max(0, column - 1))
    return calls.statement_of(root.named_descendant_for_point_range(point, point) or root)


def statements_at(
    project: Project, places: Sequence[Place], edits: Edits
) -> Iterator[tuple[Source, Node]]:
    """Those of a stack, innermost first."""
    for path, line, column in places:
        if source := Source.of(project, path, edits):
            yield source, statement_at(source.root, line, column)
