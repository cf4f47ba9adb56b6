"""Finds an environment variable that earlier tests set, by reflection or through native code.

Java cannot put one back, so the experiment runs the other way: the test starts alone with it.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from flakeproof_healer.java.probing import Probing
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.results import Change
from flakeproof_healer.java.source import arguments, find, fixture_kind, methods, name_of
from flakeproof_healer.runner import Edits, Provocation
from flakeproof_shared.syntax import text

_MOST_VARIABLES = 5


def variable_that_matters(probing: Probing, run: Provocation, edits: Edits) -> list[Change]:
    alone = replace(run, order=[run.test])
    without, after = (probing.ask(r, edits, cheap=False, variables=[""]) for r in (alone, run))
    old, new = ({str(e["variable"]) for e in each.having("variable")} for each in (without, after))
    changed = [pair for pair in sorted(new - old) if re.fullmatch(r"\w{1,200}=[^\r\n\0]*", pair)]
    for pair in changed[:_MOST_VARIABLES] if not without.last.is_like(after.last) else ():
        if probing.ask(alone, edits, cheap=False, environment=[pair]).last.is_like(after.last):
            name = pair.partition("=")[0]
            was = "" if any(each.startswith(f"{name}=") for each in old) else "null"
            stacks = [[place] for place in _places(probing.version(edits), run, name)]
            return [Change(kind="variable", name=name, was=was, sites=stacks)]
    return []


def settings_of(code: Node, name: str) -> Iterator[Node]:
    """Calls such as `setenv("NAME", value)`."""
    for call in find(code, "method_invocation"):
        if len(given := arguments(call)) > 1 and text(given[0]) == json.dumps(name):
            yield call


def _places(project: Project, run: Provocation, name: str) -> Iterator[tuple[str, int]]:
    for test in run.order[:-1]:
        owner, _, own = test.partition("#")
        for _, node in list(project.lineage(owner))[:1]:
            for method in (m for m in methods(node) if name_of(m) == own or fixture_kind(m)):
                yield from ((owner, call.start_point[0] + 1) for call in settings_of(method, name))
