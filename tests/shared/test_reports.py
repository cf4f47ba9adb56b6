import io
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flakeproof_shared.errors import BadInput
from flakeproof_shared.reports import text
from flakeproof_shared.reports.bundle import read_upload
from tests.shared.reports.writers import attempts
from tests.support.reports import junit, zipped

SAMPLE = """<?xml version="1.0" encoding="utf-8"?>
<testsuite name="s"><testcase classname="a" name="größe"/>
<testcase classname="a" name="bad"><failure message="no good">trace</failure></testcase>
</testsuite>"""


@pytest.mark.parametrize(
    "data",
    [
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        SAMPLE.encode("utf-16-be"),
        SAMPLE.replace("utf-8", "ISO-8859-1").encode("latin-1"),
        SAMPLE.replace("utf-8", "utf-16").encode(),
        f"\r\n  {SAMPLE}".replace("\n", "\r\n").encode(),
        SAMPLE.replace("trace", "\x1b[31mred\x00 &#27;[0m &#x0; &#xD83D;").encode(),
        SAMPLE.replace("<testsuite", "<!DOCTYPE testsuite SYSTEM 'junit.dtd'><testsuite").encode(),
    ],
)
def test_a_report_as_people_save_it_reads_like_a_clean_one(data):
    assert attempts(data) == [("a::größe", "passed", 0), ("a::bad", "failed", 1)]


@pytest.mark.parametrize(
    ("body", "outcome", "failed_attempts"),
    [
        ("<testcase name='t'><flakyFailure/><flakyError/></testcase>", "passed", 2),
        ("<testcase name='t'><rerunFailure/><failure/></testcase>", "failed", 2),
        ("<testcase name='t'><failure/><error/></testcase>", "failed", 1),
        ("<testcase name='t'><skipped/><error/></testcase>", "failed", 1),
        ("<testcase name='t' status='failed'/>", "failed", 1),
        ("<testcase name='t' status='notrun'/>", "skipped", 0),
        ("<testcase name='t'><failure/></testcase><testcase name='t'/>", "passed", 1),
        ("<testcase name='t'/><testcase name='t'><failure/></testcase>", "failed", 1),
        (
            "<testcase name='t'><failure/></testcase><testcase name='t'><skipped/></testcase>",
            "failed",
            1,
        ),
        ("<testcase name='t'/><testcase name='t'/>", "passed", 0),
    ],
)
def test_attempts(body, outcome, failed_attempts):
    assert attempts(f"<testsuite>{body}</testsuite>") == [("t", outcome, failed_attempts)]


@pytest.mark.parametrize(("total", "failed_attempts"), [(1, 1), (2, 0)])
def test_pytest_repeats_are_retries_only_when_its_total_omits_them(total, failed_attempts):
    twice = "<testcase classname='m' name='t'/>" * 2
    report = f"<testsuite name='pytest' tests='{total}'>{twice}</testsuite>"
    assert attempts(report) == [("m::t", "passed", failed_attempts)]


def test_an_error_outside_any_case_is_a_failed_test():
    report = "<testsuite name='s'><error message='no class'/><testcase name='t'/></testsuite>"
    assert attempts(report) == [("s", "failed", 1), ("s::t", "passed", 0)]


def test_a_name_ignores_the_runner_but_keeps_namesakes_apart():
    suite = (
        "<testsuite name='{}' hostname='{}'><testcase classname='c' name='t'/></testsuite>".format
    )
    assert attempts(suite("shard-1", "runner-1")) == attempts(suite("shard-2", "runner-2"))
    both = attempts(f"<testsuites>{suite('a', 'host')}{suite('b', 'host')}</testsuites>")
    assert [name for name, *_ in both] == ["a::c::t", "b::c::t"]
    playwright = attempts(f"<testsuites id=''>{suite('cart.spec.ts', 'firefox')}</testsuites>")
    assert playwright[0][0] == "firefox::c::t"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "empty"),
        ("Killed", "not XML, JSON"),
        ('{"tests": []}', "no test report"),
        ("<project/>", "no test report"),
        ("<?xml version='1.0' encoding='idna'?><testsuite/>", "unknown encoding"),
        ("<testsuite><a></b></testsuite>", "not well-formed"),
        ("<!DOCTYPE t [<!ENTITY a 'b'>]><testsuite name='&a;'/>", "entities"),
        ("<testsuite>" * 101, "nests deeper"),
        ("<?xml version='1.0' encoding='zip'?><testsuite/>", "unknown encoding"),
        ("PK\x03\x04 and no more", "zip is damaged"),
    ],
)
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(BadInput, match=cause):
        attempts(data)


def test_a_report_cut_anywhere_is_truncated():
    whole = SAMPLE.replace("trace", "<![CDATA[x]]>&amp;<!-- c -->").encode()
    for length in range(1, len(whole)):
        with pytest.raises(BadInput, match="truncated"):
            attempts(whole[:length])


def test_a_reference_across_two_chunks_is_mended(monkeypatch):
    for size in range(12, 40):
        monkeypatch.setattr(text, "_CHUNK", size)
        assert len(attempts(SAMPLE.replace("trace", "&#x1B;[0m&#27;" * 9))) == 2


def test_memory_does_not_grow_with_output(tmp_path):
    report = tmp_path / "big.xml"
    report.write_text(SAMPLE.replace("trace", "long line of output\n" * 2_500_000), "utf-8")
    tracemalloc.start()
    with report.open("rb") as file:
        (large,) = read_upload(file).reports
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(large.cases), peak < 20 << 20) == (2, True)


def test_a_zip_is_one_run_and_names_its_bad_files():
    files = {
        "a/1.xml": SAMPLE,
        "a/2.xml": SAMPLE[:-5],
        "a/._1.xml": "",
        "run.json": '{"run_id": 7}',
    }
    bundle = read_upload(io.BytesIO(zipped(files)))
    assert (len(bundle.reports), bundle.details.run_id) == (1, "7")
    assert [name for name, _ in bundle.unreadable] == ["a/2.xml"]


@given(
    st.dictionaries(
        st.text("abc[]<&'\" é😀", min_size=1).map("owner::{}".format),
        st.none() | st.text(st.characters(codec="utf-8"), min_size=1),
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_names_and_messages_come_back(results, encoding):
    back = attempts(junit(results).decode().encode(encoding))
    assert {name: outcome for name, outcome, _ in back} == {
        name: "failed" if message else "passed" for name, message in results.items()
    }


@given(st.data(), st.sampled_from([SAMPLE.encode(), zipped({"1.xml": SAMPLE})]))
def test_damage_is_refused_or_read_and_never_crashes(data, whole):
    at = data.draw(st.integers(0, len(whole)))
    damaged = (
        whole[:at] + data.draw(st.binary(max_size=4)) + whole[at + data.draw(st.integers(0, 4)) :]
    )
    try:
        assert len(attempts(damaged)) <= 3
    except BadInput as refusal:
        assert "no good" not in str(refusal)


def test_two_jest_tests_of_one_name_are_no_retry():
    twice = "<testcase name='t'><failure/></testcase><testcase name='t'/>"
    report = f"<testsuites name='jest tests'><testsuite>{twice}</testsuite></testsuites>"
    assert attempts(report) == [("t", "failed", 1)]
