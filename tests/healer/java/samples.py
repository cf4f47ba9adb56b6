"""Maven projects: a real one, and ones that exist only as sources."""

import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

from flakeproof_healer.budget import Budget
from flakeproof_healer.java.project import Project
from flakeproof_healer.sandbox.archive import pack
from tests.healer.projects import write
from tests.support.components import require

SHOP = Path(__file__).parent / "shop"
ROOTS = {"src/main/java": "main", "src/test/java": "test"}


def require_maven():
    require(shutil.which("mvn"), "Maven and a JDK")


@contextmanager
def archive(folder, files=None):
    with pack({".": write(folder, files or {})}, Budget(600, threading.Event())) as packed:
        yield packed


@contextmanager
def project(folder, files):
    with archive(folder, files) as packed:
        yield Project(packed, ROOTS, {})
