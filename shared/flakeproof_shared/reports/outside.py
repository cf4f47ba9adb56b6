"""Failures that runners write as a test's, although no single test failed."""

import re

from flakeproof_shared.reports.report import Report

# Two patterns, since a search is quick only if each of its branches begins with plain text.
_IN_NAME = re.compile(
    r"""
      "(?:before|after)\ (?:all|each)"\ hook                              # Mocha, Cypress
    | n(?<=[Uu]n)caught\ error\ (?:was\ detected\ )?outside
    | Test\ suite\ failed\ to\ run | Test\ execution\ failure:            # jest-junit
    """,
    re.VERBOSE,
)
_PART_OF_NAME = re.compile(
    r"""
    ::(?:
        (?:initializationError|executionError|classMethod|failed\ to\ execute\ tests)$  # JUnit
      | (?:setUp|tearDown)(?:Class|Module)\b | unittest\.loader\.         # unittest
      | @(?:Before|After)\w+\b                                            # TestNG
      | TestMain$ | \[(?:build|setup)\ failed\]                           # Go
      | \[(?:Test\ [\w ]+\ Cleanup\ Failure|Fatal\ Error)                 # xUnit.net
      | \[(?:Synchronized|Report)?(?:Before|After)Suite\]                 # Ginkgo
      | \(?(?:before|after)All\)?$                                        # Bun, Kotest
      | [^\s:]*(?::\\\S*)?\.[cm]?[jt]sx?$                                 # Vitest, Node: a file
    )
    """,
    re.VERBOSE,
)
_MESSAGE = re.compile(
    r"collection failure|internal error$|OneTime(?:SetUp|TearDown)|TestFixtureSetUp failed"
    r"|(?:Class|Assembly) (?:Initialization|Cleanup) method|exited with error code"
    r"|(?:hookFailed|cancelledByParent)\b"
)
_TRACE = re.compile(
    r"_callCircusHook .*\n.*_runTestsForDescribeBlock|\.invoke(?:Before|After)AllMethods\("
    r"|\.invokeConfigurationMethod\(|\"(?:before|after)All\" hook|during a `(?:before|after) all`"
)
_GO_PANIC = re.compile(r"^(?:panic|fatal error): ", re.MULTILINE)


def mark_failures_outside_tests(report: Report) -> None:
    for case in report.detailed:
        if case.outcome == "failed":
            by_name = _IN_NAME.search(case.name) or _PART_OF_NAME.search(f"::{case.name}")
            if by_name or _MESSAGE.match(case.message) or _TRACE.search(case.trace):
                case.not_a_test = True
            if "goroutine " in case.trace and _GO_PANIC.search(case.trace):
                report.doubt("a panic ended a package's tests early")
            if case.message.startswith(("worker 'gw", "failed on setup with \"worker 'gw")):
                report.doubt("a worker of pytest-xdist crashed")
