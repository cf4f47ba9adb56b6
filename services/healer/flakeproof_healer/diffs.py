"""Turns edits into a patch that `git apply` takes, and such a patch into edits."""

import base64
import difflib
import hashlib
import io
import os
import string
import subprocess
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

from flakeproof_healer.runner import Edits
from flakeproof_healer.sandbox.archive import Archive
from flakeproof_shared.errors import BadInput


def git_apply(patch: bytes, folder: Path, *flags: str) -> bytes:
    """As outside any repository: paths start at the folder, and no filter gets involved."""
    done = subprocess.run(
        ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn", *flags],
        input=patch,
        cwd=folder,
        env=os.environ | {"GIT_DIR": os.devnull},
        capture_output=True,
        check=False,
    )
    if done.returncode:
        raise BadInput(f"the patch does not apply: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def apply_patch(patch: bytes, files: Archive) -> Edits:
    """git refuses paths that leave the folder. Links and modes are not carried over."""
    with tempfile.TemporaryDirectory(prefix="flakeproof-") as name:
        folder = Path(name)
        # Reversed, a rename is listed under its old name.
        listing = b"".join(git_apply(patch, folder, "--numstat", "-z", *r) for r in ([], ["-R"]))
        paths = {os.fsdecode(row.split(b"\t", 2)[-1]) for row in listing.split(b"\0") if row}
        for path in paths:
            if (content := files.read(path)) is not None:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)
        try:
            git_apply(patch, folder)
        except BadInput as error:
            try:
                git_apply(patch, folder, "--check", "-R")
            except BadInput:
                raise error from None
            raise BadInput("the project already has this patch: give a copy without it") from None
        if any((folder / path).is_symlink() or files.is_behind_link(path) for path in paths):
            raise BadInput("the patch makes or follows a symbolic link")
        new = {p: (folder / p).read_bytes() if (folder / p).is_file() else None for p in paths}
    return {path: content for path, content in new.items() if content != files.read(path)}


def unified_diff(originals: Edits, edits: Edits) -> str:
    return "".join(_file_diff(path, originals[path], edits[path]) for path in sorted(edits))


def _file_diff(path: str, old: bytes | None, new: bytes | None) -> str:
    # A patch is text. For a file in another encoding, less context may avoid its odd bytes.
    for context in (3, 2, 1):
        with suppress(UnicodeDecodeError):
            return _text_diff(path, old, new, context).decode()
    return _binary_diff(path, old or b"", new or b"")


def _text_diff(path: str, old: bytes | None, new: bytes | None, context: int) -> bytes:
    name = path.encode() + (b"\t" if " " in path else b"")
    # As in git, only a line feed ends a line.
    before, after = io.BytesIO(old or b"").readlines(), io.BytesIO(new or b"").readlines()
    source = b"/dev/null" if old is None else b"a/" + name
    target = b"/dev/null" if new is None else b"b/" + name
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, source, target, n=context)
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in lines
    )


def _binary_diff(path: str, old: bytes, new: bytes) -> str:
    blobs = [hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest() for data in (old, new)]
    packed = zlib.compress(new)
    lengths = string.ascii_uppercase + string.ascii_lowercase
    rows = [packed[start : start + 52] for start in range(0, len(packed), 52)]
    lines = [
        f"diff --git a/{path} b/{path}",
        f"index {blobs[0]}..{blobs[1]}",
        "GIT binary patch",
        f"literal {len(new)}",
        *(lengths[len(row) - 1] + base64.b85encode(row, pad=True).decode() for row in rows),
    ]
    return "\n".join(lines) + "\n\n"
