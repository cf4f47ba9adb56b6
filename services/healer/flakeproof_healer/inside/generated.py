"""Gives a project's copy what its image's build generated, such as compiled extensions."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

from .files import remove

_SOURCES = Path("/opt/flakeproof/sources.json")
# Dependencies are used where they are, and bytecode is made again from the copy's sources.
_LEFT_THERE = {"node_modules", "__pycache__", ".gradle"}


def add_to(copy: Path) -> None:
    """None of the image's sources is copied, so a file that has since been deleted stays so."""
    built = os.environ.get("FLAKEPROOF_PROJECT")
    if not built or not _SOURCES.exists():
        return
    sources = set(json.loads(_SOURCES.read_text(encoding="utf-8")))
    for folder, children, files in os.walk(built):
        skipped = _LEFT_THERE | ({"target"} if "pom.xml" in files else set())
        children[:] = [child for child in children if child not in skipped]
        links = [child for child in children if Path(folder, child).is_symlink()]
        for original in (Path(folder, name) for name in [*files, *links]):
            name = original.relative_to(built)
            if name.as_posix() not in sources:
                # The checkout may have its own, left by an older build.
                if os.path.lexists(copy / name):
                    remove(copy / name)
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(original, copy / name, follow_symlinks=False)
