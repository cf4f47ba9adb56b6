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


def pick(wanted: str, among: Iterable[T], which: str) -> T:
    """By id, by whole name even if that was redacted, or by its end, with or without parameters."""
    tests = list({test.test_id: test for test in among}.values())
    found = [test for test in tests if test.test_id in (wanted, id_of_test(wanted))]
    found = found or [test for test in tests if test.name.endswith(f"::{wanted}")]
    found = found or [test for test in tests if f"::{wanted}[" in f"::{test.name}"]
    found = found or [test for test in tests if test.name.endswith(wanted)]
    if not found:
        raise BadInput(f"{wanted} is not among {which}")
    if len(found) > 1:
        raise BadInput(f"{wanted} fits {len(found)} tests: {', '.join(t.name for t in found[:5])}")
    return found[0]
