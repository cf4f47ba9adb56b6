"""A ticket for failed tests that have one cause."""

import re
from collections import Counter
from collections.abc import Sequence

from flakeproof_dispatcher.tickets.ticket import Severity, Ticket, first_line, some
from flakeproof_shared.documents import counted, shortened
from flakeproof_shared.messages.follow_ups import HINT
from flakeproof_shared.messages.repairs import Repair
from flakeproof_shared.messages.verdicts import FailureVerdict
from flakeproof_shared.redaction import bare_links

_MANY = 20
_COMPARISONS = (
    r"expected:?\s*<(?P<expected>.{1,200}?)>,? but was:?\s*<(?P<actual>.{1,200}?)>",
    r"expected \[(?P<expected>.{1,200}?)\] but found \[(?P<actual>.{1,200}?)\]",
    r"^[^\n]{0,40}\bexpected ?: +(?P<expected>.{1,200})\n[^\n]{0,40}?\b(?:received|actual|but was|got) *: +(?P<actual>.{1,200})",  # noqa: E501
    r"\bgot:? (?P<actual>.{1,200}?)[,;] want:? (?P<expected>.{1,200})",
    r"\b(?:want|expected):? (?P<expected>.{1,200}?),? (?:but )?got:? (?P<actual>.{1,200})",
)


def expectation(output: str, otherwise: str) -> str:
    """What an assertion wanted, where it says which side that is."""
    for pattern in _COMPARISONS:
        if found := re.search(pattern, output, re.IGNORECASE | re.MULTILINE):
            return f"{otherwise} It expects {found['expected']} and got {found['actual']}"
    return otherwise


def of_failures(failures: Sequence[FailureVerdict], branch: str, on_default: bool) -> Ticket:
    """One failure for each test, from the first run in which it failed."""
    failures = [each.model_copy(update={"message": bare_links(each.message)}) for each in failures]
    error = Counter(first_line(each.message) for each in failures).most_common(1)[0][0]
    example = next(each for each in failures if first_line(each.message) == error)
    names, many = [shortened(each.name, 300) for each in failures], len(failures) > 1
    who = counted(len(failures), "test") if many else names[0]
    fails = f"{who} fail{'s' * (not many)}" + (f" on {branch}" if branch else "")
    since = f" since commit {example.commit[:12]}" if example.commit else ""
    severity, reason = _severity(example, len(failures), on_default)
    return Ticket(
        title=f"{fails}: {error}" if error else fails,
        summary=f"{fails}{since}. The verdict is {example.verdict} ({example.category}).",
        steps=[
            *([f"Check out commit {example.commit}"] if example.commit else []),
            f"Run {shortened(example.name, 300)}",
        ],
        expected=expectation(example.message, "The tests pass." if many else "The test passes."),
        actual="" if example.message else "It fails, with no message.",
        excerpt=example.message,
        severity=severity,
        severity_reason=reason,
        environment=sorted({f"{e.job} {e.variant}".strip() for e in failures} - {""})[:10],
        evidence=[
            *(line for line in example.evidence if not line.startswith(HINT)),
            *some([f"Fails: {name}" for name in names if many], _MANY),
        ],
        missing=[
            *["The commit that was tested"] * (not example.commit),
            *["The test's error message"] * (not example.message),
            *["The job and platform on which it ran"] * (not example.job and not example.variant),
            *["A rerun, to tell a defect from a flake"] * (example.verdict == "unknown"),
        ],
    )


def with_diagnosis(ticket: Ticket, repair: Repair) -> Ticket:
    """What the healer found out, when it has no fix to show."""
    facts = {
        "Cause": None if repair.cause == "unknown" else repair.cause,
        "Related test": repair.related_test,
        "Shared state": repair.state,
        "At": repair.changed_at,
        "Fault in the product": repair.product_fault,
    }
    found = [f"{label}: {fact}" for label, fact in facts.items() if fact]
    update: dict[str, list[str]] = {
        "evidence": [first_line(repair.reason), *found, *ticket.evidence]
    }
    if repair.reproduce:
        update["steps"] = [*ticket.steps[:-1], f"Run {repair.reproduce}"]
    else:
        update["missing"] = [*ticket.missing, "A way to make it fail on demand"]
    return ticket.model_copy(update=update)


def _severity(example: FailureVerdict, tests: int, on_default: bool) -> tuple[Severity, str]:
    if example.verdict in ("flaky", "environment"):
        return "low" if example.passed_on_retry else "medium", "a rerun can pass"
    if not on_default:
        return "medium", "it is not known to fail on the default branch"
    if tests >= _MANY:
        return "critical", f"{tests} tests fail on the default branch"
    return "high", "it fails on the default branch"
