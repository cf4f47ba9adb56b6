"""A test that leans on another file's test gets set-up of its own, and leaves nothing behind."""

import pytest

from tests.healer.projects import check_fixed, run_heal, write

pytestmark = pytest.mark.usefixtures("without_trial_proof")

SHOP = {
    "shop/__init__.py": "",
    "shop/core.py": """
        import os

        FORMATS = {}
        currency = None
        digits = 2

        def set_digits(count):
            global digits
            digits = count

        def register(name):
            FORMATS[name] = True

        def mode():
            return os.environ["SHOP_MODE"]
        """,
    "shop/csv_format.py": 'from shop.core import register\n\nregister("csv")\n',
}
# The setter's file, the victim's file, and the lines of the patch.
CASES = {
    "a variable is taken back": (
        'import os\n\ndef test_setter():\n    os.environ["SHOP_MODE"] = "live"\n',
        'from shop import core\n\ndef test_victim():\n    assert core.mode() == "live"\n',
        [
            "-def test_victim():",
            "+def test_victim(monkeypatch):",
            '+    monkeypatch.setenv("SHOP_MODE", "live")',
            "+",
        ],
    ),
    "a global is taken back, in unittest": (
        'from shop import core\n\ndef test_setter():\n    core.currency = "EUR"\n',
        """
        import unittest

        from shop import core

        class TestShop(unittest.TestCase):
            def test_victim(self):
                self.assertEqual(core.currency, "EUR")
        """,
        [
            '+        self.addCleanup(setattr, core, "currency", core.currency)',
            '+        core.currency = "EUR"',
            "+",
        ],
    ),
    "a setting that a call changes is taken back": (
        "from shop import core\n\ndef test_setter():\n    core.set_digits(0)\n",
        "from shop import core\n\ndef test_victim():\n    assert not core.digits\n",
        [
            "-def test_victim():",
            "+def test_victim(monkeypatch):",
            '+    monkeypatch.setattr(core, "digits", core.digits)',
            "+    core.set_digits(0)",
            "+",
        ],
    ),
    "the setter's constant comes along": (
        'from shop import core\n\nNAME = "xml"\n\ndef test_setter():\n    core.register(NAME)\n',
        'from shop import core\n\ndef test_victim():\n    assert core.FORMATS["xml"]\n',
        ['+    NAME = "xml"', "+    core.register(NAME)", "+"],
    ),
    "a package is imported, though the file has a name from it": (
        'import shop.core\n\ndef test_setter():\n    shop.core.register("xml")\n',
        'from shop.core import FORMATS\n\ndef test_victim():\n    assert FORMATS["xml"]\n',
        ["+import shop.core", '+    shop.core.register("xml")', "+"],
    ),
    "an import for its effect says so": (
        "def test_setter():\n    from shop import csv_format\n    assert csv_format\n",
        'from shop import core\n\ndef test_victim():\n    assert core.FORMATS["csv"]\n',
        ["+    from shop import csv_format  # noqa: F401 (imported for its side effect)", "+"],
    ),
}


@pytest.mark.parametrize(("setter", "victim", "lines"), CASES.values(), ids=CASES)
def test_the_patch_is_just_these_lines(tmp_path, setter, victim, lines):
    repair = run_heal(write(tmp_path, SHOP | {"test_a.py": setter, "test_b.py": victim}))
    check_fixed(repair, tmp_path)
    assert repair.cause == "brittle"
    assert [line for line in repair.patch.splitlines()[2:] if line[0] in "+-"] == lines
