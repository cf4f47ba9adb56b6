"""`flakeproof demo`, away from the checkout, as a user installs it."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.components import require
from tests.support.processes import nats_server_path, processes_naming

ROOT = Path(__file__).parents[2]


def pip(*words):
    subprocess.run(
        [sys.executable, "-m", "pip", *map(str, words), "--quiet", "--no-deps"], check=True
    )


def demo_from(source, folder, **variables):
    """The new environment borrows the dependencies of this one, but not its flakeproof."""
    nats_server_path()
    pip("wheel", "--no-build-isolation", "--wheel-dir", folder, source)
    venv.create(folder / "env", symlinks=True)
    pip("--python", folder / "env/bin/python", "install", *folder.glob("*.whl"))
    (packages,) = folder.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (scratch := folder / "scratch").mkdir()
    demo = subprocess.run(
        [folder / "env/bin/flakeproof", "demo"],
        cwd=folder,
        env={**os.environ, "TMPDIR": str(scratch), **variables},
        capture_output=True,
        text=True,
    )
    assert demo.returncode == 0, demo.stderr
    assert (list(scratch.iterdir()), processes_naming(scratch)) == ([], {})
    shown = " ".join(demo.stdout.split())
    assert "flaky tests.test_money::test_prices_are_in_dollars" in shown
    assert "broken tests.test_orders::test_shipping_is_free_at_the_threshold" in shown
    assert "environment 6 tests in run 4" in shown
    assert "<EMAIL_ADDRESS:" in shown
    assert "buyer42" not in shown
    assert "fixed" in shown
    assert "+++ b/tests/test_money.py" in shown
    return shown


@pytest.mark.slow
def test_from_a_wheel_with_no_docker(tmp_path):
    shown = demo_from(ROOT, tmp_path, DOCKER_HOST=f"unix://{tmp_path}/absent.sock")
    assert "in the local sandbox" in shown


def test_from_a_git_url_with_docker(tmp_path, docker_image):
    require((ROOT / ".git").exists(), "a git checkout of flakeproof")
    shown = demo_from(f"git+{ROOT.as_uri()}", tmp_path, FLAKEPROOF_BASE_IMAGE=docker_image)
    assert "in the docker sandbox" in shown
