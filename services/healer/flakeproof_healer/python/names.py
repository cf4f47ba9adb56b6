"""The ways in which people and reports name a pytest test."""

from collections.abc import Callable, Sequence

from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import id_of_test, is_id


def spellings(node_id: str) -> list[str]:
    """The node id, a JUnit report's `classname::name`, the dotted form, and the bare name."""
    address, bracket, parameters = node_id.partition("[")
    file, *scopes = address.split("::")
    *owners, name = [file.replace("/", ".").removesuffix(".py"), *scopes]
    name += bracket + parameters
    return [node_id, f"{'.'.join(owners)}::{name}", ".".join([*owners, name]), name]


def match(name: str, tests: Sequence[str]) -> str | None:
    """The one test that fits best. Raises BadInput if several fit equally well."""
    name = name.removeprefix("./")

    def is_whole(spelling: str) -> bool:
        return spelling == name or (is_id(name) and id_of_test(spelling) == name)

    def is_tail(spelling: str) -> bool:
        head = spelling.removesuffix(name)
        return head != spelling and "[" not in head and head.endswith(("/", ".", "::"))

    def lacks_parameters(spelling: str) -> bool:
        function = spelling.partition("[")[0]
        return function == name or is_tail(function)

    rules: list[Callable[[list[str]], bool]] = [
        lambda ways: any(map(is_whole, ways[:3])),
        lambda ways: is_whole(ways[3]) or any(map(is_tail, ways)),
        lambda ways: any(map(lacks_parameters, ways)),
    ]
    spelled = {test: spellings(test) for test in tests}
    for rule in rules:
        found = [test for test, ways in spelled.items() if rule(ways)]
        if len(found) == 1:
            return found[0]
        if found:
            # An id comes from the server, whose logs must not hold test names.
            examples = "" if is_id(name) else f", such as {found[0]} and {found[1]}"
            raise BadInput(f"the name is ambiguous: it fits {len(found)} tests{examples}")
    return None
