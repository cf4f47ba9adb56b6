import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from flakeproof_healer.agent.limits import objections
from flakeproof_healer.agent.project import Edit, Project, Refused
from flakeproof_healer.agent.symbols import symbols
from flakeproof_healer.agent.tools import Desk
from flakeproof_healer.budget import Budget
from flakeproof_healer.runner import Finding, Provocation, Review
from flakeproof_healer.sandbox.archive import pack
from flakeproof_pii_gate.redactor import PresidioRedactor
from flakeproof_shared.redaction import PLACEHOLDER
from tests.healer.projects import write


@pytest.fixture
def packed(tmp_path):
    with ExitStack() as stack:
        budget = Budget(600, threading.Event())
        yield lambda files: stack.enter_context(pack({".": write(tmp_path, files)}, budget))


@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_file_is_edited_around_a_secret_that_the_model_never_sees(packed, mark, end):
    old = f'{mark}é = 1{end}OWNER = "jane@corp.internal"{end}b = 2'.encode()
    project = Project(packed({"a.py": old, "b.py": "c = 3\n"}), PresidioRedactor())
    line = project.lines("a.py")[1]
    assert "jane" not in line

    def edited(path, old, new):
        ((name, text),) = project.edited([Edit(path=path, old=old, new=new)]).items()
        return project.unmasked(name, text)

    assert edited("./a.py", f"{line}\nb = 2", f"{line}\nb = 3") == old.replace(b"= 2", b"= 3")
    for path, text in (("a.py", "b = 2"), ("b.py", "c = 3")):
        with pytest.raises(Refused, match="copied"):
            edited(path, text, PLACEHOLDER.search(line)[0])
    with pytest.raises(Refused, match="more than once"):
        edited("a.py", " = ", "=")


def test_a_secret_stays_masked_where_it_has_no_label(packed):
    old = b'PASSWORD = "tiger7-Lily9"\nassert login() == "tiger7-Lily9"\nb = 2\n'
    project = Project(packed({"a.py": old}), PresidioRedactor())
    assert "tiger" not in project.masked("a.py")
    assert "tiger" not in project.without_masked_values("assert None == 'tiger7-Lily9'")
    (text,) = project.edited([Edit(path="a.py", old="b = 2", new="b = 3")]).values()
    assert project.unmasked("a.py", text) == old.replace(b"b = 2", b"b = 3")


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        (
            "a.py",
            "A = 1\nclass B:\n c = 2\n @mark\n def d(self):\n  local = 3\n",
            [("A", 1, 1), ("B", 2, 6), ("c", 3, 3), ("d", 4, 6)],
        ),
        (
            "A.java",
            "class A {\n static int b;\n @Test\n void c() { int local = 1; }\n}",
            [("A", 1, 5), ("b", 2, 2), ("c", 3, 4)],
        ),
        (
            "a.spec.ts",
            "export const a = 1;\ntest('adds one', async () => {\n const local = 2;\n});",
            [("a", 1, 1), ("adds one", 2, 4)],
        ),
    ],
)
def test_symbols_in_every_language(path, source, expected):
    assert [(s.name, s.first, s.last) for s in symbols(path, source.encode())] == expected


@pytest.mark.parametrize(
    ("path", "new", "objection"),
    [
        ("Tags.java", "class Tags { Set<String> all = new LinkedHashSet<>(); }", None),
        ("Tags.java", 'class Tags { Object all = List.of("news"); }', "value `news`"),
        ("Tags.java", "class Tags { Object all = e.getStackTrace(); }", "who calls it"),
        ("Tags.java", "class Tags { boolean underTest; }", "who calls it"),
        ("Tags.java", 'class Tags { Object all = new ProcessBuilder("a"); }', "runs or hides"),
        ("tags.js", "const all = navigator.webdriver ? 1 : 0;", "who calls it"),
        ("tags.js", "const all = require('node:child_process');", "runs or hides"),
        ("tags.js", "fetch('/all');", "network is not the cause"),
        ("playwright.config.ts", "export default { retries: 3 };", "built or tested"),
        ("pom.xml", "<project/>", "built or tested"),
        ("Other.java", "class Other {}", "adds or removes"),
    ],
)
def test_limits_in_other_languages_and_on_the_product(packed, path, new, objection):
    files = {
        "Tags.java": "class Tags { Set<String> all = new HashSet<>(); }",
        "TagsTest.java": 'class TagsTest { void lists() { assertEquals("news", first()); } }',
        **dict.fromkeys(("tags.js", "playwright.config.ts", "pom.xml"), "all;"),
    }
    run = Provocation(["TagsTest#lists"])
    case = SimpleNamespace(
        files=packed(files),
        found={"cause": "iteration_order", "product_fault": None},
        finding=Finding("iteration_order", run, run),
        runner=SimpleNamespace(
            file_of=lambda _: "TagsTest.java", review=lambda *_: Review([], [], 0, True)
        ),
    )
    found = list(objections(case, {path: new.encode()}))
    assert objection in " ".join(found) if objection else found == []


def test_a_long_file_is_shown_by_its_start_and_the_test(packed):
    source = "".join(f"def test_{n}():\n    assert {n}\n" for n in range(500))
    case = SimpleNamespace(runner=SimpleNamespace(file_of=lambda _: "a.py"))
    desk = Desk(case, Project(packed({"a.py": source}), PresidioRedactor()), [])
    shown = desk.test_source("a.py::test_400[x]", most=2000)
    assert shown.endswith("40\t    assert 19\n...\n801\tdef test_400():\n802\t    assert 400")
