import difflib
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flakeproof.main import main
from flakeproof_advisor.gaps import find_gaps
from flakeproof_advisor.gaps.coverage import Covered, read_coverage
from flakeproof_advisor.gaps.diff import changed_lines
from flakeproof_shared.errors import BadInput
from tests.advisor.shop import covered_shop

JACOCO = """<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<!DOCTYPE report PUBLIC "-//JACOCO//DTD Report 1.1//EN" "report.dtd">
<report name="shop"><group name="core"><package name="a"><sourcefile name="Cart.java">
<line nr="3" mi="0" ci="2" mb="1" cb="1"/><line nr="4" mi="5" ci="0" mb="0" cb="0"/>
<line nr="5" mi="0" ci="2" mb="0" cb="0"/></sourcefile></package></group></report>"""
CART = b"class Cart {\n int add(int n) {\n if (n < 0)\n throw new Error();\n return n;\n }\n}"
DIFF = """\
diff --git a/shop/pricing.py b/shop/pricing.py
--- a/shop/pricing.py
+++ b/shop/pricing.py
@@ -37 +37 @@
-    return False
+    return True
--- /dev/null
+++ "b/shop/n\\303\\251w.py"
@@ -0,0 +1,2 @@
+def fresh():
+    return 1
"""


def test_each_report_of_coverage_py_gives_the_same_gaps(tmp_path, capsys):
    def gaps(report, *words):
        code = main(["gaps", str(tmp_path / report), "--repo", str(tmp_path), "--json", *words])
        return code, json.loads(capsys.readouterr().out)["gaps"]

    covered_shop(tmp_path)
    assert main(["gaps", str(tmp_path / "coverage.json"), "--check"]) == 2
    code, found = gaps("coverage.json")
    assert (code, found) == gaps("coverage.xml") == gaps("coverage.lcov")
    assert [gap["function"] for gap in found][:3] == ["Till.greet", "initials", "discount"]
    assert (found[2]["lines"], found[2]["half_run_lines"]) == ([16, 18, 20], [15, 17, 19])

    (tmp_path / "change.diff").write_text(DIFF)
    (tmp_path / "shop/néw.py").write_text("def fresh():\n    return 1\n")
    code, found = gaps("coverage.xml", "--check", "--diff", str(tmp_path / "change.diff"))
    assert code == 1
    assert [(gap["function"], gap["changed_lines"]) for gap in found[:3]] == [
        ("fresh", [1, 2]),
        ("wipe", [37]),
        ("Till.greet", []),
    ]
    assert main(["gaps", str(tmp_path / ".coverage")]) == 2


def test_jacoco_paths_are_found_under_the_source_folder():
    sources = {"core/src/main/java/a/Cart.java": CART, "core/src/main/java/b/Cart.java": b""}
    (gap,) = find_gaps(read_coverage(io.BytesIO(JACOCO.encode())), {}, sources, sources.get)
    assert (gap.file, gap.function) == ("core/src/main/java/a/Cart.java", "Cart.add")
    assert (gap.lines, gap.half_run_lines) == ([4], [3])
    assert "1 error path(s) never taken" in gap.reasons


def test_reports_add_up_and_tests_are_no_gaps():
    sources = {"src/a.ts": b"const f = (n) => {\n  a();\n  b();\n};\nc();\n"}
    reports = [
        Covered("C:\\ci\\src\\a.ts", run={1, 2}, missed={3, 5}),
        Covered("/ci/src/a.ts", run={1}, missed={2, 3, 5}),
        Covered("src/a.test.ts", missed={1}),
    ]
    found = find_gaps(reports, {}, sources, sources.get)
    assert [(gap.function, gap.lines) for gap in found] == [("f", [3]), ("", [5])]


def test_a_change_within_a_wrapped_statement_is_a_change_to_it():
    sources = {"a.py": b"def f(n):\n  if n:\n    # why\n    return g(\n      n,\n    )\n"}
    report = Covered("a.py", run={1, 2}, missed={4}, half_run={2})
    for line, untested in ((5, [4]), (3, [])):
        (gap,) = find_gaps([report], {"a.py": {line}}, sources, sources.get)
        assert gap.changed_lines == untested


def test_a_changed_file_that_a_report_may_not_mean_is_not_taken_as_tested():
    sources = {"core/a/Cart.java": CART, "web/a/Cart.java": CART}
    reports = read_coverage(io.BytesIO(JACOCO.encode()))
    gap = find_gaps(reports, {"web/a/Cart.java": {4}}, sources, sources.get)[0]
    assert (gap.file, gap.changed_lines) == ("web/a/Cart.java", [4])
    assert "another of the same name" in gap.reasons[0]


ENTITY = JACOCO.replace('"report.dtd"', '"report.dtd" [<!ENTITY a "b">]')


@pytest.mark.parametrize(
    "text",
    ["", ENTITY, "{}", "<testsuite/>", JACOCO[:-9], "SF:a\nDA:1,0\n", "SF:a\nDA:x\nend_of_record"],
)
def test_a_bad_report_is_refused(text):
    with pytest.raises(BadInput):
        read_coverage(io.BytesIO(text.encode()))


LINES = st.lists(st.sampled_from(["a", "", "-- x", "++ b/y", "@@ -1 +1 @@"]), max_size=12)


@given(LINES, LINES, st.integers(0, 3))
def test_a_diff_gives_its_added_lines_whatever_they_say(old, new, context):
    diff = "\n".join(difflib.unified_diff(old, new, "a/f", "b/f", n=context, lineterm=""))
    expected = {
        line + 1
        for kind, _, _, start, stop in difflib.SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
        for line in range(start, max(stop, start + 1))
    }
    assert changed_lines(diff) == ({"f": expected} if expected else {})
