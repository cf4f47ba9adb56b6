import csv
import gzip
import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flakeproof_shared.errors import BadInput
from tests.shared.reports.writers import WHY, WRITERS, read
from tests.support.reports import zipped

every_format = pytest.mark.parametrize("name", WRITERS)
TWO = [("good", True), ("bad", False)]
SAVED = [
    str.encode,
    lambda text: text.encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: gzip.compress(text.encode()),
    lambda text: zipped({"a/report.out": text}),
    lambda text: zipped({"artifact.zip": zipped({"report.json.gz": gzip.compress(text.encode())})}),
]


def test_the_public_reports_give_their_counts(public_data):
    with (public_data / "reports/expected.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert rows
    for row in rows:
        report = read((public_data / "reports" / row["file"]).read_bytes())
        cases = [case for case in report.cases if case.counted]
        counts = Counter(case.outcome for case in cases)
        counts["tests"] = len({case.name for case in cases})
        counts["passed_on_retry"] = sum(
            c.outcome == "passed" and c.failed_attempts > 0 for c in cases
        )
        keys = ("tests", "passed", "failed", "skipped", "passed_on_retry")
        assert [report.format, *(str(counts[key]) for key in keys)] == [
            row[key] for key in ("format", *keys)
        ], row["file"]
        assert bool(report.incomplete) == ("panic" in row["file"]), row["file"]


@every_format
@settings(max_examples=25)
@given(
    st.dictionaries(st.text("ab[]<&'\"é😀", min_size=1), st.booleans(), min_size=1),
    st.sampled_from(SAVED),
)
def test_any_results_come_back_however_they_are_saved(name, results, save):
    report = read(save(WRITERS[name](list(results.items()))))
    assert (report.format, report.incomplete) == (name, "")
    assert {c.name.split("::")[-1]: c.outcome == "passed" for c in report.cases} == results
    assert {case.seconds for case in report.cases} == {1.5}
    assert all(WHY in c.message + c.trace for c in report.cases if c.outcome == "failed")


@every_format
def test_a_report_cut_anywhere_never_passes_for_whole(name):
    whole = WRITERS[name](TWO).rstrip()
    for length in range(len("TAP version 13"), len(whole)):
        try:
            assert read(whole[:length]).incomplete
        except BadInput as refusal:
            assert "truncated" in str(refusal)


@every_format
@given(st.data())
def test_damage_is_refused_or_read_and_never_crashes(name, data):
    whole = data.draw(st.sampled_from(SAVED))(WRITERS[name](TWO))
    at = data.draw(st.integers(0, 10_000)) % (
        len(whole) + 1
    )  # An archive's size varies with the time.
    try:
        assert len(read(whole[:at] + data.draw(st.binary(max_size=3)) + whole[at + 2 :]).cases) <= 3
    except BadInput as refusal:
        assert WHY not in str(refusal)


def _slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])


@pytest.mark.parametrize("name", ["ctrf", "jest-json", "playwright-json", "cucumber-json"])
@pytest.mark.parametrize("odd", [None, -1, 1e999, 10**400, "\udcff", [1], [[]], {"a": 1}, True])
def test_a_json_value_of_any_type_is_refused_or_read(name, odd):
    whole = WRITERS[name](TWO)
    for index in range(len(list(_slots(json.loads(whole))))):
        document = json.loads(whole)
        holder, key = list(_slots(document))[index]
        holder[key] = odd
        try:
            assert all((c.name + c.message + c.trace).encode() for c in read(document).cases)
        except BadInput as refusal:
            assert "report" in str(refusal)


@every_format
@given(st.lists(st.booleans(), min_size=1, max_size=4), st.integers(1 << 28, 1 << 31))
@settings(max_examples=10)
def test_addresses_neither_change_a_name_nor_merge_two_tests(name, passes, address):
    def named(base):
        rows = [(f"t[Cart@{base + at:x}]", ok) for at, ok in enumerate(passes)]
        return [(c.name, c.outcome == "passed") for c in read(WRITERS[name](rows)).cases]

    assert named(address) == named(0xABCDEF0)
    assert list(dict(named(address)).values()) == passes
