"""Finds and closes Mockito's static mocks, which change a class until they are closed.

Mockito keeps them where no other test's classes lead, so the experiment is to close them.
"""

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
        for call, _ in _left_open(node)
    ]

    def cures(some: Sequence[Change]) -> bool:
        framework = probing.tests({})[run.order[0]]
        return probing.ask(run, closed(project, some, framework)).last.outcome == "passed"

    return minimise(suspects, cures) if suspects and cures(suspects) else []


def closed(project: Project, changes: Sequence[Change], framework: str) -> Edits:
    """Each closes one more of the mocks of its class."""
    for change in changes:
        if found := project.declaration(change.sites[0][0][0]):
            mocks = [each for each in _left_open(found[1]) if _mocked(each[0]) == change.name]
            for call, statement in mocks[:1]:
                draft = Draft(project, found[0].path)
                _close(draft, found[1], call, statement, framework)
                project = project.edited(draft.edits())
    return project.edits


def _left_open(owner: Node) -> Iterator[tuple[Node, Node]]:
    """Each call, with its statement."""
    for call in find(owner, "method_invocation"):
        if name_of(call) in _HANDLES and arguments(call) and enclosing(call, *TYPES) == owner:
            statement = enclosing(call, "resource", "return_statement", *_STATEMENTS)
            handle = _handle(call)
            is_closed = handle and f"{handle}.close" in text(owner)
            if statement and statement.type in _STATEMENTS and not is_closed:
                yield call, statement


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
    if is_local and method and is_test(method):
        draft.enclose_rest(statement, f"try ({kind} {making[0]})", making[1:])
        return
    is_static = "static" in modifiers(method or statement)
    if is_local:
        draft.add_field(owner, f"private {'static ' * is_static}{kind} {name};")
        draft.replace_statement(statement, [f"{making[0]};", *making[1:]])
    lines = [f"{name}.close();"]
    if method and not fixture_kind(method):
        lines = [f"if ({name} != null) {{", f"\t{name}.closeOnDemand();", "}"]
    is_wide = is_static or bool(method and fixture_kind(method) == "before all")
    when = "after all" if is_wide else "after"
    draft.add_to_fixture(owner, when, framework, f"close{simple}Mock", lines, throws=False)
