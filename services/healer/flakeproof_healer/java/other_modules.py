"""What a patch does to other modules, which the proof of the test's own does not show."""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from flakeproof_healer.java.modules import Place, places_for
from flakeproof_healer.java.probing import Probing, Unbuilt
from flakeproof_healer.runner import Edits, Provocation
from flakeproof_healer.sandbox.archive import Archive


def harm_to_other_modules(
    files: Archive, own: Place, edits: Edits, build: Callable[[Place], Probing]
) -> Iterator[str]:
    for place in places_for("", files):
        if place != own and place.top == own.top and _is_concerned(files, place, edits):
            try:
                module = build(place)
            except Unbuilt:
                continue  # It is no better without the patch.
            if module.complaint(edits):
                yield f"does not compile in {place.module or 'the top module'}"
            elif worse := _worse(module, edits):
                yield from (f"makes {test} fail" for test in sorted(worse & _worse(module, edits)))


def _is_concerned(files: Archive, place: Place, edits: Edits) -> bool:
    """Whether it holds an edited file, or names an edited class."""
    folder = f"{PurePosixPath(*place, 'src')}/"
    stems = [PurePosixPath(path).stem.encode() for path in edits if path.endswith(".java")]
    sources = (path for path in files.names() if path.startswith(folder) and path.endswith(".java"))
    return any(path.startswith(folder) for path in edits) or any(
        stem in content for content in filter(None, map(files.read, sources)) for stem in stems
    )


def _worse(module: Probing, edits: Edits) -> set[str]:
    suite = Provocation(list(module.tests({})), load_all=True)

    def passed(version: Edits) -> set[str]:
        results = module.ask(suite, version, cheap=False).results
        return {suite.order[step] for step, each in results.items() if each.outcome == "passed"}

    return passed({}) - passed(edits) if suite.order else set()
