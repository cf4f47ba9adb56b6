"""Finds the test that a person means."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import id_of_test


class Named(Protocol):
    @property
    def test_id(self) -> str: ...
    @property
    def name(self) -> str: ...


T = TypeVar("T", bound=Named)


def spellings(wanted: str) -> list[str]:
    """Itself and, for a pytest node id, the name that a report gives that test."""
    file, mark, rest = wanted.partition(".py::")
    joint = "." if "::" in rest.partition("[")[0] else "::"
    return [wanted, f"{file.replace('/', '.')}{joint}{rest}"] if mark else [wanted]


def pick(wanted: str, among: Iterable[T], which: str) -> T:
    """By id, by whole name even if that was redacted, or by its end, with or without parameters."""
    tests = list({test.test_id: test for test in among}.values())
    found: list[T] = []
    for name in spellings(wanted):
        found = found or [test for test in tests if test.test_id in (name, id_of_test(name))]
        found = found or [test for test in tests if test.name.endswith(f"::{name}")]
        found = found or [test for test in tests if f"::{name}[" in f"::{test.name}"]
        found = found or [test for test in tests if test.name.endswith(name)]
    if not found:
        raise BadInput(f"{wanted} is not among {which}")
    if len(found) > 1:
        raise BadInput(f"{wanted} fits {len(found)} tests: {', '.join(t.name for t in found[:5])}")
    return found[0]
