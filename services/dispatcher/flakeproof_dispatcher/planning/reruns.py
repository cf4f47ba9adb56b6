"""Runs again what only the environment failed, a bounded number of times."""

from flakeproof_dispatcher.actions import PENDING, Wish
from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.facts import DAY, code_of, is_news
from flakeproof_shared.documents import blocks
from flakeproof_shared.messages.actions import Content, Via
from flakeproof_shared.messages.verdicts import RunSummary


def plan_reruns(desk: Desk, repo: str, touched: list[RunSummary]) -> None:
    places, now = desk.settings.destinations(repo), desk.clock()
    slug = desk.on_github(repo)
    by_webhook = bool(places.rerun_webhook and desk.settings.webhook_secret)
    via: Via = "webhook" if by_webhook else "github"
    runs: dict[str, RunSummary | None] = {run.run_id: run for run in touched}
    for action in desk.actions.find(repo, ["rerun"], PENDING):
        run_id = action.content.details["run_id"]
        runs[run_id] = desk.facts.run(repo, run_id)
    wishes: list[Wish] = []
    if desk.actions.permission("rerun") != "forbidden" and (by_webhook or slug):
        done = {each.key for each in desk.actions.find(repo, ["rerun"], ["done"], now - DAY)}
        for run in filter(None, runs.values()):
            attempt = _attempt_to_repeat(desk, repo, run)
            key = f"rerun {run.run_id} {attempt}"
            if attempt is None or attempt > places.reruns or key in done:
                continue
            if len(done) + len(wishes) < places.reruns_per_day and (
                by_webhook or run.run_id.isdecimal()
            ):
                content = Content(
                    via=via,
                    target="" if by_webhook else slug or "",
                    title=f"Rerun the failed jobs of run {run.run_id}",
                    blocks=blocks("text", f"The environment failed attempt {attempt}."),
                    details=run.model_dump(include={"run_id", "commit", "branch"})
                    | {"attempt": str(attempt)},
                )
                wishes.append(Wish(repo, key, "rerun", content, settles=True))
    why = "a rerun would not help now, or a later commit has been tested"
    desk.actions.keep_only(repo, ["rerun"], wishes, why)


def _attempt_to_repeat(desk: Desk, repo: str, run: RunSummary) -> int | None:
    if run.fork or not is_news(run, desk.clock()):
        return None
    logs = desk.facts.logs(repo, run.run_id)
    attempt = max([run.attempt, *(log.attempt for log in logs)])
    red = [
        each
        for each in desk.facts.failures(repo, run.run_id)
        if each.attempt == attempt and not each.passed_on_retry
    ]
    # A log knows only that tests failed; history knows why.
    verdicts = {each.verdict for each in red} or {e.verdict for e in logs if e.attempt == attempt}
    if verdicts - {"flaky"} != {"environment"}:
        return None
    # Running an older commit again could deploy it over a newer one.
    newest = desk.facts.newest_runs(repo, desk.facts.line_of(run))
    return attempt if code_of(run) in map(code_of, newest) else None
