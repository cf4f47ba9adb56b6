"""Order may be ignored when it is the cause, and only on the way to the failure."""

from flakeproof_healer.python.assertions import Check, speaks_of_order
from flakeproof_healer.python.results import Result
from flakeproof_healer.runner import Finding


class OrderRule:
    def __init__(self, finding: Finding, failure: Result, path: str) -> None:
        self._finding, self._kind = finding, failure.kind_compared
        self._lines = [line for file, line in failure.places if file == path]

    def is_the_cause(self, check: Check) -> bool:
        scope = check.scope
        if self._finding.cause != "iteration_order" or not scope or speaks_of_order(scope.name):
            return False
        if not check.node:  # A doctest's example.
            return self._finding.failing.test.endswith(f".{scope.name}")
        return any(scope.lineno <= line <= (scope.end_lineno or 0) for line in self._lines)

    def may_be_ignored(self, old: Check, new: Check) -> bool:
        # Sorting would compare a dict by its keys, and text as an anagram.
        is_split = self._kind == "str" and (old.text == new.text or "split" in new.text)
        is_harmless = not old.node or self._kind in ("list", "tuple", None) or is_split
        return is_harmless and self.is_the_cause(old)
