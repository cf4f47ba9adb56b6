"""From a file to a redacted ticket, in this process."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from flakeproof.names import pick
from flakeproof.terminal import plain, progress, say
from flakeproof_classifier.logs.reading import read
from flakeproof_classifier.logs.triage import LogFinding, triage
from flakeproof_dispatcher.tickets.logs import job_in, of_log
from flakeproof_dispatcher.tickets.ticket import Ticket, within_limits
from flakeproof_shared.documents import as_title, markdown
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.verdicts import FailureVerdict
from flakeproof_shared.model import NoAnswer, why_no_model
from flakeproof_shared.redaction import Redactor, bare_links, redacted
from flakeproof_shared.reports.bundle import read_upload
from flakeproof_shared.settings import Settings
from flakeproof_shared.vocabulary import GRAVEST_FIRST


def from_log(data: bytes, redactor: Redactor) -> tuple[LogFinding, list[str], Ticket]:
    """Also the tests that it names as failed. Only those are raw."""
    finding = triage(io.BytesIO(data))
    job = job_in(read(io.BytesIO(data)).decode(errors="replace"), finding)
    excerpt, *evidence = map(bare_links, redactor.redact([finding.excerpt, *finding.evidence]))
    finding = replace(finding, excerpt=excerpt, evidence=evidence)
    return finding, job.failed_tests, of_log(finding, replace(job, command=bare_links(job.command)))


def failures_in(
    paths: Sequence[str], settings: Settings, test: str | None = None
) -> tuple[list[FailureVerdict], str]:
    """Those of the last run that had any, or any of `test`, and that run's branch."""
    from flakeproof.run_folders import find_runs
    from flakeproof.scan.judging import scan
    from flakeproof.scan.reading import read_runs

    result = scan(read_runs(find_runs(paths), ""), settings)
    if not result.failures:
        raise BadInput("no test failed in the report")
    found = result.failures
    if test:
        wanted = pick(test, result.tests, "the tests that have failed in these reports").test_id
        found = [(run_id, each) for run_id, each in found if each.test_id == wanted]
    last = found[-1][0]
    failures: dict[str, FailureVerdict] = {}
    in_last = (each for run_id, each in found if run_id == last)
    # A flake on one variant must not stand for a defect on another.
    for each in sorted(in_last, key=lambda each: GRAVEST_FIRST.index(each.verdict)):
        failures.setdefault(each.test_id, each)
    branch = result.judge.history.runs[last][0].place.branch
    return list(failures.values()), branch


def finished(ticket: Ticket, settings: Settings, redactor: Redactor, notes: str = "") -> Ticket:
    """With related incidents if there is an index, and in a model's words if there is one."""
    ticket = within_limits(redacted(ticket, redactor))
    if settings.database_url or (settings.data_dir / "incidents.db").exists():
        from flakeproof_dispatcher.incidents.index import Index

        related = Index(settings).related(ticket.actual or ticket.excerpt or ticket.title)
        ticket = ticket.model_copy(update={"related": [*map(str, related)]})
    if not why_no_model(settings, "writing"):
        from flakeproof_dispatcher.tickets.writing import reworded

        try:
            ticket = within_limits(redacted(reworded(ticket, notes, settings, redactor), redactor))
        except NoAnswer as error:
            progress(f"Written without the model: {error}")
    return ticket.model_copy(update={"title": as_title(ticket.title)})


def cleared_files(paths: Sequence[Path], settings: Settings) -> list[str]:
    """Their names. A file cannot be redacted, so it must be clean and completely scanned."""
    from flakeproof_pii_gate.inspection import inspect
    from flakeproof_pii_gate.redactor import redactor_for

    report = inspect(paths, redactor_for(settings))
    problems = [*dict.fromkeys(f"{each.path} holds {each.kind}" for each in report.findings)]
    problems += [f"{each.path} was not scanned ({each.reason})" for each in report.incomplete]
    if problems:
        raise BadInput(f"evidence must be clean and completely scanned: {'; '.join(problems[:5])}")
    return [path.name for path in paths]


def as_json(ticket: Ticket) -> dict[str, object]:
    blocks = ticket.as_blocks()
    return ticket.model_dump() | {"body": markdown(blocks), "blocks": [*map(vars, blocks)]}


def show_ticket(ticket: Ticket) -> None:
    say(plain(ticket.title, "bold"))
    say(f"\n{markdown(ticket.as_blocks()).rstrip()}")


def is_report(data: bytes) -> bool:
    """Output with lines such as `ok 1` in it passes for TAP, and says more as a log."""
    formats = {report.format for report in read_upload(io.BytesIO(data)).reports}
    return bool(formats - {"tap"}) or (bool(formats) and data.startswith((b"TAP version", b"1..")))
