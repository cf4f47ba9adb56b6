"""Comments that silence a finding: `flakeproof: ignore[fixed_sleep]` and `ignore-file`."""

import re
from collections import defaultdict

from tree_sitter import Node

from flakeproof_shared.smells.nodes import row_of
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.syntax import text

_REQUEST = re.compile(r"flakeproof:\s*ignore(-file)?(?![\w-])(?:\s*\[([^\]\n]*))?")
_EVERY_SMELL = "*"


class Silence:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._everywhere: set[str] = set()
        self._rows: dict[int, set[str]] = defaultdict(set)
        for comment in outline.of("comment"):
            if not (request := _REQUEST.search(text(comment.node))):
                continue
            whole_file, listed = request.groups()
            names = [_EVERY_SMELL] if listed is None else listed.replace(",", " ").split()
            start = comment.node.start_point
            alone = not outline.source[comment.start - start.column : comment.start].strip(b" \t{")
            row = comment.node.end_point.row + 1 if alone else start.row
            (self._everywhere if whole_file else self._rows[row]).update(names)

    def covers(self, smell: str, node: Node) -> bool:
        """A formatter may move a comment to either end of a statement that it wraps."""
        rows = {row_of(node)}
        if self._rows and (part := self._outline.at(node.start_byte)):
            if part.kind == "function":
                rows.add(part.whole.start_point.row)
            elif part.kind != "catch":
                statement = part.statement().node
                rows |= {statement.start_point.row, statement.end_point.row}
        names = self._everywhere.union(*(self._rows.get(row, ()) for row in rows))
        return smell in names or _EVERY_SMELL in names
