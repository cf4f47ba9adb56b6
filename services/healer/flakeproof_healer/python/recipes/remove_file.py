"""Has a test remove a file that it makes, by the name that it knows the file under."""

import re
from collections.abc import Iterator

from flakeproof_healer.python.recipes import Bench, Patch
from flakeproof_healer.python.restoring import Target
from flakeproof_healer.python.restoring.monkeypatch import with_parameter
from flakeproof_healer.python.source import DoesNotApply, body_of, statements, with_body

# A line of its own that fails if the folder is there. A project's own `mkdir(path)` may not.
_ONLY_IF_NEW = re.compile(r"os\.mkdir\(.*|\w[\w.]*\.mkdir\(\)")


def patches(bench: Bench) -> Iterator[Patch]:
    changes = bench.situation.changes
    if not changes or not all(c.kind == "file" and not c.existed and c.sites for c in changes):
        return
    site = changes[0].sites[0]
    if site.role != "test" or any(c.sites[0].first_line != site.first_line for c in changes):
        return
    source = bench.open(site.file)
    target = Target(source, [(change, change.sites[0]) for change in changes])
    body = body_of(target.function)
    for change, where in sorted(target.made, key=lambda made: -(made[1].line or 0)):
        if not (where.local and where.line):
            raise DoesNotApply
        at = source.index_at(target.function, where.line)
        is_new = bool(_ONLY_IF_NEW.fullmatch(source.code(body[at]).strip().rpartition("\n")[2]))
        remover, path = target.remover(change, is_new), target.path(change, where.local)
        line = (
            f"self.addCleanup({remover}, {path})"
            if site.is_unittest
            else f"request.addfinalizer(lambda: {remover}({path}))"
        )
        # Straight after the file is made, so that it also goes when an assertion fails.
        body.insert(at + 1, *statements([line]))
    function = with_body(target.function, body)
    source.replace(
        target.function, function if site.is_unittest else with_parameter(function, "request")
    )
    yield {site.file: source.render()}
