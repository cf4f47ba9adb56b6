"""Finds and closes Mockito's static mocks, which change a class until they are closed.

Mockito keeps them where no other test's classes lead, so the experiment is to close them.
"""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from flakeproof_healer.java.draft import Draft
from flakeproof_healer.java.probing import Probing, outer
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.results import Change
from flakeproof_healer.java.source import (
    TYPES,
    arguments,
    enclosing,
    find,
    fixture_kind,
    is_test,
    modifiers,
    name_of,
    part,
)
from flakeproof_healer.runner import Edits, Provocation
from flakeproof_healer.search import minimise
from flakeproof_shared.syntax import text

_HANDLES = {"mockStatic": "MockedStatic", "mockConstruction": "MockedConstruction"}
_STATEMENTS = ("expression_statement", "local_variable_declaration", "field_declaration")


def mocks_that_matter(probing: Probing, run: Provocation, edits: Edits) -> Sequence[Change]:
    project = probing.version(edits)
    owners = {
        owner: node
        for test in run.order[:-1]
        for name in (test.partition("#")[0], outer(test))
        for source, node in project.lineage(name)
        for owner in source.types
        if source.types[owner] == node
    }
    suspects = [
        Change(kind="mock", name=_mocked(call), sites=[[(owner, call.start_point[0] + 1)]])
        for owner, node in owners.items()
        for call in _mocks(node)
        if _left_open(node, call)
    ]

    def cures(some: Sequence[Change]) -> bool:
        closing = closed(project, some, probing.framework_of(run.order[0]))
        return probing.ask(run, closing).last.outcome == "passed"

    return minimise(suspects, cures) if suspects and cures(suspects) else []


def closed(
    project: Project, changes: Sequence[Change], framework: str, basis: Project | None = None
) -> Edits:
    """Lines of `changes` are those of `basis`, if that is another version."""
    basis = basis or project
    for change in changes:
        owner, line = change.sites[0][0]
        old, new = basis.declaration(owner), project.declaration(owner)
        if not (old and new):
            continue
        # Closing a mock moves lines, but leaves the calls in their order.
        for was, call in zip(_mocks(old[1]), _mocks(new[1]), strict=False):
            is_meant = was.start_point[0] + 1 == line and _mocked(call) == change.name
            if is_meant and (statement := _left_open(new[1], call)):
                draft = Draft(project, new[0].path)
                _close(draft, new[1], call, statement, framework)
                project = project.edited(draft.edits())
                break
    return project.edits


def _mocks(owner: Node) -> Iterator[Node]:
    for call in find(owner, "method_invocation"):
        if name_of(call) in _HANDLES and arguments(call) and enclosing(call, *TYPES) == owner:
            yield call


def _left_open(owner: Node, call: Node) -> Node | None:
    """The call's statement, if nothing closes the mock."""
    statement = enclosing(call, "resource", "return_statement", "lambda_expression", *_STATEMENTS)
    if not statement or statement.type not in _STATEMENTS:
        return None
    scope = statement.parent if statement.type == "local_variable_declaration" else owner
    handle = _handle(call).removeprefix("this.")
    is_closed = handle and re.search(rf"\b{re.escape(handle)}\s*\.close", text(scope))
    return None if is_closed else statement


def _mocked(call: Node) -> str:
    return "".join(text(arguments(call)[0]).split()).removesuffix(".class")


def _handle(call: Node) -> str:
    """The variable that gets the mock, if any."""
    assert call.parent
    if call.parent.type == "variable_declarator":
        return name_of(call.parent)
    return part(call.parent, "left")


def _close(draft: Draft, owner: Node, call: Node, statement: Node, framework: str) -> None:
    method = enclosing(statement, "method_declaration")
    mocked, name = _mocked(call), _handle(call)
    simple = mocked.rpartition(".")[2]
    kind = f"`org.mockito.{_HANDLES[name_of(call)]}`<{mocked}>"
    is_local = not name or statement.type == "local_variable_declaration"
    rest = ""
    if not name:
        name = draft.fresh_name(f"mocked{simple}")
        is_chained = call.parent != statement
        rest = text(statement).replace(text(call), name, 1) if is_chained else ""
    making = [f"{name} = {text(call)}", *filter(None, [rest])]
    assert statement.parent
    # The end of an inner block would close the mock while the test still relies on it.
    if is_local and method and is_test(method) and statement.parent.parent == method:
        draft.enclose_rest(statement, f"try ({kind} {making[0]})", making[1:])
        return
    is_static = "static" in modifiers(method or statement)
    if is_local:
        draft.add_field(owner, f"private {'static ' * is_static}{kind} {name};")
        lines = [f"{making[0]};", *making[1:]]
        if rest and statement.parent.type != "block":
            lines = ["{", *(f"\t{line}" for line in lines), "}"]
        draft.replace_statement(statement, lines)
    lines = [f"{name}.close();"]
    if method and not fixture_kind(method):
        lines = [f"if ({name} != null) {{", f"\t{name}.closeOnDemand();", "}"]
    is_wide = is_static or bool(method and fixture_kind(method) == "before all")
    when = "after all" if is_wide else "after"
    draft.add_to_fixture(owner, when, framework, f"close{simple}Mock", lines, throws=False)
