"""A run's outcome as annotations and a job summary on GitHub Actions."""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from flakeproof_shared.documents import code_span

# GitHub keeps ten annotations of each level from a step, cuts each at 4,096 characters, and drops
# a step's whole summary once it is over 1 MiB.
_ANNOTATIONS = 10
_SUMMARY_BYTES = 1 << 20
_TEXT_CHARS = 1000
_LISTED = 50


@dataclass(frozen=True)
class Note:
    """One failed test."""

    name: str
    forgiven: bool
    why: str
    file: str = ""
    line: int | None = None


def announce(
    environ: Mapping[str, str],
    headline: str,
    notes: Sequence[Note],
    redact: Callable[[list[str]], list[str]],
) -> None:
    """Never raises: the exit code is decided by now. `headline` is shown unredacted."""
    if environ.get("GITHUB_ACTIONS") != "true":
        return
    blocking = [note for note in notes if not note.forgiven][:_LISTED]
    forgiven = [note for note in notes if note.forgiven][:_LISTED]
    annotated = [*blocking[:_ANNOTATIONS], *forgiven[:_ANNOTATIONS]]
    workspace = environ.get("GITHUB_WORKSPACE", "")
    try:
        shown = _redacted([*blocking, *forgiven], redact, workspace) if notes else {}
    except Exception:  # Whatever stopped redaction, nothing goes out without it.
        shown, annotated = {}, []
    if annotated:
        # The runner reads commands from both streams, and only at the start of a line.
        with suppress(OSError, ValueError):
            lines = (_annotation(shown[note]) for note in annotated)
            print("", *lines, sep="\n", file=sys.stderr, flush=True)
    listed = [shown[note] for note in (*blocking, *forgiven) if note in shown]
    summary = _summary(headline, listed, len(notes) - len(listed)).encode()
    with (
        suppress(OSError, ValueError),
        Path(environ.get("GITHUB_STEP_SUMMARY", "")).open("ab") as file,
    ):
        if file.tell() + len(summary) <= _SUMMARY_BYTES:
            file.write(summary)


def _redacted(
    notes: list[Note], redact: Callable[[list[str]], list[str]], workspace: str
) -> dict[Note, Note]:
    files = [_from_root(note.file, workspace) for note in notes]
    texts = [
        text
        for note, file in zip(notes, files, strict=True)
        for text in (note.name, note.why, file)
    ]
    safe = dict(zip(texts, map(_line, redact(texts)), strict=True))
    return {
        note: replace(
            note, name=safe[note.name], why=safe[note.why], file=file if safe[file] == file else ""
        )
        for note, file in zip(notes, files, strict=True)
    }


def _from_root(file: str, workspace: str) -> str:
    """GitHub places an annotation by its path from the top of the repository."""
    with suppress(OSError, ValueError):
        if workspace and Path(file).is_file():
            return Path(os.path.realpath(file)).relative_to(Path(workspace).resolve()).as_posix()
    return file


def _line(text: str) -> str:
    text = " ".join(text.split())[:_TEXT_CHARS]
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", "\ufffd", text)


def _annotation(note: Note) -> str:
    level, title = ("warning", "Forgiven") if note.forgiven else ("error", "Not forgiven")
    properties = f"title={title} by flakeproof"
    if note.file:
        file = note.file.replace("%", "%25").replace(":", "%3A").replace(",", "%2C")
        properties += f",file={file}" + (f",line={note.line}" if note.line else "")
    return f"::{level} {properties}::" + f"{note.name}: {note.why}".replace("%", "%25")


def _summary(headline: str, notes: list[Note], unlisted: int) -> str:
    lines = ["", "### flakeproof", "", code_span(_line(headline)), ""]
    for note in notes:
        outcome = "Forgiven" if note.forgiven else "**Not forgiven**"
        texts = (code_span(text) for text in (note.name, note.why) if text)
        lines.append(f"- {outcome} {': '.join(texts)}")
    if unlisted:
        lines.append(f"- {unlisted} not listed here: see the log")
    return "\n".join([*lines, ""])
