from io import BytesIO
from types import SimpleNamespace

import pytest

from flakeproof_classifier.logs.triage import triage
from flakeproof_shared.job_failures import own_failures

TEST_A = "$ pytest\nFAILED tests/test_cart.py::test_a - OSError\n"
TEST_AB = TEST_A.replace("test_a", "test_ab")
COMPILE = "$ make\nsrc/cart.c:3:5: error: expected ';' before 'return'\n"
NETWORK = "$ git fetch\nfatal: unable to access: Could not resolve host: github.com\n"
UNCLEAR = "$ ./deploy\nsomething odd\n"


def log(text, job="unit", variant="", attempt=1):
    said = vars(triage(BytesIO(text.encode())))
    return SimpleNamespace(**said, job=job, variant=variant, attempt=attempt)


def flake(**changed):
    where = {"attempt": 1, "job": "unit", "variant": "", "name": "tests.test_cart::test_a[1.5]"}
    return SimpleNamespace(**where | {"verdict": "flaky", "passed_on_retry": False} | changed)


@pytest.mark.parametrize(
    ("logs", "failure", "own"),
    [
        ([[TEST_A]], flake(), []),
        ([[UNCLEAR]], flake(), []),
        ([[UNCLEAR, ""]], flake(), []),
        ([[TEST_A, "CI / unit"]], flake(), []),
        ([[NETWORK, "CI / unit"]], flake(), []),
        ([[COMPILE]], flake(verdict="defect"), []),
        ([[COMPILE]], flake(), ["defect"]),
        ([[TEST_A + COMPILE.partition("\n")[2]]], flake(), ["defect"]),
        ([[TEST_A]], flake(passed_on_retry=True), ["defect"]),
        ([[TEST_A]], flake(attempt=2), ["defect"]),
        ([[TEST_A, "unit", "windows"]], flake(variant="linux"), ["defect"]),
        ([[TEST_AB, "e2e"]], flake(), ["defect"]),
        ([[UNCLEAR, "deploy"]], flake(), ["unknown"]),
        ([[TEST_A], [TEST_A, "other"], [NETWORK, "lint"]], flake(), ["defect", "environment"]),
        ([[TEST_A, "CI / linux"], [TEST_A, "CI / windows"]], flake(), ["defect", "defect"]),
    ],
)
def test_a_failed_test_accounts_only_for_a_log_that_can_be_about_it(logs, failure, own):
    logs = [log(*each) for each in logs]
    assert [each.verdict for each in own_failures(logs, [failure])] == own
