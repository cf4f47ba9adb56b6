"""Gives each test its own copy of what a test class kept in a static field."""

from collections.abc import Callable, Iterator

from flakeproof_healer.java.draft import Draft
from flakeproof_healer.java.explanation import Situation
from flakeproof_healer.java.source import (
    field_named,
    fixture_kind,
    is_test,
    methods,
    modifiers,
    variables,
)
from flakeproof_healer.runner import Edits

_FOR_EACH = {
    "BeforeClass": "org.junit.Before",
    "AfterClass": "org.junit.After",
    "BeforeAll": "org.junit.jupiter.api.BeforeEach",
    "AfterAll": "org.junit.jupiter.api.AfterEach",
}


def patches(situation: Situation, works: Callable[[Edits], bool]) -> Iterator[Edits]:
    owners = {change.owner for change in situation.changes}
    found = situation.project.declaration(owners.pop() or "") if len(owners) == 1 else None
    if not found or not any(map(is_test, methods(found[1]))):
        return
    source, owner = found
    draft = Draft(situation.project, source.path)
    names = {change.steps[0] for change in situation.changes}
    fields = [field.parent for name in names if (field := field_named(owner, name))]
    wide = [method for method in methods(owner) if (fixture_kind(method) or "").endswith("all")]
    if not any(names & variables(method) for method in wide):
        wide = []
    for node in {*fields, *wide}:
        for word, modifier in modifiers(node).items():
            if word == "static":
                draft.remove(modifier)
            elif word in _FOR_EACH:
                draft.replace(modifier, f"@`{_FOR_EACH[word]}`")
                draft.drop_import(word)
    yield draft.edits()
