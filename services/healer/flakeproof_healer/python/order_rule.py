"""Order may be ignored when it is the cause, and only on the way to the failure."""

import ast

from flakeproof_healer.python.assertions import Check, sides, speaks_of_order
from flakeproof_healer.python.results import Result
from flakeproof_healer.runner import Finding


class OrderRule:
    def __init__(self, finding: Finding, failure: Result, path: str) -> None:
        self.cause, self._test = finding.cause, finding.failing.test
        self._kind = failure.kind_compared
        self._lines = [line for file, line in failure.places if file == path]

    def is_the_cause(self, check: Check) -> bool:
        scope = check.scope
        if self.cause != "iteration_order" or not scope:
            return False
        if speaks_of_order(f"{self._test.partition('[')[0].partition('::')[2]}::{scope.name}"):
            return False
        if not check.node:  # A doctest's example.
            return self._test.endswith(f".{scope.name}")
        return any(scope.lineno <= line <= (scope.end_lineno or 0) for line in self._lines)

    def may_be_ignored(self, old: Check, new: Check) -> bool:
        # Sorting would compare a dict by its keys, and text as an anagram.
        kind = _kind_written(old) or self._kind
        is_split = kind == "str" and (old.text == new.text or "split" in new.text)
        is_harmless = not old.node or kind in ("list", "tuple", None) or is_split
        return is_harmless and self.is_the_cause(old)


def _kind_written(check: Check) -> str | None:
    """It need not be the check that failed."""
    for side in sides(getattr(check.node, "test", check.node or ast.Pass())):
        if isinstance(side, ast.Constant):
            return type(side.value).__name__
        if isinstance(side, ast.Dict | ast.List | ast.Tuple):
            return type(side).__name__.lower()
    return None
