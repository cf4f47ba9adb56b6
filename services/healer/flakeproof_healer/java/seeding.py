"""Chooses faults to seed: in the methods that a test calls, and in its own assertions."""

import itertools
import time
from collections.abc import Iterator
from functools import partial

from flakeproof_healer.java.marks import Mark, Marked
from flakeproof_healer.java.probing import Probing
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.source import calls
from flakeproof_healer.runner import Edits, Fault, Provocation

_MOST_FILES = 20
_MOST_ASSERTIONS = 12


def test_code(project: Project, tests: list[str]) -> list[str]:
    """The tests' own files, with the helpers and superclasses that those lead to."""
    own = list(dict.fromkeys(filter(None, (project.path_of(t.partition("#")[0]) for t in tests))))
    return list(dict.fromkeys([*own, *project.named_by(own, "test", deeply=True)]))


def seeded_faults(probing: Probing, passing: Provocation) -> Iterator[Fault]:
    original = probing.project
    own = test_code(original, [passing.test])
    product = original.named_by(own, "main")[:_MOST_FILES]
    versions: list[tuple[Edits, Marked]] = []

    def marked(edits: Edits) -> Marked:
        if not (known := [each for theirs, each in versions if theirs == edits]):
            project = probing.version(edits)
            known = [Marked(project).assertions(test_code(project, [passing.test]))]
            versions.append((edits, known[0].methods(product)))
        return known[0]

    seen = probing.ask(passing, {}, rewritten=marked({}).files)
    if seen.uncompiled:  # The product needs more than javac and its class path.
        versions, product = [], []
    started = time.monotonic()
    seen = probing.ask(passing, {}, rewritten=marked({}).files)
    if seen.last.outcome != "passed":
        return
    patience = 3 + 3 * (time.monotonic() - started)
    called = {name for path in own for name in calls(original.source(path).root)}

    def is_direct(mark: Mark) -> bool:
        return mark.key.partition("(")[0].rpartition(".")[2] in called

    def is_caught(mark: Mark, edits: Edits) -> bool:
        now = marked(edits)
        number = now.numbers.get(mark, -1)
        answer = probing.ask(passing, edits, rewritten=now.files, patience=patience, fault=[number])
        # A patch to the product may well stop calling one of its inner methods.
        is_inner = mark.path in edits and mark.path in product and not is_direct(mark)
        is_gone = is_inner and not any(number in counts for counts in answer.counts.values())
        return not answer.uncompiled and (answer.last.outcome == "failed" or is_gone)

    reached = [marked({}).marks[n] for n in seen.counts.get(len(passing.order) - 1, ())]
    methods = [mark for mark in reached if mark.path in product]
    assertions = [mark for mark in reached if mark.path not in product][::-1][:_MOST_ASSERTIONS]
    # In turns, so that a time limit leaves some of each kind.
    turns = itertools.zip_longest(filter(is_direct, methods), assertions)
    for mark in dict.fromkeys([*filter(None, itertools.chain(*turns)), *methods]):
        yield Fault(mark.fault, partial(is_caught, mark))
