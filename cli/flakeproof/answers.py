"""The API's answers as rows for the terminal."""

from flakeproof import rows
from flakeproof.rows import Row, first_line
from flakeproof_api import views
from flakeproof_shared.messages.advice import Outage, Slowdown
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.repairs import OddsChanged
from flakeproof_shared.messages.spend import SpendChanged


def row_of(item: Record) -> Row:
    match item:
        case views.Repository():
            return Row(
                "", item.repo, f"last ran {item.last_run:%F %R} UTC" if item.last_run else ""
            )
        case views.Run():
            facts = [f"{item.passed} passed", *(f"{n} {each}" for each, n in item.verdicts.items())]
            facts += [f"{item.cleared} passed on a later try"] * bool(item.cleared)
            return Row(
                item.outcome, _run(item), ", ".join(facts), evidence="; ".join(item.unreadable)
            )
        case views.Failure():
            again = f"attempt {item.attempt}" * (item.attempt > 1)
            where = ", ".join(filter(None, [_run(item), item.job, item.variant, again]))
            return Row(item.verdict, item.name, where, first_line(item.message))
        case views.Flake():
            cost = f"builds failed: {item.builds_failed}; minutes lost: {item.minutes_lost:g}"
            return Row(item.status, item.name, f"runs it flaked in: {item.flakes}; {cost}")
        case views.Test():
            is_flaky = item.status == "flaky"
            return Row(
                item.status,
                item.name,
                f"flakes in {item.flake_probability:.1%} of runs" if is_flaky else "",
            )
        case views.Module():
            counts = ", ".join(f"{count} {verdict}" for verdict, count in item.verdicts.items())
            return Row(str(item.failures), item.module or "(no module)", counts)
        case views.DatedIncident():
            return rows.of_incident(item)
        case views.DatedRepair():
            return Row(
                item.outcome,
                item.name,
                f"at {item.commit[:10]}; cause: {item.cause}",
                first_line(item.reason),
            )
        case views.ServiceHealth():
            return Row(item.state, item.service, f"backlog: {item.backlog}" if item.backlog else "")
        case Outage():
            reach = f"tests: {item.tests}; runs: {item.runs}, from run {item.first_run}"
            return Row(item.state, item.dependency, reach, first_line(item.message))
        case Slowdown():
            shift = f"from {item.before:g} s to {item.after:g} s, at {item.commit[:10]}"
            return Row("slower", item.name, shift)
        case SpendChanged():
            return Row(
                f"{item.day:%F}", f"${item.dollars:.4f} of ${item.budget:g}; calls: {item.calls}"
            )
        case OddsChanged():
            tries = f"{item.fixed} of {item.tries} fixed"
            return Row(f"{item.chance:.0%}", f"{item.model}: {item.cause}, {item.error}", tries)
    raise TypeError(type(item))


def rows_of_run(run: views.RunDetail) -> list[Row]:
    standing = [each for each in run.failures.items if not each.cleared]
    cleared = rows.of_failures([each for each in run.failures.items if each.cleared])
    logs = [
        Row(
            log.verdict,
            f"the log of {log.job or 'the job'}",
            log.next_action,
            "",
            "; ".join(log.evidence),
        )
        for log in run.logs
    ]
    return [
        row_of(run),
        *rows.of_failures([*standing]),
        *(row._replace(title=f"{row.title} (passed on a later try)") for row in cleared),
        *logs,
        *[Row("", "More failures are left out; --limit shows more.")] * bool(run.failures.next),
    ]


def rows_of_test(test: views.TestDetail, history: list[views.Result]) -> list[Row]:
    marks = (
        "passed" if each.outcome == "passed" else each.verdict or "unknown" for each in history
    )
    evidence = "; ".join(test.standing.evidence) if test.standing else ""
    head = row_of(test) if test.flakes else Row(test.status, test.name)
    if test.status == "flaky":
        head = head._replace(message=f"flake probability {test.flake_probability:.1%}")
    shown = [head._replace(strip=tuple(marks)[::-1], evidence=evidence)]
    for each in test.signatures:
        facts = f"failures: {each.failures}, the last in {_run(each.latest)}"
        shown.append(Row(each.latest.verdict, first_line(each.latest.message), facts))
    shown += [rows.of_entry(test.quarantine)] if test.quarantine else []
    return shown + ([row_of(test.root_cause)] if test.root_cause else [])


def _run(of: views.Run | views.Failure) -> str:
    where = " ".join(filter(None, [of.branch, of.commit[:10], f"{of.started:%F %R} UTC"]))
    return f"run {of.run_id} ({where})"
