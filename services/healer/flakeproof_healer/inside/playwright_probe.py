"""Runs the project's own `playwright test` for each request, and passes its events on."""

from __future__ import annotations

import json
import os
import pwd
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

_BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
_WRITTEN_TO = (".cache", ".vite", ".vite-temp", ".tmp")
_COMMAND_LINES = ("node_modules/@playwright/test/cli.js", "node_modules/playwright/cli.js")


def link_packages(source: Path, copy: Path, origin: Path, project: Path) -> None:
    """One link for each package, so that caches beside them are written to the copy."""
    copy.mkdir(exist_ok=True)
    for entry in source.iterdir():
        target, link = entry.resolve(), copy / entry.name
        if entry.name in _WRITTEN_TO or os.path.lexists(link):
            continue
        if entry.name.startswith("@") and entry.is_dir():
            link_packages(entry, link, origin, project)
            continue
        # A workspace's own package has to be the copy, which the patch changes.
        if origin in target.parents and "node_modules" not in target.relative_to(origin).parts:
            target = project / target.relative_to(origin)
        link.symlink_to(target)


def link_all(origin: Path, project: Path) -> None:
    for folder in [Path(name) for name, _, _ in os.walk(project)]:
        source = origin / folder.relative_to(project) / "node_modules"
        if source.is_dir():
            link_packages(source, folder / "node_modules", origin, project)
    # Node looks upwards too, as for a project inside a monorepo.
    above = [each / "node_modules" for each in origin.parents if (each / "node_modules").is_dir()]
    if above and not os.path.lexists(project.parent / "node_modules"):
        (project.parent / "node_modules").symlink_to(above[0])


def environment(root: Path, plan: dict[str, Any]) -> dict[str, str]:
    cache = "Library/Caches" if sys.platform == "darwin" else ".cache"
    browsers = {}
    with suppress(KeyError):  # HOME has moved, and Playwright's own browsers have not.
        home = pwd.getpwuid(os.getuid()).pw_dir
        browsers["PLAYWRIGHT_BROWSERS_PATH"] = f"{home}/{cache}/ms-playwright"
    hook = json.dumps(str(root / "supplied/playwright/provoke.cjs"), ensure_ascii=False)
    return {
        **browsers,
        **os.environ,
        "FLAKEPROOF_PLAN": json.dumps(plan),
        "NODE_OPTIONS": f"{os.environ.get('NODE_OPTIONS', '')} --require {hook}",
        # Both are keyed by a file's content, so they can outlive a patch.
        "PWTEST_CACHE_DIR": str(root / "cache/transforms"),
        "NODE_COMPILE_CACHE": str(root / "cache/node"),
        "FORCE_COLOR": "0",
        "npm_config_update_notifier": "false",
    }


def run(request: dict[str, Any], project: Path, events: IO[bytes]) -> None:
    root, folder = project.parent, project / request["folder"]
    paths = [each / name for each in (folder, *folder.parents) for name in _COMMAND_LINES]
    command_line = next((path for path in paths if path.exists()), None)
    if not (command_line and shutil.which("node")):
        missing = "node" if command_line else "@playwright/test"
        events.write(json.dumps({"missing": missing}).encode() + b"\n")
        return
    log = root / "tmp/flakeproof-events"
    log.write_bytes(b"")
    browser = next(filter(None, map(shutil.which, _BROWSERS)), None)
    plan = {**request["plan"], "events": str(log), "root": str(project), "chromium": browser}
    reporter = f"--reporter={root}/supplied/playwright/reporter.cjs"
    process = subprocess.Popen(
        ["node", str(command_line), "test", reporter, *request["arguments"]],
        cwd=folder,
        env=environment(root, plan),
    )
    with log.open("rb") as written:
        waiting, is_over = b"", False
        while not is_over:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            is_over = process.poll() is not None
            whole, newline, waiting = (waiting + written.read()).rpartition(b"\n")
            events.write(whole + newline)
            events.flush()


def main(requests: int, answers: int) -> None:
    project = Path.cwd()
    origin = os.environ.get("FLAKEPROOF_PROJECT") or sys.argv[1]
    if origin:
        link_all(Path(origin).resolve(), project)
    with os.fdopen(answers, "wb") as events, os.fdopen(requests) as lines:
        events.write(b"\n")
        events.flush()
        for line in lines:
            run(json.loads(line), project, events)
            events.write(b"\n")
            events.flush()
