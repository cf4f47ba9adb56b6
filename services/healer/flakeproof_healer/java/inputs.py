"""An assertion is also weaker when the test changes what it expects, or doctors the result."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from tree_sitter import Node

from flakeproof_healer.checks import Check
from flakeproof_healer.java.assertions import checks as checks_in
from flakeproof_healer.java.assertions import is_check, scope_of
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.source import (
    Source,
    arguments,
    calls,
    enclosing,
    find,
    fixture_kind,
    is_test,
    name_of,
    parameters,
    part,
    plain,
    statements,
    variables,
)
from flakeproof_healer.splicing import ancestors
from flakeproof_shared.syntax import walk

_GIVING = ("variable_declarator", "assignment_expression", "return_statement")
_COPY = re.compile(
    r"new ArrayList<[\w<>, ]*>\((.*)\)"
    r"|(.*)\.stream\(\)\.(?:collect\(\w*\.?toList\(\)\)|toList\(\))"
)
_SHARED = re.compile(r"[A-Z]\w*\.\w+(\(\))?")
_MUTATORS = re.compile(r"(add|put|remove|retain|set|clear|replace|sort|append|fill|reverse)\w*")


def changed(old: Source, new: Source, checks: Sequence[Check], free: set[str]) -> Iterator[str]:
    """In the `free` methods, order may be ignored."""
    read: dict[str, set[str]] = {}
    for check in checks:
        read.setdefault(check.scope, set()).update(_own_names(check.node))
    before, after = _values(old), _values(new)
    for scope, names in read.items():
        for name in _with_sources(names, scope, before):
            was = before.get((scope, name)) or before.get(("", name), [])
            now = after.get((scope, name)) or after.get(("", name), [])
            if _is_retuned(was, now, scope in free):
                yield f"changes `{name}`, which an assertion reads"
    earlier = {scope_of(method): method for method in find(old.root, "method_declaration")}
    for method in find(new.root, "method_declaration"):
        scope = scope_of(method)
        if scope in read and scope in earlier:
            yield from _doctored(earlier[scope], method, read[scope], scope in free)


def changed_for_others(project: Project, old: Source, new: Source) -> Iterator[str]:
    """Constants and helpers that the assertions of other files read."""
    before, after = _values(old), _values(new)
    retuned = {
        name
        for (scope, name), was in before.items()
        if not scope and _is_retuned(was, after.get(("", name), []), is_free=False)
    }
    for path in filter(project.is_test_code, project.users_of([old.path])) if retuned else ():
        values = _values(user := project.source(path))
        for check in checks_in(user.root) if path != old.path else ():
            names = _with_sources(_all_names(check.node), check.scope, values, _all_names)
            for name in retuned.intersection(_with_sources(set(names), "", before)):
                yield f"changes `{name}`, which an assertion reads"


def _all_names(node: Node) -> set[str]:
    fields = {part(each, "field") for each in find(node, "field_access")}
    return variables(node) | fields | {f"{name}()" for name in calls(node)}


def _own_names(node: Node) -> set[str]:
    return variables(node) | _own_calls(node)


def _own_calls(node: Node) -> set[str]:
    return {f"{name_of(c)}()" for c in find(node, "method_invocation") if not part(c, "object")}


def _values(source: Source) -> dict[tuple[str, str], list[Node]]:
    """What variables are given and helpers return. Those of the whole class have no scope."""
    found: dict[tuple[str, str], list[Node]] = {}
    for node in walk(source.root):
        method = enclosing(node, "method_declaration") if node.type in _GIVING else None
        if node.type == "return_statement" and method:
            key, value = ("", f"{name_of(method)}()"), next(iter(statements(node)), None)
        elif node.type in _GIVING:
            scope = scope_of(method) if method and not fixture_kind(method) else ""
            key = scope, name_of(node) or part(node, "left").removeprefix("this.")
            value = node.child_by_field_name("value") or node.child_by_field_name("right")
        else:
            continue
        found.setdefault(key, []).extend([value] if value else [])
    return found


def _with_sources(
    names: set[str],
    scope: str,
    values: dict[tuple[str, str], list[Node]],
    used_by: Callable[[Node], set[str]] = _own_names,
) -> list[str]:
    found = sorted(names)
    for name in found:
        for value in values.get((scope, name)) or values.get(("", name), []):
            found += sorted(used_by(value) - set(found))
    return found


def _is_retuned(was: list[Node], now: list[Node], is_free: bool) -> bool:
    """Whether a literal changed, or a value no longer comes from the calls that it came from."""
    if not was or not now:
        return False
    old, new = (Counter(item for node in nodes for item in _makings(node)) for nodes in (was, now))
    texts = [plain(node) for node in was]
    extra = [node for node in now if plain(node) not in texts]
    if len(now) == 1 and _SHARED.fullmatch(texts[0]):
        own = f"new {texts[0].partition('.')[0]}()"
        extra = [node for node in extra if plain(node) != own]
    if is_free:
        extra = [node for node in extra if not _is_only_sorted(node, texts)]
    # A fixture may give a field its first value again.
    is_reset = all(map(_is_in_fixture, extra)) and len(now) > len(was)
    if not extra or (is_reset and not old - new):
        return False
    is_wrapped = any(text in plain(node) for node in extra for text in texts if len(text) > 1)
    return old != new or len(now) > len(was) or is_wrapped or not old


def _makings(value: Node) -> Iterator[str]:
    for node in walk(value):
        if node.type.endswith(("_literal", "true", "false")):
            yield plain(node)
        elif node.type == "method_invocation" and name_of(node) != "getInstance":
            yield f"{name_of(node)}()"
        elif node.type == "object_creation_expression":
            yield "new " + re.sub(r"^Linked|<.*", "", part(node, "type"))
        elif node.type == "field_access":
            yield part(node, "field")
        elif node.type in ("unary_expression", "binary_expression", "ternary_expression"):
            yield part(node, "operator")


def _is_only_sorted(node: Node, texts: list[str]) -> bool:
    rest = re.sub(r"\.sorted\(\)|Linked(?=Hash)", "", plain(node))
    copied = _COPY.fullmatch(rest)
    return rest in texts or bool(copied and (copied[1] or copied[2]) in texts)


def _is_in_fixture(node: Node) -> bool:
    method = enclosing(node, "method_declaration")
    return method is not None and bool(fixture_kind(method))


def _doctored(old: Node, new: Node, read: set[str], is_free: bool) -> Iterator[str]:
    """New statements that change a checked value after the test has begun its work."""
    known = Counter(map(plain, find(old, "expression_statement", "local_variable_declaration")))
    now = list(find(new, "expression_statement", "local_variable_declaration"))
    checks = [node for node in now if any(map(is_check, statements(node)))]
    kept = Counter(map(plain, now))
    for node in find(old, "expression_statement"):
        is_expectation = re.match(r"(?i:expected|want)\w*\.", plain(node))
        if is_expectation and not kept[plain(node)]:
            yield f"changes `{plain(node).partition('.')[0]}`, which an assertion reads"
    has_begun = not is_test(old)
    first = statements(old)[:2]
    # To fetch a shared object is no work yet, unless it is checked straight away.
    is_fetch = len(first) == 2 and _SHARED.fullmatch(plain(first[0]).partition("=")[2][:-1])
    fetch = plain(first[0]) if is_fetch and not any(map(is_check, statements(first[1]))) else ""
    for node in now:
        if known[code := plain(node)]:
            known[code] -= 1
            has_begun |= bool(calls(node)) and code != fetch
        elif has_begun and checks and node.end_byte <= checks[-1].start_byte and node not in checks:
            is_clean_up = any(outer.type == "finally_clause" for outer in ancestors(node))
            for name in set() if is_clean_up else _changed_by(node, is_free) & read:
                yield f"changes `{name}` before an assertion reads it"


def _changed_by(statement: Node, is_free: bool) -> set[str]:
    """Also through a helper of the same file."""
    found = _changed_directly(statement, is_free)
    declared = list(find(list(ancestors(statement))[-1], "method_declaration"))
    for call in (c for c in find(statement, "method_invocation") if not part(c, "object")):
        for helper in (method for method in declared if name_of(method) == name_of(call)):
            names = _changed_directly(helper, is_free)
            given = dict(zip(map(name_of, parameters(helper)), arguments(call), strict=False))
            names -= set(map(name_of, find(helper, "variable_declarator")))
            found.update(*(variables(given[name]) if name in given else [name] for name in names))
    return found


def _changed_directly(statement: Node, is_free: bool) -> set[str]:
    found = set()
    for node in walk(statement):
        if node.type in ("assignment_expression", "update_expression"):
            found |= variables(node.child_by_field_name("left") or node)
        elif node.type == "method_invocation" and _MUTATORS.fullmatch(name_of(node)):
            target = node.child_by_field_name("object")
            if part(node, "object") in ("Collections", "Arrays"):
                target = next(iter(arguments(node)), None)
            if target and not (is_free and name_of(node) == "sort"):
                found |= variables(target)
    return found
