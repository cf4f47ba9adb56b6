"""Puts state back after the polluter, or failing that, resets it before the test."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from flakeproof_healer.java.draft import Draft
from flakeproof_healer.java.explanation import Situation, sites
from flakeproof_healer.java.mocks import closed
from flakeproof_healer.java.recipes.undoing import SAVED, Undo, topic, undos
from flakeproof_healer.java.results import Change
from flakeproof_healer.java.source import enclosing, fixture_kind
from flakeproof_healer.runner import Edits

_MOST_WAYS = 16
_MANY_POLLUTERS = 2


def patches(situation: Situation, works: Callable[[Edits], bool]) -> Iterator[Edits]:
    changes = situation.changes
    if not changes:
        return
    if changes[0].kind == "mock":
        framework = situation.probing.framework_of(situation.finding.failing.order[0])
        yield closed(situation.project, changes, framework, situation.basis)
        return
    test = situation.finding.failing.test
    places = [_polluting_place(situation), (test, test.partition("#")[0], "before")]
    if sum(earlier.state == situation.state for earlier in situation.earlier) >= _MANY_POLLUTERS:
        places.reverse()
    if changes[0].kind == "initialiser":
        polluter = situation.finding.failing.order[0]
        places = [(polluter, polluter.partition("#")[0], k) for k in ("before all", "before")]
    for name, owner, kind in places:
        ways = [undos(situation.project, situation.basis, change, owner) for change in changes]
        if kind == "before":
            ways = [[undo for undo in some if not undo.saved] for some in ways]
        for chosen in itertools.islice(_combinations(changes, ways), _MOST_WAYS):
            if found := situation.project.declaration(owner):
                draft = Draft(situation.project, found[0].path)
                add_undos(draft, owner, kind, situation.probing.framework_of(name), chosen)
                yield draft.edits()


def add_undos(
    draft: Draft, owner: str, kind: str, framework: str, chosen: Sequence[tuple[Change, Undo]]
) -> None:
    node = draft.source.types[owner]
    lines: list[str] = []
    for undo, change in {undo: change for change, undo in chosen}.items():
        code, name = undo.lines, ""
        if undo.saved:
            name = draft.fresh_name(f"original{topic(change)}")
            words = "private static final" if kind == "after all" else "private final"
            draft.add_field(node, f"{words} {undo.saved[0]} {name} = {undo.saved[1]};")
        if any("Field` field" in line for line in lines):
            code = tuple(line.replace("`java.lang.reflect.Field` ", "") for line in code)
        lines += [line.replace(SAVED, name) for line in code]
    verb = "restore" if any(undo.saved for _, undo in chosen) else "reset"
    verb = "initialise" if chosen[0][0].kind == "initialiser" else verb
    name = verb + (topic(chosen[0][0]) if len(chosen) == 1 else "SharedState")
    draft.add_to_fixture(node, kind, framework, name, lines, any(u.throws for _, u in chosen))


def _polluting_place(situation: Situation) -> tuple[str, str, str]:
    """A test of the class that made the first change, that class, and the fixture that suits."""
    earlier = situation.finding.failing.order[:-1]
    stacks = situation.changes[0].sites
    for site in sites(situation.basis, stacks[0])[-1:] if stacks else ():
        method = enclosing(site.statement, "method_declaration")
        is_wide = method is None or (fixture_kind(method) or "").endswith("all")
        for test in earlier:
            classes = situation.basis.lineage(test.partition("#")[0])
            if any(source.types.get(site.owner) == node for source, node in classes):
                return test, site.owner, "after all" if is_wide else "after"
    return earlier[-1], earlier[-1].partition("#")[0], "after"


def _combinations(
    changes: Sequence[Change], ways: list[list[Undo]]
) -> Iterator[list[tuple[Change, Undo]]]:
    """One way for each change, by the sum of their ranks. One reset may do for all."""
    if len(ways) > 1:
        for change, some in zip(changes[:2], ways, strict=False):
            yield from ([(change, undo)] for undo in some[:2] if all(undo in w for w in ways if w))
    ranks = itertools.islice(itertools.product(*(range(len(some)) for some in ways)), 5000)
    for picks in sorted(ranks, key=sum):
        yield [(c, some[pick]) for c, some, pick in zip(changes, ways, picks, strict=True)]
