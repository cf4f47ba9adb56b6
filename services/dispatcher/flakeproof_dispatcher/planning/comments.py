"""One comment on a developer's pull request, which says which of its failures are theirs."""

from itertools import dropwhile

from flakeproof_dispatcher.actions import PENDING, Wish
from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.facts import DEFAULT, EXCUSES, is_news, pull_request_of, red_in
from flakeproof_dispatcher.tickets.ticket import first_line, some
from flakeproof_shared.documents import Block, blocks, counted, section, shortened
from flakeproof_shared.job_failures import own_failures
from flakeproof_shared.messages.actions import Content
from flakeproof_shared.messages.follow_ups import HINT
from flakeproof_shared.messages.verdicts import FailureVerdict, RunSummary, Standing
from flakeproof_shared.redaction import bare_links

_YOURS, _UNSURE = "Caused by this change", "Not explained: treat as yours"
_HEADINGS = {
    "defect": _YOURS,
    "unknown": _UNSURE,
    "inherited": "Not yours: failing the same way on the default branch",
    "flaky": "Not yours: flaky",
    "environment": "Not yours: the environment",
}
_LISTED = 15


def plan_comments(desk: Desk, repo: str, runs: list[RunSummary]) -> None:
    slug = desk.on_github(repo)
    allowed = desk.settings.destinations(repo).comments
    if not slug or not allowed or desk.actions.permission("comment") == "forbidden":
        return
    for number in _concerned(desk, repo, runs):
        newest = desk.facts.newest_runs(repo, f"pull {number}")
        if not newest:
            continue
        title, body = _told(desk, repo, newest)
        key = f"comment {number}"
        old = desk.actions.get(repo, key)
        if (old and (old.remote or old.doubted)) or (
            body and any(is_news(run, desk.clock()) for run in newest)
        ):
            commit = f"At commit {newest[0].commit[:12]}" * bool(newest[0].commit)
            links = [desk.run_link(repo, run.run_id) for run in newest[:10]]
            body = [Block(style="heading", text=title), *body, *blocks("text", commit), *links]
            content = Content(
                via="github", target=slug, title=title, blocks=body, details={"number": number}
            )
            desk.actions.want(Wish(repo, key, "comment", content))
        elif old:
            desk.actions.withdraw(old, "nothing fails any longer")


def _concerned(desk: Desk, repo: str, runs: list[RunSummary]) -> set[str]:
    """Late word of the default branch can change whose a failure is."""
    numbers = set(filter(None, map(pull_request_of, runs)))
    on_default = [r for r in runs if desk.facts.line_of(r) == DEFAULT and is_news(r, desk.clock())]
    if began := [run.started.timestamp() for run in on_default if run.started]:
        since = desk.actions.find(repo, ["comment"], [*PENDING, "done"], min(began))
        numbers.update(filter(None, (each.content.details.get("number") for each in since)))
    return numbers


def _told(desk: Desk, repo: str, runs: list[RunSummary]) -> tuple[str, list[Block]]:
    tests: dict[str, dict[str, str]] = {kind: {} for kind in _HEADINGS}
    jobs, gaps, suspect_jobs = [], [], 0
    for run in runs:
        failures, logs = desk.facts.failures(repo, run.run_id), desk.facts.logs(repo, run.run_id)
        began = run.started.timestamp() if run.started else desk.clock()
        base = desk.facts.default_code_at(repo, began)
        for each in failures:
            kind = "inherited" if _is_inherited(desk, repo, each, began, base) else each.verdict
            tests[kind].setdefault(each.test_id, _line(each))
        latest = max([run.attempt, *(log.attempt for log in logs)])
        with_tests = {each.job for each in red_in(latest, failures)}
        own = own_failures(logs, failures)
        for log in logs:
            if log.attempt == latest and (log in own or log.job not in with_tests):
                # Where tests failed too, this may be their job under another name.
                verdict = f" ({log.verdict})" if log in own else ""
                suspect_jobs += log in own and log.verdict not in EXCUSES
                jobs.append(f"{log.job or 'A job'}{verdict}: {''.join(log.evidence[:1])}")
        gaps += run.unreadable
    body = [
        block
        for heading, lines in (
            *((_HEADINGS[kind], list(found.values())) for kind, found in tests.items()),
            ("Failed jobs", jobs),
            ("Incomplete: failures may be missing", gaps),
        )
        for block in section(
            heading, blocks("item", *(shortened(e, 400) for e in some(lines, _LISTED)))
        )
    ]
    failed = len({test_id for found in tests.values() for test_id in found})
    yours = len(tests["defect"].keys() | tests["unknown"].keys())
    if not failed:
        return f"flakeproof: {'no failed test was reported' if body else 'no test failed'}", body
    title = f"flakeproof: {yours or 'none'} of {counted(failed, 'failed test')} may be yours"
    title += f"; {counted(suspect_jobs, 'failed job')} may be" * bool(suspect_jobs)
    return title + "; failures may be missing" * bool(gaps), body


def _is_inherited(
    desk: Desk, repo: str, failure: FailureVerdict, began: float, base: str | None
) -> bool:
    """As of when its run began: a break that came later may be this very change, merged."""
    if failure.verdict in EXCUSES:
        return False
    rows = desk.facts.on_default_before(repo, failure.test_id, began)
    test = desk.records.get(repo, "test", failure.test_id, Standing) if rows else None
    unended = list(dropwhile(lambda row: not test or row.code != test.failing_since, rows))
    return any(
        row.signature == failure.signature
        and FailureVerdict.parse(row.body).variant == failure.variant
        for row in unended or [each for each in rows if each.code == base]
    )


def _line(failure: FailureVerdict) -> str:
    # A hint quotes Jira, which a pull request's readers may not be allowed to read.
    why = next((line for line in failure.evidence[::-1] if not line.startswith(HINT)), "")
    told = [shortened(failure.name, 150), shortened(bare_links(first_line(failure.message)), 120)]
    return ": ".join(filter(None, told)) + (f" ({shortened(why, 120)})" if why else "")
