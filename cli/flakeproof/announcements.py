"""Public messages, as a person reads them."""

from flakeproof import rows
from flakeproof.rows import Row
from flakeproof.terminal import plain, say
from flakeproof_shared.messages.actions import ActionChanged
from flakeproof_shared.messages.advice import ResultsRecorded, TestsNamed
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

_RUNS_REMEMBERED = 20_000


class Feed:
    """Shows messages as they come. A revision only orders verdicts, and is no count of them."""

    def __init__(self) -> None:
        self._revisions: dict[tuple[str, str], tuple[int, int]] = {}
        """The first and the highest that were shown of each run."""

    def show(self, message: Announcement) -> None:
        if isinstance(message, ResultsRecorded | TestsNamed):  # Only ids and names, for programs.
            return
        if not isinstance(message, VerdictIssued):
            show(message)
            return
        run, revision = (message.repo, message.run_id), message.revision
        first, highest = self._revisions.pop(run, (revision, revision))
        self._revisions[run] = first, max(highest, revision)
        if len(self._revisions) > _RUNS_REMEMBERED:
            del self._revisions[next(iter(self._revisions))]
        if revision >= highest:
            show(message, is_revised=revision > first)


def show(message: Announcement, is_revised: bool = False) -> None:
    heading, body = _told(message)
    say(plain(f"{message.repo} {heading}{' (revised)' * is_revised}", "bold"))
    for row in body:
        rows.show(row)


def _told(message: Announcement) -> tuple[str, list[Row]]:
    match message:
        case VerdictIssued():
            body = [Row("incomplete", problem) for problem in message.unreadable]
            body += rows.of_failures(message.failures)
            return f"{_run(message)}{'' if body else ': no failures'}", body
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
