"""Compares the same elements, each as often, in any order."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from tree_sitter import Node

from flakeproof_healer.java.assertions import (
    ANY_ORDER,
    BRACKETS,
    SEPARATORS,
    checks,
    compared,
    is_about_order,
    matched,
)
from flakeproof_healer.java.draft import Draft
from flakeproof_healer.java.explanation import Site, Situation
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.recipes.failing import one_by_one
from flakeproof_healer.java.source import arguments, enclosing, find, name_of, part
from flakeproof_healer.runner import Edits
from flakeproof_shared.syntax import text

_SORTS = (".sorted()", ".sorted(`java.util.Comparator`.comparing(String::valueOf))")
# By the start of a jar's name. An object's members have no order, and an array's keep theirs.
_JSON_READERS = {
    "gson": "`com.google.gson.JsonParser`.parseString({})",
    "gson-": "new `com.google.gson.JsonParser`().parse({})",
    # Last, as it overlooks text after the value, for which the proof may reject the patch.
    "jackson-databind": "new `com.fasterxml.jackson.databind.ObjectMapper`().readTree({})",
}


def patches(situation: Situation, works: Callable[[Edits], bool]) -> Iterator[Edits]:
    return one_by_one(situation, partial(mend, situation.probing.build.jars))


def mend(jars: Sequence[str], project: Project, site: Site) -> Iterator[Edits]:
    yield from _linked(project, site)
    for check in () if is_about_order(site.statement) else checks(site.statement)[:1]:
        yield from _other_matcher(project, site, check.node)
        sides = compared(check.node) or matched(check.node)
        # A list that is written out may be sorted already.
        unwritten = [side for side in sides if name_of(side) not in ("asList", "of")]
        for template, verb, throws in _forms(jars, site, check.node, sides) if sides else ():
            for chosen in [unwritten] * (len(unwritten) == 1 and "List" in template) + [sides]:
                draft = Draft(project, site.source.path)
                for side in chosen:
                    is_atom = not side.type.endswith("_expression") or "creation" in side.type
                    value = text(side) if is_atom else f"({text(side)})"
                    draft.replace(side, template.replace("{}", value))
                draft.break_before(_second_half(check.node))
                _rename(draft, check.node, verb)
                if throws and (method := enclosing(check.node, "method_declaration")):
                    draft.declare_exceptions(method)
                yield draft.edits()


def _second_half(check: Node) -> Node:
    if name_of(check) == "isEqualTo":
        return next(child for child in check.children if child.type == ".")
    return (compared(check) or arguments(check))[-1]


def _linked(project: Project, site: Site) -> Iterator[Edits]:
    """Where the test makes the table itself, no assertion has to change."""
    method = enclosing(site.statement, "method_declaration") or site.statement
    made = (node.child_by_field_name("type") for node in find(method, "object_creation_expression"))
    names = (next(find(kind, "type_identifier")) for kind in made if kind)
    if tables := [name for name in names if text(name) in ("HashMap", "HashSet")]:
        draft = Draft(project, site.source.path)
        for name in tables:
            draft.replace(name, f"`java.util.Linked{text(name)}`")
        for simple, uses in Counter(map(text, tables)).items():
            draft.drop_import(simple, uses)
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


def _forms(
    jars: Sequence[str], site: Site, call: Node, sides: list[Node]
) -> Iterator[tuple[str, str, bool]]:
    """What to make of each side, the assertion that compares that, and whether it throws."""
    verb, arrays = name_of(call), "`java.util.Arrays`"
    for sort in _SORTS:
        if verb == "assertArrayEquals":
            yield f"{arrays}.stream({{}}){sort}.toArray()", verb, False
        else:
            collect = ".collect(`java.util.stream.Collectors`.toList())"
            yield f"{{}}.stream(){sort}{collect}", verb, False
    named = [
        d for d in find(site.source.root, "variable_declarator") if name_of(d) == text(sides[0])
    ]
    expected = [d for d in named if d.start_byte < call.start_byte][-1:] or sides[:1]
    literal = "".join(text(node)[1:-1] for node in find(expected[0], "string_literal"))
    if verb in ("assertArrayEquals", "assertIterableEquals") or not literal:
        return
    for jar, reader in _JSON_READERS.items() if literal[0] in "[{" and '"' in literal else ():
        if any(name.startswith(jar) for name in jars):
            yield reader, verb, jar.startswith("jackson")
    # Within brackets, the parts could move from one level to another unseen.
    is_flat = not re.search(r"[\[\]{}()<>]", literal[1:-1])
    for separator in SEPARATORS if is_flat else ():
        if separator in literal:
            pattern = separator + BRACKETS * (literal[0] in "[{")
            split = f'{arrays}.stream({{}}.split("{pattern}", -1)).sorted().toArray()'
            yield split, "assertArrayEquals" if verb == "assertEquals" else verb, False
            break


def _rename(draft: Draft, call: Node, verb: str) -> None:
    old = name_of(call)
    if verb != old:
        draft.replace(call.child_by_field_name("name") or call, verb)
        for name in draft.source.imports if not part(call, "object") else ():
            if name.endswith(f".{old}"):
                draft.static_import(name.removesuffix(old) + verb)
                draft.drop_import(old)
