"""Compares the same elements, each as often, in any order."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from tree_sitter import Node

from flakeproof_healer.java.assertions import ANY_ORDER, checks, compared, speaks_of_order
from flakeproof_healer.java.draft import Draft
from flakeproof_healer.java.explanation import Site, Situation
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.recipes.failing import one_by_one
from flakeproof_healer.java.source import enclosing, find, name_of, part
from flakeproof_healer.runner import Edits
from flakeproof_shared.syntax import text

_SORTS = (".sorted()", ".sorted(`java.util.Comparator`.comparing(String::valueOf))")
# By the start of a jar's name. An object's members have no order, and an array's keep theirs.
_JSON_READERS = {
    "jackson-databind": "new `com.fasterxml.jackson.databind.ObjectMapper`().readTree({})",
    "gson": "`com.google.gson.JsonParser`.parseString({})",
    "gson-": "new `com.google.gson.JsonParser`().parse({})",
}


def patches(situation: Situation, works: Callable[[Edits], bool]) -> Iterator[Edits]:
    if not speaks_of_order(situation.finding.failing.test.partition("#")[2]):
        yield from one_by_one(situation, partial(_mend, situation))


def _mend(situation: Situation, project: Project, site: Site) -> Iterator[Edits]:
    for check in checks(site.statement)[:1]:
        yield from _other_matcher(project, site, check.node)
        if sides := compared(check.node):
            for template, verb, throws in _forms(situation, check.node, sides):
                draft = Draft(project, site.source.path)
                for side in sides:
                    is_atom = not side.type.endswith("_expression") or "creation" in side.type
                    value = text(side) if is_atom else f"({text(side)})"
                    draft.replace(side, template.replace("{}", value))
                _rename(draft, check.node, verb)
                if throws and (method := enclosing(check.node, "method_declaration")):
                    draft.declare_exceptions(method)
                yield draft.edits()


def _other_matcher(project: Project, site: Site, check: Node) -> Iterator[Edits]:
    for call in find(check, "method_invocation"):
        if name_of(call) in ANY_ORDER:
            draft = Draft(project, site.source.path)
            loose = ANY_ORDER[name_of(call)]
            if not part(call, "object"):
                draft.static_import(f"org.hamcrest.Matchers.{loose}")
                draft.drop_import(name_of(call))
            elif name_of(call) == "contains" and part(call, "object") != "Matchers":
                continue
            draft.replace(call.child_by_field_name("name") or call, loose)
            yield draft.edits()


def _forms(situation: Situation, call: Node, sides: list[Node]) -> Iterator[tuple[str, str, bool]]:
    """What to make of each side, the assertion that compares that, and whether it throws."""
    verb, arrays = name_of(call), "`java.util.Arrays`"
    for sort in _SORTS:
        if verb == "assertArrayEquals":
            yield f"{arrays}.stream({{}}){sort}.toArray()", verb, False
        else:
            collect = ".collect(`java.util.stream.Collectors`.toList())"
            yield f"{{}}.stream(){sort}{collect}", verb, False
    literal = "".join(text(node)[1:-1] for side in sides for node in find(side, "string_literal"))
    if verb != "assertEquals":
        return
    for jar, reader in _JSON_READERS.items():
        if any(name.startswith(jar) for name in situation.probing.build.jars):
            yield reader, verb, jar.startswith("jackson")
    # Within brackets, the parts could move from one level to another unseen.
    is_flat = not re.search(r"[\[\]{}()<>]", literal[1:-1])
    for separator in (", ", ",", "&", "; ", ";", "\\n", " ") if is_flat else ():
        if separator in literal:
            pattern = separator + r"|(?<=^[\\[{])|(?=[\\]}]$)" * (literal[0] in "[{")
            split = f'{arrays}.stream({{}}.split("{pattern}", -1)).sorted().toArray()'
            yield split, "assertArrayEquals", False
            break


def _rename(draft: Draft, call: Node, verb: str) -> None:
    old = name_of(call)
    if verb != old:
        draft.replace(call.child_by_field_name("name") or call, verb)
        for name in draft.source.imports if not part(call, "object") else ():
            if name.endswith(f".{old}"):
                draft.static_import(name.removesuffix(old) + verb)
                draft.drop_import(old)
