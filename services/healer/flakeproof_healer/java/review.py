"""Reads a whole patch before anything is run."""

import re
from collections.abc import Sequence
from functools import partial

from flakeproof_healer.checks import Check, changed_checks
from flakeproof_healer.java import assertions, detours, inputs, mitigations, poms, weakenings
from flakeproof_healer.java.explanation import Site
from flakeproof_healer.java.project import Project
from flakeproof_healer.runner import Review
from flakeproof_shared.vocabulary import Cause

_PROSE = re.compile(r"(?!(.*/)?src/).*\.(md|rst|txt|adoc)$|(.*/)?\.gitignore$")


def review(cause: Cause, failure: Sequence[Site], old: Project, new: Project) -> Review:
    """`failure` is where the test fails without the patch."""
    weaker: list[str] = []
    hiding: list[str] = []
    count = 0
    # Order may be ignored when it is the cause, and only on the way to the failure.
    free = {(site.source.path, assertions.scope_of(site.statement)) for site in failure}
    if cause != "iteration_order" or any(assertions.is_about_order(s.statement) for s in failure):
        free = set()
    for path in new.edits:
        if path.rpartition("/")[2] == "pom.xml":
            found = poms.compare(old.read(path), new.read(path))
            weaker, hiding = weaker + found[0], hiding + found[1]
        elif not path.endswith(".java"):
            weaker += _other_file(path, old)
        elif new.source(path).root.has_error and not old.source(path).root.has_error:
            weaker.append(f"leaves {path} in a syntax that cannot be read")
        else:
            before, after = old.source(path), new.source(path)
            is_test_code = old.is_test_code(path)
            weaker += weakenings.anywhere(old, before, after, is_test_code)
            hiding += mitigations.in_code(before, after, cause, is_test_code)
            if is_test_code:
                scopes = {scope for file, scope in free if file == path}
                was, now = assertions.checks(before.root), assertions.checks(after.root)
                count += len(was)
                weaker += changed_checks(was, now, partial(_is_free, scopes))
                weaker += weakenings.in_tests(before, after)
                failing = [site.statement for site in failure if site.source.path == path]
                weaker += detours.lost_calls(before, after, failing)
                weaker += detours.borrowed_excuses(new, before, after)
                weaker += inputs.changed(before, after, was, scopes)
                weaker += inputs.changed_for_others(old, before, after)
    is_product = (old.scope_of(path) == "main" for path in new.edits)
    return Review(list(dict.fromkeys(weaker)), hiding, count, any(is_product))


def _is_free(scopes: set[str], old: Check, new: Check) -> bool:
    return old.scope in scopes


def _other_file(path: str, old: Project) -> list[str]:
    if _PROSE.fullmatch(path) or re.search(r"(^|/)src/main/resources/(?!.*junit)", path):
        return []
    if old.is_test_code(path) and not re.search(r"junit|META-INF|\.(class|kt|groovy|scala)$", path):
        return [f"changes {path}, which may hold what a test expects"] if old.read(path) else []
    return [f"changes {path}, which may decide how the tests are built or run"]
