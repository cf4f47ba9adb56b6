"""Proposes a new baseline for a screenshot that fails in the same way every time."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from flakeproof_healer.playwright.results import Image, Run
from flakeproof_healer.sandbox.archive import Archive
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.baselines import Baseline


def _pairs(run: Run) -> Iterator[tuple[Image, Image]]:
    images = {image.name: image for image in (run.result.images if run.result else [])}
    for name, expected in images.items():
        head, mark, tail = name.rpartition("-expected.")
        actual = images.get(f"{head}-actual.{tail}")
        # For a baseline that is missing, Playwright attaches the new image as both.
        if mark and actual and actual.data != expected.data:
            yield expected, actual


def measured(run: Run) -> str | None:
    """How the first failed screenshot differs."""
    for expected, actual in _pairs(run):
        from flakeproof_healer.playwright.screenshots.comparing import compare

        try:
            return compare(expected.data, actual.data).summary
        except BadInput as error:
            return f"It was not measured: {error}."
    return None


def proposals(runs: Sequence[Run], files: Archive, project: str) -> Iterator[Baseline]:
    """Only of images that every run drew alike: another would fail again."""
    drawn = [[actual.data for _, actual in _pairs(run)] for run in runs]
    for expected, actual in _pairs(runs[0]):
        from flakeproof_healer.playwright.screenshots.comparing import compare

        path = _baseline_path(expected, files, project)
        if not path or not all(actual.data in images for images in drawn):
            continue
        try:
            difference = compare(expected.data, actual.data)
        except BadInput:
            continue
        before, after, image = (
            base64.b64encode(each).decode()
            for each in (expected.data, actual.data, difference.image)
        )
        yield Baseline(
            path=path,
            replaces=hashlib.sha256(expected.data).hexdigest(),
            change=difference.change,
            reason=difference.summary,
            before=before,
            after=after,
            difference=image,
        )


def _baseline_path(expected: Image, files: Archive, project: str) -> str | None:
    """Older versions attach a copy of the baseline, which has to be found by its content."""
    suffix = PurePosixPath(expected.name).suffix
    same = [p for p in files.names() if p.endswith(suffix) and files.read(p) == expected.data]
    if expected.file in same and "-expected." not in expected.file:
        return expected.file
    same = [path for path in same if "-expected." not in path]
    for part in (PurePosixPath(expected.name).name.rpartition("-expected.")[0], project, "linux"):
        same = [path for path in same if part in path] or same
    return same[0] if len(same) == 1 else None
