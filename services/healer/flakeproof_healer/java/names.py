"""The ways in which people and reports name a JUnit test."""

import re
from collections.abc import Iterator, Sequence

from flakeproof_healer.java.results import Listed
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import id_of_test, is_id

_MOST_INVOCATIONS = 300


def parts(name: str) -> tuple[str, str]:
    """The class, as far as it is given, and the method without any parameters."""
    if old := re.fullmatch(r"(\w+)(?:\[.*\])?\(((?:\w+\.)+[\w$]*Tests?\w*)\)", name):
        return old[2], old[1]
    head = re.split(r"[\[({]", name)[0].strip()
    found = re.fullmatch(r"([\w$.]*?)(?:#|::)(.*)", head) or re.fullmatch(r"(.*)\.(.*)", head)
    return (found[1], found[2]) if found else ("", head)


def fits(name: str, test: str) -> bool:
    owner, method = parts(name)
    whole, _, own = test.partition("#")
    is_tail = f".{whole}".replace("$", ".").endswith(f".{owner}".replace("$", "."))
    return method == own and (is_tail or not owner)


def match(name: str, listed: Sequence[Listed]) -> str | None:
    """The one test that fits best. Raises BadInput if several fit equally well."""
    if is_id(name):
        found = [each.test for each in listed if name in map(id_of_test, _reported(each))]
    else:
        found = (
            [each.test for each in listed if each.test == "#".join(parts(name))]
            or [each.test for each in listed if fits(name, each.test)]
            or [each.test for each in listed if name in _reported(each)]
        )
    tests = list(dict.fromkeys(found))
    if len(tests) > 1:
        # An id comes from the server, whose logs must not hold test names.
        examples = "" if is_id(name) else f", such as {tests[0]} and {tests[1]}"
        raise BadInput(f"the name is ambiguous: it fits {len(tests)} tests{examples}")
    return tests[0] if tests else None


def _reported(listed: Listed) -> Iterator[str]:
    """As the versions of Surefire, and people who send events, write it."""
    yield from (listed.test.replace("#", mark, 1) for mark in ("#", "::", "."))
    alias = listed.alias.removesuffix("[")
    for form in {alias, alias.removesuffix("()"), alias.replace("(", "{").replace(")", "}")}:
        yield form
        if alias != listed.alias:
            yield from (f"{form}[{number}]" for number in range(1, _MOST_INVOCATIONS))
