"""A test is also weaker when it does less of its work, or when another class excuses it."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from flakeproof_healer.java.assertions import checks, guards, scope_of
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.source import (
    Source,
    enclosing,
    find,
    fixture_kind,
    is_test,
    modifiers,
    name_of,
    plain,
)
from flakeproof_healer.java.weakenings import excuses, words
from flakeproof_shared.syntax import text

_NO_WORK = re.compile(r"(?i:sleep|pause|yield|delay|wait).*|print(ln|f)?|gc|close")
_RULES = {"Rule", "ClassRule", "RegisterExtension"}


def lost_calls(old: Source, new: Source, failing: Sequence[Node]) -> Iterator[str]:
    """Deleting a line cures a test that fails there, and a polluter that pollutes there."""
    made: dict[tuple[str, str], list[set[str]]] = {}
    for call in find(new.root, "method_invocation"):
        made.setdefault((scope_of(call), name_of(call)), []).append(set(guards(call)))
    fixtures = filter(fixture_kind, find(new.root, "method_declaration"))
    moved = {plain(each) for method in fixtures for each in find(method, "expression_statement")}
    working = [method for method in find(old.root, "method_declaration") if is_test(method)]
    working += filter(None, (enclosing(node, "method_declaration") for node in failing))
    for statement in [*failing, *(s for m in working for s in find(m, "expression_statement"))]:
        first = next(find(statement, "method_invocation"), None)
        if not first or checks(statement):
            continue
        name, scope = name_of(first), scope_of(first)
        is_kept = any(each <= set(guards(first)) for each in made.get((scope, name), ()))
        is_spare = plain(statement) in moved or _NO_WORK.fullmatch(name)
        if not is_kept and (statement in failing or not is_spare):
            yield f"no longer calls `{name}` in `{scope}`, or not always"


def borrowed_excuses(project: Project, old: Source, new: Source) -> Iterator[str]:
    """Those of the project's annotations, rules and base classes that the file newly takes on."""
    for name in sorted(_attached(new) - _attached(old)):
        for source, _ in project.lineage(project.resolve(new, name)):
            if source.path != new.path:
                yield from (f"{what}, through `{name}`" for what in excuses(words(source)))


def _attached(source: Source) -> set[str]:
    kinds = ("annotation", "marker_annotation", "superclass", "super_interfaces")
    rules = (f for f in find(source.root, "field_declaration") if _RULES & modifiers(f).keys())
    holders = [*find(source.root, *kinds), *rules]
    return {text(name) for each in holders for name in find(each, "identifier", "type_identifier")}
