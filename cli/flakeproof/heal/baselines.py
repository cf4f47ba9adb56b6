"""Lays proposed screenshot baselines out for a person. The project's own stay as they are."""

import base64
import shlex
import tempfile
from pathlib import Path, PurePosixPath

from flakeproof import terminal
from flakeproof_shared.messages.baselines import Baseline


def saved(baseline: Baseline) -> Baseline:
    """With a file's path in place of each image, in a folder that only the user can read."""
    folder, paths = Path(tempfile.mkdtemp(prefix="flakeproof-baseline-")), {}
    for name in ("before", "after", "difference"):
        suffix = ".png" if name == "difference" else PurePosixPath(baseline.path).suffix
        file = folder / f"{name}{suffix}"
        file.write_bytes(base64.b64decode(getattr(baseline, name)))
        paths[name] = str(file)
    return baseline.model_copy(update=paths)


def show(baseline: Baseline) -> None:
    facts = {
        "baseline": f"{baseline.path} ({baseline.change})",
        "model": baseline.opinion,
        "before": baseline.before,
        "after": baseline.after,
        "diff": baseline.difference,
        "approve": shlex.join(["cp", baseline.after or "", f"./{baseline.path}"]),
    }
    for label, fact in facts.items():
        if fact:
            terminal.say(terminal.plain(f"  {label:<9}", "dim"), fact)
