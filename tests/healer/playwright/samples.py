"""Projects in memory, for tests that need no browser."""

import threading
from contextlib import contextmanager

from flakeproof_healer.budget import Budget
from flakeproof_healer.playwright.code.project import Project
from flakeproof_healer.sandbox.archive import pack

SPEC = "e2e/cart.spec.ts"


def spec(body, before=""):
    lines = "".join(f"  {line}\n" for line in body.strip("\n").split("\n"))
    return (
        f"import {{ test, expect }} from '@playwright/test';\n{before}\n"
        f"test('counts', async ({{ page }}) => {{\n{lines}}});\n"
    )


@contextmanager
def archive_of(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    with pack({".": folder}, Budget(600, threading.Event())) as archive:
        yield archive


@contextmanager
def project_of(folder, files):
    with archive_of(folder, files) as archive:
        yield Project(archive, [path for path in files if ".spec." in path])
