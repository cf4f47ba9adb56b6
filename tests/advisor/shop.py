"""A small project with untested code, measured by the real coverage.py."""

import shutil
import subprocess
import sys
from pathlib import Path

TEST = (
    "from shop.pricing import discount\n\ndef test_none():\n    assert discount(1, 'gold2') == 0\n"
)
REPORT = """
import coverage
measured = coverage.Coverage(); measured.load()
measured.json_report(), measured.xml_report(), measured.lcov_report()
"""


def covered_shop(folder):
    (folder / "shop").mkdir()
    (folder / "shop/__init__.py").touch()
    shutil.copy(Path(__file__).with_name("pricing.py.txt"), folder / "shop/pricing.py")
    (folder / "tests").mkdir()
    (folder / "tests/test_pricing.py").write_text(TEST)
    (folder / "pytest.ini").write_text("[pytest]\naddopts = --disable-plugin-autoload\n")
    (folder / ".coveragerc").write_text("[run]\nbranch = true\nsource = shop\n")
    for words in (["-m", "coverage", "run", "-m", "pytest"], ["-c", REPORT]):
        subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True)
