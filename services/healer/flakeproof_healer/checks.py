"""Compares the assertions of two versions of a file, in any language."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node


@dataclass(frozen=True)
class Check:
    text: str
    """Without layout or comments."""
    key: str
    """The same for an assertion and for what a sound repair may turn it into."""
    scope: str
    """The test or helper that holds it."""
    guards: frozenset[str]
    """The conditions, loops and handlers around it."""
    node: Node


def changed_checks(
    old: Sequence[Check], new: Sequence[Check], may_become: Callable[[Check, Check], bool]
) -> Iterator[str]:
    """Each continues "it ...". `may_become` is asked about checks with one key and two texts."""
    unused: dict[tuple[str, str], list[Check]] = {}
    for check in new:
        unused.setdefault((check.scope, check.key), []).append(check)
    for check in old:
        alike = unused.get((check.scope, check.key), [])
        same = [other for other in alike if other.text == check.text]
        same += [other for other in alike if other.text != check.text and may_become(check, other)]
        if match := next((other for other in same if other.guards <= check.guards), None):
            alike.remove(match)
        elif same:
            yield f"puts `{short(check.text)}` under a new condition, loop or handler"
        else:
            yield f"removes or changes `{short(check.text)}`"


def short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 100 else f"{line[:97]}..."
