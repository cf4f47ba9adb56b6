"""What a report says beyond its tests: that it is incomplete, or that no single test failed."""

import subprocess
import sys

import pytest

from tests.shared.reports.writers import go_events, read

FAILED = "<testcase classname='c' name='t'><failure/></testcase>"
TRX = (
    "<TestRun><Results><UnitTestResult testName='t' outcome='Failed'/></Results>{}</TestRun>".format
)
TESTNG = "<testng-results><suite><test><class>{}</class></test></suite></testng-results>".format
RUN_ERROR = (
    "<ResultSummary><RunInfos><RunInfo outcome='Error'><Text>{}</Text></RunInfo>"
    "</RunInfos></ResultSummary>"
).format


def jest(*tests, **totals):
    file = {"name": "a.test.js", "status": "failed", "assertionResults": tests}
    return {"success": False, "testResults": [file], **totals}


def playwright(*errors, **test):
    suite = {"title": "a.spec.ts", "specs": [{"title": "t", "tests": [test]}]}
    return {"suites": [suite], "errors": errors}


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (f"<testsuite failures='1' errors='1'>{FAILED}</testsuite>", "totals"),
        (f"<testsuites errors='2'><testsuite>{FAILED}</testsuite></testsuites>", "totals"),
        (
            f"<testsuites id=''><testsuite name='a.spec.ts'>{FAILED}<testcase name='u'>"
            "<skipped/></testcase></testsuite></testsuites>",
            "did not run",
        ),
        ("1..2\nnot ok 1\nBail out! no database", "bailed out"),
        ("1..2\nnot ok 1", "plans 2"),
        ("not ok 1", "no plan"),
        ("1..1\n    1..2\n    ok 1\nnot ok 1", "plans 2"),
        (go_events("run|T", "fail"), "never ended"),
        (go_events("run|T", "fail|T"), "truncated"),
        (go_events("run|T", "fail|T", "output||panic: x", "fail"), "panic"),
        (go_events("run|T", "fail|T", "run|T", "pass|T", "fail"), "-count"),
        (jest({"status": "failed"}, wasInterrupted=True), "interrupted"),
        (jest({"status": "failed"}, numRuntimeErrorTestSuites=1), "outside"),
        (jest({"status": "failed", "ancestorTitles": ["a"]}, numFailedTestSuites=3), "outside"),
        (playwright({"message": "Testing stopped early"}, status="unexpected"), "stopped early"),
        (playwright(status="skipped", results=[{"status": "interrupted"}]), "interrupted"),
        (TRX("<ResultSummary outcome='Aborted'/>"), "aborted"),
        (TRX(RUN_ERROR("Test host process crashed")), "aborted"),
        (
            TESTNG("<test-method name='t' status='FAIL'/><test-method name='t' status='PASS'/>"),
            "no mark",
        ),
        (
            [{"uri": "a", "elements": [{"steps": [{"result": {"status": "undefined"}}]}]}],
            "undefined",
        ),
    ],
)
def test_a_report_says_why_it_is_incomplete(data, reason):
    assert reason in read(data).incomplete


@pytest.mark.parametrize(
    "data",
    [
        f"<testsuite failures='1' tests='9'>{FAILED}</testsuite>",
        TRX(RUN_ERROR("[xUnit.net 00:00:00.41]     t [FAIL]")),
        jest({"status": "failed", "ancestorTitles": ["a"]}, numFailedTestSuites=2),
        go_events("run|T", "fail|T", "fail"),
        "not ok 1\n1..1\nok 1 other\n1..1",
    ],
)
def test_a_plain_failure_is_no_more_than_that(data):
    report = read(data)
    assert report.incomplete == ""
    assert [case.not_a_test for case in report.cases if case.outcome == "failed"] == [False]


@pytest.mark.parametrize(
    "data",
    [
        "<testsuite name='s'><error/></testsuite>",
        "<testsuite><testcase name='@BeforeClass up'><failure/></testcase></testsuite>",
        "<testsuite><testcase classname='C' name='initializationError'><failure/>"
        "</testcase></testsuite>",
        "<testsuite><testcase name='cart \"before all\" hook'><failure/></testcase></testsuite>",
        "<testsuites name='vitest tests'><testsuite><testcase classname='f' name='cart > t'/>"
        "<testcase classname='f' name='cart'><failure/></testcase></testsuite></testsuites>",
        go_events("run|T", "pass|T", "fail"),
        go_events("run|T", "pass|T", "pass") + "FAIL\tshop/b [build failed]\n",
        jest(),
        jest({"status": "passed"}),
        playwright({"message": "SyntaxError", "stack": "at a.spec.ts"}, status="expected"),
        TESTNG("<test-method name='up' is-config='true' status='FAIL'/>"),
        "<test-run><test-suite name='s' result='Failed' site='TearDown'>"
        "<test-case name='t' result='Passed'/></test-suite></test-run>",
        "<assemblies><assembly><errors><error type='fatal'/></errors></assembly></assemblies>",
        "    ok 1 - t\n    1..1\nnot ok 1 - s\n  ---\n  type: 'suite'\n"
        "  failureType: 'hookFailed'\n  ...\n1..1",
    ],
)
def test_a_failure_outside_any_test_is_marked(data):
    assert [case.not_a_test for case in read(data).cases if case.outcome == "failed"] == [True]


def from_pytest(folder, source, *flags):
    (folder / "test_it.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", *flags]
    subprocess.run(
        command, cwd=folder, capture_output=True, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    )
    return read((folder / "out.xml").read_bytes())


def test_pytest_fails_to_collect(tmp_path):
    assert [case.not_a_test for case in from_pytest(tmp_path, "import absent").cases] == [True]


def test_pytest_fails_a_test_and_its_teardown_and_is_interrupted(tmp_path):
    source = (
        "def teardown_function(f): assert f is test_b, 'late'\n"
        "def test_a(): assert 0, 'early'\ndef test_b(): raise KeyboardInterrupt"
    )
    report = from_pytest(tmp_path, source, "-o", "junit_family=xunit1")
    case = report.cases[0]
    assert (case.file, case.line, case.failed_attempts) == ("test_it.py", 2, 1)
    assert ("early" in case.message, "late" in case.message) == (True, True)
    assert report.incomplete == "pytest was interrupted"
    assert "passed" not in [case.outcome for case in report.cases]
