"""One comment on a developer's pull request, which says which of its failures are theirs."""

from flakeproof_dispatcher.actions import Wish
from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.facts import FAILING, is_news, pull_request_of
from flakeproof_dispatcher.tickets.ticket import counted, first_line, some
from flakeproof_shared.documents import Block, blocks, section, shortened
from flakeproof_shared.messages.actions import Content
from flakeproof_shared.messages.follow_ups import HINT
from flakeproof_shared.messages.verdicts import FailureVerdict, RunSummary, Standing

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
    for number in set(filter(None, map(pull_request_of, runs))):
        newest = desk.facts.newest_runs(repo, f"pull {number}")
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


def _told(desk: Desk, repo: str, runs: list[RunSummary]) -> tuple[str, list[Block]]:
    broken = desk.records.all(repo, "test", Standing, tag=FAILING)
    tests: dict[str, dict[str, str]] = {kind: {} for kind in _HEADINGS}
    jobs, gaps = [], []
    for run in runs:
        failures, logs = desk.facts.failures(repo, run.run_id), desk.facts.logs(repo, run.run_id)
        for each in failures:
            tests[_kind(each, broken.get(each.test_id))].setdefault(each.test_id, _line(each))
        latest = max([run.attempt, *(log.attempt for log in logs)])
        with_tests = {each.job for each in failures}
        for log in logs:
            if log.attempt == latest and log.job not in with_tests:
                # Where tests failed too, this may be their job under another name.
                verdict = "" if failures else f" ({log.verdict})"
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
    return f"flakeproof: {yours or 'none'} of {counted(failed, 'failed test')} may be yours", body


def _kind(failure: FailureVerdict, on_default: Standing | None) -> str:
    is_same = on_default is not None and on_default.signature == failure.signature
    return "inherited" if is_same and failure.verdict in ("defect", "unknown") else failure.verdict


def _line(failure: FailureVerdict) -> str:
    # A hint quotes Jira, which a pull request's readers may not be allowed to read.
    why = next((line for line in failure.evidence[::-1] if not line.startswith(HINT)), "")
    told = [shortened(failure.name, 150), shortened(first_line(failure.message), 120)]
    return ": ".join(filter(None, told)) + (f" ({shortened(why, 120)})" if why else "")
