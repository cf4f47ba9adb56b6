import pytest

from tests.shared.reports.writers import attempts, go_events, read


def test_a_go_rerun_is_an_attempt_and_a_failure_has_its_place():
    data = go_events(
        "run|T", "output|T|    a_test.go:7: no\n", "fail|T", "fail", "run|T", "pass|T", "pass"
    )
    (case,) = read(f"go: downloading a module\n{data}").cases
    assert (case.outcome, case.failed_attempts, case.file, case.line) == (
        "passed",
        1,
        "shop/a_test.go",
        7,
    )


@pytest.mark.parametrize("order", [1, -1])
def test_a_testng_retry_is_found_although_its_parameters_moved(order):
    row = (
        "<test-method name='t' {}><params><param><value>Cart@{}</value></param></params>"
        "</test-method>"
    ).format
    tries = [row("status='SKIP' retried='true'", "1b6d3586"), row("status='PASS'", "4554617c")]
    data = (
        f"<testng-results><suite><test><class name='C'>{''.join(tries[::order])}</class>"
        "</test></suite></testng-results>"
    )
    assert attempts(data) == [("C::t[Cart@…]", "passed", 1)]


def test_tap_subtests_directives_and_diagnostics():
    data = """> npm test
1..3
    not ok 1 - adds \\# 1
      ---
      message: |-
        wrong
        ok 9 is only text
      ...
    1..1
not ok 1 - cart
not ok 2 - later # TODO
ok 3 - order #5
"""
    assert attempts(data) == [
        ("cart::adds # 1", "failed", 1),
        ("cart", "failed", 1),
        ("later", "skipped", 0),
        ("order #5", "passed", 0),
    ]
    assert read(data).cases[0].message == "wrong\nok 9 is only text"


def test_the_rows_of_a_data_driven_trx_test_are_the_tests():
    rows = "<UnitTestResult testName='t (1)' outcome='Passed'/><UnitTestResult testName='t (2)'/>"
    data = (
        f"<TestRun><Results><UnitTestResult testId='1' testName='t'><InnerResults>{rows}"
        "</InnerResults></UnitTestResult></Results><TestDefinitions><UnitTest id='1'>"
        "<TestMethod className='A.B, A, Version=1'/></UnitTest></TestDefinitions></TestRun>"
    )
    assert attempts(data) == [("A.B::t (1)", "passed", 0), ("A.B::t (2)", "failed", 1)]


def test_a_failed_cucumber_background_fails_only_the_next_scenario():
    def element(kind, status, line):
        return {"type": kind, "name": "s", "line": line, "steps": [{"result": {"status": status}}]}

    elements = [
        element("background", "failed", 1),
        element("scenario", "skipped", 2),
        element("scenario", "passed", 3),
    ]
    assert attempts([{"uri": "f", "elements": elements}]) == [
        ("f::s", "failed", 1),
        ("f::s #2", "passed", 0),
    ]


def test_a_jest_name_ignores_where_the_checkout_is():
    def names(root):
        test = {"title": "t", "status": "passed"}
        files = [
            {"name": f"{root}/{part}/index.test.js", "assertionResults": [test]} for part in "ab"
        ]
        return attempts({"success": True, "testResults": files})

    assert names("/ci/7") == names("D:\\work")
    assert names("/ci/7")[0][0] == "a::index.test.js::t"


@pytest.mark.parametrize(
    ("root", "retry", "setting"),
    [
        ("name='jest tests'", "", "--json"),
        ("name='vitest tests'", "", "--reporter=json"),
        ("id=''", "", "PLAYWRIGHT_JUNIT_INCLUDE_RETRIES"),
        ("id=''", "<flakyFailure/>", None),
        ("", "", None),
    ],
)
def test_a_producer_that_hides_retries_gets_a_hint(root, retry, setting):
    suite = f"<testsuite name='a.spec.js'><testcase name='t'>{retry}</testcase></testsuite>"
    hints = read(f"<testsuites {root}>{suite}</testsuites>").hints
    assert [setting in hint for hint in hints] == ([True] if setting else [])
