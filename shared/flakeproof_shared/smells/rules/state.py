"""Changes that one test leaves behind for the next."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_shared.smells import nodes
from flakeproof_shared.smells.checks import is_assertion
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.parts import Part
from flakeproof_shared.smells.roles import header, parameters
from flakeproof_shared.smells.rules.settings import ISOLATED, unrestored_settings
from flakeproof_shared.syntax import text

_MUTATORS = re.compile(
    r"append|extend|insert|add|addAll|put|putAll|push|unshift|update|setdefault|set|offer|"
    r"pop|popitem|shift|splice|remove|discard|delete|(inc|dec)rementAndGet|getAnd(Inc|Dec)rement"
)
_CONTAINERS = re.compile(
    r"(.*\.|new )?(list|dict|set|deque|defaultdict|Counter|OrderedDict|"
    r"\w*(List|Map|Set|Queue|Deque)|Array|Stack|Vector|Atomic\w+|StringBuilder|Properties)"
)
_LITERAL_CONTAINERS = {"list", "dictionary", "set", "array", "object"}
_APPENDERS = {"append", "extend", "push", "incrementAndGet"}
_WIDE_SCOPE = re.compile(r"scope\s*=\s*.(class|module|package|session)")
_MEMBER = re.compile(r"(\w+|type\(\))(\.__class__)?\.(\w+)")
_RESETS = re.compile(r"(?i)clear|reset")

Key = tuple[Part | None, str]


def leaked_changes(outline: Outline) -> Iterator[Node]:
    yield from leaked_variables(outline)
    yield from _shared_fixtures(outline)
    yield from unrestored_settings(outline)


def leaked_variables(outline: Outline) -> Iterator[Node]:
    declared = {
        (part.function or part.parent if outline.language != "java" else None, part.name): part
        for part in reversed(outline.of("assignment"))
        if _is_shared_declaration(part, outline)
    }
    if not declared:
        return
    writes: dict[Part, list[Part]] = defaultdict(list)
    names = {name for _, name in declared}
    for part in outline.parts:
        method = part.kind == "call" and "." in part.name and part.method
        mutates = method and (_MUTATORS.fullmatch(method) or _RESETS.search(method))
        if mutates or part.kind in ("assignment", "update"):
            variable = _variable(part, names, declared, outline)
            names_something = nodes.is_in_text(part.node)
            if variable and _is_write(part, variable) and not names_something:
                writes[variable].append(part)
    for variable, changes in writes.items():
        yield from _leaks(variable, changes, outline)


def _is_shared_declaration(part: Part, outline: Outline) -> bool:
    if outline.language == "java":
        statement = part.node.parent
        if not statement or statement.type != "field_declaration":
            return False
        one_instance = b"PER_CLASS" in outline.source or b"org.testng" in outline.source
        return one_instance or "static" in text(nodes.children(statement)[0]).split()
    if outline.language == "javascript" and part.node.type != "variable_declarator":
        return False
    if outline.language == "python" and not nodes.field(part.node, "right"):
        return False
    if part.name in outline.imports:
        return False
    return part.name == part.root and (not part.function or part.function.role == "suite")


def _variable(
    part: Part, names: set[str], declared: dict[Key, Part], outline: Outline
) -> Part | None:
    """The shared declaration that an assignment or a method call is aimed at."""
    if not part.function or part.function.role == "suite":
        return None
    owner = next((outer for outer in part.outwards() if outer.kind == "class"), None)
    member = _MEMBER.match(part.name)
    if owner and member and member[1] in ("self", "this", "cls", "type()", owner.name):
        if outline.language == "java":
            return declared.get((None, member[3]))
        if member[1] == "self" and not member[2] and outline.language == "python":
            binding = outline.binding(f"self.{member[3]}", part)
            if member[0] == part.name or (binding and binding.function):
                return None  # the instance's own
        return declared.get((owner, member[3]))
    if part.root not in names:
        return None
    for scope in (*part.outwards(), None):
        if scope and scope.kind != "function":
            continue
        if variable := declared.get((scope, part.root)):
            return variable
        if scope and _is_local(part.root, scope, outline):
            break
    return None


def _is_local(name: str, function: Part, outline: Outline) -> bool:
    if name in parameters(function):
        return True
    bindings = outline.assignments(function, name)
    if outline.language != "python":
        return any(part.node.type == "variable_declarator" for part in bindings)
    return bool(bindings) and not any(
        part and part.kind == "global" and part.function is function
        for part in outline.mentions(name)
    )


def _is_write(part: Part, variable: Part) -> bool:
    if part.kind != "call":
        return "()" not in part.name.removeprefix("type()")
    if _RESETS.search(part.method):
        return True
    value = nodes.field(variable.node, "right", "value")
    if not value or "()" in part.name:
        return False
    return _is_container(nodes.bare(value))


def _is_container(value: Node) -> bool:
    return value.type in _LITERAL_CONTAINERS or bool(_CONTAINERS.fullmatch(nodes.dotted(value)))


def _is_reset(part: Part, variable: Part) -> bool:
    if part.kind == "call":  # `set` with one argument is that of an atomic value
        return bool(_RESETS.search(part.method)) or (
            part.method == "set" and len(nodes.values(part.node)) == 1
        )
    whole = part.method in (variable.name, "length")
    value = nodes.field(part.node, "right")
    uses = value and variable.name in map(text, nodes.variables(value))
    return part.kind == "assignment" and whole and not uses


def _sets_afresh(part: Part, variable: Part) -> bool:
    """The whole variable, or a property of it, before reading either."""
    return _is_reset(part, variable) or (
        part.kind == "assignment" and variable.name != part.method and "[" not in part.name
    )


def _leaks(variable: Part, changes: list[Part], outline: Outline) -> Iterator[Node]:
    by_test: dict[Part, list[Part]] = defaultdict(list)
    for change in changes:
        if change.test and not (change.function and change.function.role == "once"):
            by_test[change.test].append(change)
        elif any(outer.role in ("each", "fixture") for outer in change.outwards()):
            return
        elif _is_reset(change, variable) and not any(o.role == "once" for o in change.outwards()):
            return  # by a helper, which a hook or the tests may call
    scope = variable.function or (variable.parent if outline.language == "python" else None)
    asserting: set[Part] = set()
    first_uses: dict[Part, Part] = {}
    for user in outline.users(variable.name):
        if not scope or scope in user.outwards():
            if user.test:
                first_uses.setdefault(user.test, user)
                if is_assertion(user.statement(), outline):
                    asserting.add(user.test)
            elif any(outer.role == "each" for outer in (user, *user.outwards())):
                return  # a hook looks after it
    inheritors = {
        test
        for test, user in first_uses.items()
        if not (user in by_test.get(test, ()) and _sets_afresh(user, variable))
        and not (user.function and _is_local(variable.name, user.function, outline))
    }
    if len(inheritors) * 2 < len(first_uses):
        return  # by custom, each test sets it first
    for test, own in by_test.items():
        others = len(inheritors) > (test in inheritors)
        # Alone with the variable, a test still trips over its own last run.
        grows = any(change.kind == "update" or change.method in _APPENDERS for change in own)
        piles_up = (
            grows and test in inheritors and test in asserting and outline.language != "javascript"
        )
        changing = [part for part in own if part.kind != "call" or not _is_reset(part, variable)]
        if (
            changing
            and (others or piles_up)
            and not _is_undone(own, variable)
            and not outline.says(test, ISOLATED)
        ):
            yield changing[0].node


def _is_undone(changes: list[Part], variable: Part) -> bool:
    first, last = changes[0], changes[-1]
    set_back = last.kind == "assignment" and last.name == first.name
    if last is not first and (set_back or _is_reset(last, variable)):
        return True
    return any(any(change.within("finally")) for change in changes)


def _shared_fixtures(outline: Outline) -> Iterator[Node]:
    """A list or a dictionary that pytest makes once, and hands to several tests."""
    for fixture in outline.of("function"):
        if fixture.role != "fixture" or not _WIDE_SCOPE.search(header(fixture)):
            continue
        results = [part for part in outline.inside(fixture) if part.kind == "exit"]
        made = [outline.value(node, part) for part in results for node in nodes.children(part.node)]
        if not any(map(_is_container, made)):
            continue
        users = [user for user in outline.of("function") if fixture.name in parameters(user)]
        touches = [
            part for user in users for part in outline.inside(user) if part.root == fixture.name
        ]
        if len(users) > 1 and not any(_RESETS.search(part.method) for part in touches):
            for part in touches:
                mutates = _MUTATORS.fullmatch(part.method) or part.name.endswith("[]")
                if part.test and mutates:
                    yield part.node
