"""Has a parametrized test work on a copy of the row that it changes."""

from collections.abc import Iterator

from flakeproof_healer.python.recipes import Bench, Patch
from flakeproof_healer.python.source import prepend


def patches(bench: Bench) -> Iterator[Patch]:
    changes = bench.situation.changes
    if not changes or not all(change.parameter and change.sites for change in changes):
        return
    site = changes[0].sites[-1]
    source = bench.open(site.file)
    function = source.function(site.function, site.first_line)
    copy = source.use("copy", within=function)
    names = dict.fromkeys(change.parameter for change in changes)
    lines = [f"{name} = {copy}.deepcopy({name})" for name in names]
    source.replace(function, prepend(function, lines))
    yield {site.file: source.render()}
