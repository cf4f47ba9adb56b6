"""Writes the same results in every format. A result is a name and whether it passed."""

import io
import json
from xml.sax.saxutils import quoteattr

from flakeproof_shared.reports.bundle import read_upload

WHY = "Error: no good"


def read(data):
    if not isinstance(data, str | bytes):
        data = json.dumps(data)
    bundle = read_upload(io.BytesIO(data.encode() if isinstance(data, str) else data))
    if not bundle.reports:
        raise bundle.refusal()
    (report,) = bundle.reports
    return report


def go_events(*events):
    keys = ("Action", "Test", "Output")
    rows = (
        {"Package": "shop", **dict(zip(keys, each.split("|"), strict=False))} for each in events
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


def _xml(whole, passed, failed):
    def write(results):
        rows = ((passed if ok else failed).format(quoteattr(name), WHY) for name, ok in results)
        return whole.format("\n".join(rows))

    return write


def _status(ok):
    return "passed" if ok else "failed"


def _ctrf(results):
    tests = [
        {"name": n, "status": _status(ok), "message": WHY, "duration": 1500} for n, ok in results
    ]
    return json.dumps({"reportFormat": "CTRF", "results": {"tests": tests}})


def _jest(results):
    tests = [
        {
            "title": n,
            "status": _status(ok),
            "failureMessages": [] if ok else [WHY],
            "duration": 1500,
        }
        for n, ok in results
    ]
    file = {"name": "/ci/a.test.js", "assertionResults": tests}
    return json.dumps({"numTotalTests": len(tests), "testResults": [file]})


def _playwright(results):
    specs = [
        {
            "title": n,
            "tests": [
                {"results": [{"status": _status(ok), "error": {"message": WHY}, "duration": 1500}]}
            ],
        }
        for n, ok in results
    ]
    return json.dumps({"config": {}, "suites": [{"title": "a.spec.ts", "specs": specs}]})


def _cucumber(results):
    elements = [
        {
            "name": n,
            "steps": [{"result": {"status": _status(ok), "error_message": WHY, "duration": 15e8}}],
        }
        for n, ok in results
    ]
    return json.dumps([{"uri": "a.feature", "elements": elements}])


def _go(results):
    events = []
    for name, ok in results:
        test = {"Package": "shop", "Test": name}
        events += [{"Action": "run", **test}, {"Action": "output", **test, "Output": WHY}]
        events.append({"Action": "pass" if ok else "fail", **test, "Elapsed": 1.5})
    end = go_events("pass" if all(ok for _, ok in results) else "fail")
    return "".join(json.dumps(each) + "\n" for each in events) + end


def _tap(results):
    points = (
        f"{'' if ok else 'not '}ok {at} - {name}\n  ---\n  message: '{WHY}'\n"
        "  duration_ms: 1500\n  ...\n"
        for at, (name, ok) in enumerate(results, 1)
    )
    return f"TAP version 13\n{''.join(points)}1..{len(results)}\n"


_FAILURE = "<failure><message>{}</message></failure>"
WRITERS = {
    "junit": _xml(
        "<testsuite>{}</testsuite>",
        "<testcase name={} time='1.5'/>",
        "<testcase name={} time='1,500'><failure>{}</failure></testcase>",
    ),
    "trx": _xml(
        "<TestRun xmlns='urn:trx'><Results>{}</Results></TestRun>",
        "<UnitTestResult testName={} outcome='Passed' duration='00:00:01.5'/>",
        "<UnitTestResult testName={} outcome='Failed' duration='00:00:01.5'><Output><ErrorInfo>"
        "<Message>{}</Message></ErrorInfo></Output></UnitTestResult>",
    ),
    "nunit": _xml(
        "<test-run><test-suite>{}</test-suite></test-run>",
        "<test-case name={} result='Passed' duration='1.5'/>",
        f"<test-case name={{}} result='Failed' duration='1.5'>{_FAILURE}</test-case>",
    ),
    "xunit-net": _xml(
        "<assemblies><assembly><collection>{}</collection></assembly></assemblies>",
        "<test name={} result='Pass' time='1.5'/>",
        f"<test name={{}} result='Fail' time='1.5'>{_FAILURE}</test>",
    ),
    "testng": _xml(
        "<testng-results><suite><test><class name='C'>{}</class></test></suite></testng-results>",
        "<test-method name={} status='PASS' duration-ms='1500'/>",
        "<test-method name={} status='FAIL' duration-ms='1500'>"
        "<exception><message>{}</message></exception></test-method>",
    ),
    "ctrf": _ctrf,
    "jest-json": _jest,
    "playwright-json": _playwright,
    "cucumber-json": _cucumber,
    "go-test-json": _go,
    "tap": _tap,
}


def attempts(data):
    return [(case.name, case.outcome, case.failed_attempts) for case in read(data).cases]
