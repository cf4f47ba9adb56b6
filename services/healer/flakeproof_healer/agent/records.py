"""What each attempt leaves on disk. All of it is redacted."""

import json
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flakeproof_shared.private_files import private_folder, write_private
from flakeproof_shared.redaction import Redactor
from flakeproof_shared.times import DAY


@dataclass
class Attempt:
    number: int
    turns: int = 0
    patch: str = ""
    """Between the masked files."""
    log: str = ""


def save(
    folder: Path,
    attempt: Attempt,
    messages: Sequence[dict[str, Any]],
    usage: dict[str, Any],
    redactor: Redactor,
) -> None:
    def cleared(value: Any) -> Any:
        """Text by text: JSON's escapes would hide values from the gate."""
        if isinstance(value, str):
            return redactor.redact([value.encode(errors="replace").decode()])[0]
        if isinstance(value, dict):
            # These two hold the model's reasoning, sealed.
            kept = (pair for pair in value.items() if pair[0] not in ("signature", "data"))
            return {cleared(key): cleared(item) for key, item in kept}
        return list(map(cleared, value)) if isinstance(value, list) else value

    # What was sent has passed the gate already.
    transcript = [each if each["role"] == "user" else cleared(each) for each in messages]
    files = {
        "transcript.json": json.dumps(transcript, indent=1),
        "patch.diff": cleared(attempt.patch),
        "log.txt": cleared(attempt.log),
        "cost.json": json.dumps({"turns": attempt.turns, **usage}, indent=1),
    }
    own = private_folder(private_folder(folder) / f"attempt-{attempt.number}")
    for name, text in files.items():
        write_private(own / name, text)


def forget_old(records: Path, days: float) -> None:
    for folder in records.glob("*"):
        with suppress(FileNotFoundError):  # Another process was quicker.
            if folder.stat().st_mtime < time.time() - days * DAY:
                shutil.rmtree(folder, ignore_errors=True)
