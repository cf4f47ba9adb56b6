"""Each kind of state, in each kind of place, from the test's name to the lines of the patch."""

from textwrap import dedent

import pytest

from tests.healer.projects import check_fixed, run_heal, write

pytestmark = pytest.mark.usefixtures("without_trial_proof")

SHOP = """
    HANDLERS = []
    LEVEL = 1

    class Cart:
        __slots__ = ["rules"]
        made = 0

        @staticmethod
        def tax():
            return 20

    cart = Cart()
    cart.rules = {"eu": {"free": set()}}

    def register(name):
        HANDLERS.append(name)

    def raise_level():
        global LEVEL
        LEVEL += 1
    """
VICTIM = """
    import os, socket, sys

    def test_victim():
        from shop import core
        assert (core.HANDLERS, core.LEVEL, core.Cart.made, core.cart.tax()) == ([], 1, 0, 20)
        assert core.cart.rules == {"eu": {"free": set()}}
        assert "MODE" not in os.environ and os.path.exists("shop") and "extra" not in sys.path
        assert socket.gethostname() != "fake"
    """
CASES = {
    "environment": (
        "import os\n\ndef test_it():\n    os.environ['MODE'] = 'x'  # why\n",
        "os.environ['MODE']",
        ["+    monkeypatch.setenv('MODE', 'x')  # why", "-import os"],
    ),
    "directory": (
        "import os\n\ndef test_it(\n    tmp_path,\n):\n    os.chdir(tmp_path)\n",
        "the working directory",
        ["+    monkeypatch,", "+    monkeypatch.chdir(tmp_path)"],
    ),
    "import path": (
        'import sys\n\ndef test_it():\n    sys.path.insert(0, "extra")\n',
        "sys.path",
        ['+    monkeypatch.syspath_prepend("extra")'],
    ),
    "library function": (
        'import socket\n\ndef test_it():\n    socket.gethostname = lambda: "fake"\n',
        "socket.gethostname",
        ['+    monkeypatch.setattr(socket, "gethostname", lambda: "fake")'],
    ),
    "global set by the product, imported late": (
        "def test_it():\n    from shop.core import raise_level\n    raise_level()\n",
        "shop.core.LEVEL",
        ["+from shop import core", '+    monkeypatch.setattr(core, "LEVEL", core.LEVEL)'],
    ),
    "nested set": (
        'from shop.core import cart\n\ndef test_it():\n    cart.rules["eu"]["free"].add(1)\n',
        "shop.core.cart.rules['eu']['free']",
        ['+@pytest.mark.usefixtures("restore_free")'],
    ),
    "registry, in a fixture": (
        """
        import pytest
        from shop import core

        @pytest.fixture(scope="module")
        def handler():
            core.register("a")
            return "a"

        def test_it(handler):
            assert core.HANDLERS == [handler]
        """,
        "shop.core.HANDLERS",
        ['+    yield "a"', "+    core.HANDLERS[:] = saved_handlers"],
    ),
    "static method, in unittest": (
        """
        import unittest
        from shop.core import Cart

        class TestIt(unittest.TestCase):
            def test_it(self):
                Cart.tax = lambda self: 0
        """,
        "shop.core.Cart.tax",
        ['+        self.addCleanup(setattr, Cart, "tax", vars(Cart)["tax"])'],
    ),
    "class attribute, in setUpClass": (
        """
        import unittest
        import shop.core

        class TestIt(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                shop.core.Cart.made += 1

            def test_it(self):
                self.assertEqual(shop.core.Cart.made, 1)
        """,
        "shop.core.Cart.made",
        ["+    def tearDownClass(cls):", "+        shop.core.Cart.made = cls._saved_made"],
    ),
    "environment, in setup_module": (
        """
        import os

        def setup_module():
            os.environ.update(MODE="x")

        def teardown_module():
            print("done")

        def test_it(): pass
        """,
        "os.environ['MODE']",
        ["+    global _saved_environ", "+    os.environ.update(_saved_environ)"],
    ),
}


def project(folder, polluter):
    files = {"shop/__init__.py": "", "shop/core.py": SHOP, "test_victim.py": VICTIM}
    return write(folder, files | {"test_polluter.py": polluter})


@pytest.mark.parametrize(("polluter", "state", "lines"), CASES.values(), ids=CASES)
def test_state_is_named_and_restored(tmp_path, polluter, state, lines):
    repair = run_heal(project(tmp_path, polluter))
    check_fixed(repair, tmp_path)
    assert repair.state == state
    assert set(lines) <= set(repair.patch.splitlines()), repair.patch


def test_encoding_newlines_and_indentation_are_kept(tmp_path):
    source = """\
        # coding: latin-1
        from shop import core
        # café
        def test_it():
        \tcore.register('é')"""
    polluter = dedent(source).replace("\n", "\r\n").encode("latin-1")
    check_fixed(run_heal(project(tmp_path, polluter)), tmp_path)
    patched = (tmp_path / "test_polluter.py").read_bytes()
    assert patched.count(b"\n") == patched.count(b"\r\n")
    assert b"\r\n\tyield\r\n" in patched
    assert b"# caf\xe9\r\n@pytest.mark.usefixtures('restore_handlers')" in patched
    assert patched.endswith(b"\tcore.register('\xe9')")


def test_a_loggers_level_is_put_back_as_a_test_would_set_it(tmp_path):
    tests = """
        import logging

        log = logging.getLogger("shop.stock")

        def test_victim(caplog):
            log.warning("low stock")
            assert caplog.messages == ["low stock"]

        def test_polluter():
            logging.getLogger("shop").setLevel(logging.ERROR)
        """
    repair = run_heal(write(tmp_path, {"test_it.py": tests}))
    check_fixed(repair, tmp_path)
    assert any(line[0] == "+" and "setLevel" in line for line in repair.patch.splitlines())
    assert repair.state == "logging.getLogger('shop').level"


def test_a_name_joins_the_import_that_is_there(tmp_path):
    polluter = "from shop import extra\n\ndef test_it():\n    extra.work()\n"
    extra = "from shop.core import raise_level as work\n"
    repair = run_heal(write(project(tmp_path, polluter), {"shop/extra.py": extra}))
    check_fixed(repair, tmp_path)
    assert "-from shop import extra\n+from shop import core, extra\n" in repair.patch
