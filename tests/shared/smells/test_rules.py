"""In a sample, `<- smell` ends each line that must be found. No other line may be."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flakeproof_shared.errors import BadInput
from flakeproof_shared.smells import find_smells
from flakeproof_shared.smells.catalog import SMELLS

MARK = re.compile(r"  <- (\w+)$", re.M)
SAMPLES = {file.stem: file.read_text() for file in sorted(Path(__file__).parent.glob("samples/*"))}


def marked(sample):
    marks = enumerate(map(MARK.search, sample.split("\n")), 1)
    return {(line, mark[1]) for line, mark in marks if mark}


def found(name, source, **options):
    findings = find_smells(name, MARK.sub("", source).encode(), **options)
    return {(finding.line, finding.smell) for finding in findings}


@pytest.mark.parametrize("name", SAMPLES)
def test_exactly_the_marked_lines_are_found(name):
    assert found(name, SAMPLES[name]) == marked(SAMPLES[name])


@pytest.mark.parametrize("suffixes", [(".py",), (".java",), (".js", ".ts")])
def test_the_samples_hold_every_smell_in_every_language(suffixes):
    samples = [sample for name, sample in SAMPLES.items() if name.endswith(suffixes)]
    assert {smell for sample in samples for _, smell in marked(sample)} == set(SMELLS)


@pytest.mark.parametrize("name", ["unit.test.ts", "unit.test.tsx"])
def test_typescript_is_read_like_javascript(name):
    assert found(name, SAMPLES["unit.test.js"]) == marked(SAMPLES["unit.test.js"])


@pytest.mark.parametrize("name", SAMPLES)
def test_a_windows_editor_changes_nothing(name):
    saved = "\ufeff" + MARK.sub("", SAMPLES[name]).replace("\n", "\r\n")
    assert found(name, saved) == marked(SAMPLES[name])


@settings(max_examples=25)
@given(
    st.sampled_from(list(SAMPLES)), st.integers(0, 4000), st.integers(0, 60), st.binary(max_size=3)
)
def test_damaged_code_is_read_as_far_as_it_can_be(name, start, length, noise):
    source = MARK.sub("", SAMPLES[name]).encode()
    damaged = source[:start] + noise + source[start + length :]
    lines = [finding.line for finding in find_smells(name, damaged)]
    assert lines == sorted(lines)
    assert all(1 <= line <= damaged.count(b"\n") + 1 for line in lines)


@pytest.mark.parametrize(
    ("code", "silenced"),
    [
        ("time.sleep(1)  # flakeproof: ignore", True),
        ("time.sleep(1)  # flakeproof: ignore[wall_clock, fixed_sleep] the lease must lapse", True),
        ("# flakeproof: ignore[fixed_sleep]\n    time.sleep(1)", True),
        ("time.sleep(\n        1\n    )  # flakeproof: ignore[fixed_sleep]", True),
        ("time.sleep(1)\n    # flakeproof: ignore-file[fixed_sleep]", True),
        ("time.sleep(1)  # flakeproof: ignore[wall_clock]", False),
        ("start()  # flakeproof: ignore\n    time.sleep(1)", False),
        ("time.sleep(1); say('# flakeproof: ignore')", False),
    ],
)
def test_a_comment_silences_what_it_names(code, silenced):
    source = f"def test_lease():\n    {code}\n    assert lapsed()\n"
    assert len(found("test_a.py", source)) == (not silenced)
    assert len(found("test_a.py", source, obey_comments=False)) == 1


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.py", "# flakeproof: ignore\n@slow\ndef test_a():\n    run()\n"),
        ("A.java", "class A {\n/* flakeproof: ignore */\n@Test\nvoid a() { b.run(); }\n}"),
        ("a.js", "// flakeproof: ignore[no_assertion]\nit('runs', () => {\nrun();\n});"),
    ],
)
def test_a_comment_above_a_test_silences_its_lack_of_assertions(name, source):
    assert not found(name, source)
    assert found(name, source, obey_comments=False)


def test_other_languages_have_no_findings():
    assert find_smells("shop_test.go", b"time.Sleep(1)") == []


def test_endless_nesting_is_refused():
    with pytest.raises(BadInput, match="nested"):
        find_smells("a.js", b"f(" * 2000 + b")" * 2000)
