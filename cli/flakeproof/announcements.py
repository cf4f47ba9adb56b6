"""Public messages, as a person reads them."""

from flakeproof import rows
from flakeproof.rows import Row
from flakeproof.terminal import plain, say
from flakeproof_shared.messages.actions import ActionChanged
from flakeproof_shared.messages.base import Announcement
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.quarantine import QuarantineProposed
from flakeproof_shared.messages.repairs import RepairFinished
from flakeproof_shared.messages.verdicts import (
    IncidentObserved,
    RunCounted,
    StatusesChanged,
    VerdictIssued,
)


def show(message: Announcement) -> None:
    heading, body = _told(message)
    say(plain(f"{message.repo} {heading}", "bold"))
    for row in body:
        rows.show(row)


def _told(message: Announcement) -> tuple[str, list[Row]]:
    match message:
        case VerdictIssued():
            body = [Row("incomplete", problem) for problem in message.unreadable]
            body += rows.of_failures(message.failures)
            revised = f", revision {message.revision}" if message.revision > 1 else ""
            return f"{_run(message)}{revised}{'' if body else ': no failures'}", body
        case RunCounted():
            counts = f"{message.passed} passed, {message.failed} failed, {message.skipped} skipped"
            return f"{_run(message)}: {counts}", []
        case StatusesChanged():
            return "statuses", [rows.of_test(test) for test in message.tests]
        case IncidentObserved():
            return f"incident {message.incident_id}", [rows.of_incident(message)]
        case QuarantineProposed():
            return f"quarantine ({len(message.entries)})", [*map(rows.of_entry, message.entries)]
        case LogJudged():
            row = Row(
                message.verdict,
                message.job or "log",
                message.next_action,
                "",
                "; ".join(message.evidence),
            )
            return _run(message), [row]
        case RepairFinished():
            return f"repair at {message.commit[:10]}", [
                Row(message.outcome, message.name, message.reason)
            ]
        case ActionChanged():
            facts = "; ".join(filter(None, [message.by, message.note, message.url]))
            row = Row(message.state, message.content.title, facts)
            return f"{message.kind} {message.action_id}", [row]
    return message.KIND, []


def _run(run: VerdictIssued | RunCounted | LogJudged) -> str:
    where = " ".join(filter(None, [run.branch, run.commit[:10]]))
    return f"run {run.run_id}" + (f" ({where})" if where else "")
