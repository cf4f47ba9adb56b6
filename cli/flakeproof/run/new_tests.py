"""Which pytest tests a change adds, by comparing their files with the base commit's."""

import ast
import os
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path

from flakeproof_shared.errors import BadInput


def base_commit(given: str | None, default_branches: Collection[str]) -> str:
    """Where this work left a default branch; on one, the commit before."""
    head = _git(Path(), "rev-parse", "HEAD")
    targets = [
        os.environ.get(name) for name in ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
    ]
    branches = [*filter(None, targets), *default_branches]
    refs = [given] if given else [f"{at}{name}" for name in branches for at in ("origin/", "")]
    for ref in refs:
        base = _git(Path(), "merge-base", "--end-of-options", "HEAD", ref)
        if base and (given or base != head or _git(Path(), "status", "--porcelain", "--", "*.py")):
            return base
        if base:
            break
    if given:
        raise BadInput(f"--base {given} is not in this clone, or shares no history with it")
    if parent := _git(Path(), "rev-parse", "--verify", "HEAD^"):
        return parent
    raise BadInput("--check-new finds no base commit: fetch the history, or give --base")


def new_among(nodeids: Collection[str], root: Path, base: str) -> list[str]:
    """A test that a file inherits or generates counts as new only if the file is."""
    new: list[str] = []
    by_file: dict[str, list[str]] = {}
    for nodeid in nodeids:
        by_file.setdefault(nodeid.partition("::")[0], []).append(nodeid)
    changed = _git(root, "diff", "--name-only", "--no-renames", "--relative", "-z", base)
    untracked = _git(root, "ls-files", "--others", "--exclude-standard", "-z")
    for file in by_file.keys() & {*changed.split("\0"), *untracked.split("\0")}:
        before = _git(root, "show", f"{base}:./{file}")
        added = _tests_in((root / file).read_bytes()) - _tests_in(before)
        new += [
            n
            for n in by_file[file]
            if not before or n.partition("::")[2].partition("[")[0] in added
        ]
    return sorted(new)


def _tests_in(source: str | bytes) -> set[str]:
    def names(node: ast.Module | ast.ClassDef, prefix: str) -> Iterator[str]:
        for child in node.body:
            if isinstance(child, ast.ClassDef):
                yield from names(child, f"{prefix}{child.name}::")
            elif isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
                yield prefix + child.name

    try:
        return set(names(ast.parse(source), ""))
    except (SyntaxError, ValueError):
        return set()


def _git(folder: Path, *words: str) -> str:
    done = subprocess.run(["git", *words], cwd=folder, capture_output=True, check=False, timeout=60)
    return os.fsdecode(done.stdout).strip() if done.returncode == 0 else ""
