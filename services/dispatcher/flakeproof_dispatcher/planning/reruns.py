"""Runs again what only the environment failed, a bounded number of times."""

from flakeproof_dispatcher.actions import PENDING, Wish
from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.facts import code_of, is_news, red_in
from flakeproof_shared.documents import blocks
from flakeproof_shared.job_failures import own_failures
from flakeproof_shared.messages.actions import Content
from flakeproof_shared.messages.verdicts import RunSummary
from flakeproof_shared.times import DAY


def plan_reruns(desk: Desk, repo: str, touched: list[RunSummary]) -> None:
    places = desk.settings.destinations(repo)
    pending = [e.content.details["run_id"] for e in desk.actions.find(repo, ["rerun"], PENDING)]
    runs = {run_id: desk.facts.run(repo, run_id) for run_id in pending}
    runs |= {run.run_id: run for run in touched}
    done = desk.actions.find(repo, ["rerun"], ["done"], desk.clock() - DAY)
    wishes: list[Wish] = []
    for run in filter(None, runs.values()):
        wish = _wish(desk, repo, run)
        if wish is None or wish.key in (each.key for each in done):
            continue
        made = [each.content.details for each in done] + [each.content.details for each in wishes]
        # What a webhook starts may report as a new run, whose attempts count from 1 again.
        repeats = sum(e["commit"] == run.commit for e in made if wish.content.via == "webhook")
        if len(made) < places.reruns_per_day and repeats < places.reruns:
            wishes.append(wish)
    why = "a rerun would not help now, or a later commit has been tested"
    desk.actions.keep_only(repo, ["rerun"], wishes, why)


def _wish(desk: Desk, repo: str, run: RunSummary) -> Wish | None:
    places = desk.settings.destinations(repo)
    by_webhook = bool(places.rerun_webhook and desk.settings.webhook_secret)
    slug = desk.on_github(repo) if run.run_id.isdecimal() else None
    if not (by_webhook or slug) or desk.actions.permission("rerun") == "forbidden":
        return None
    attempt = _attempt_to_repeat(desk, repo, run)
    if attempt is None or attempt > places.reruns:
        return None
    content = Content(
        via="webhook" if by_webhook else "github",
        target="" if by_webhook else slug or "",
        title=f"Rerun the failed jobs of run {run.run_id}",
        blocks=blocks("text", f"The environment failed attempt {attempt}."),
        details=run.model_dump(include={"run_id", "commit", "branch"}) | {"attempt": str(attempt)},
    )
    return Wish(repo, f"rerun {run.run_id} {attempt}", "rerun", content, settles=True)


def _attempt_to_repeat(desk: Desk, repo: str, run: RunSummary) -> int | None:
    if run.fork or not is_news(run, desk.clock()):
        return None
    logs = desk.facts.logs(repo, run.run_id)
    attempt = max([run.attempt, *(log.attempt for log in logs)])
    failures = desk.facts.failures(repo, run.run_id)
    verdicts = {each.verdict for each in red_in(attempt, failures)}
    verdicts |= {log.verdict for log in own_failures(logs, failures) if log.attempt == attempt}
    if verdicts - {"flaky"} != {"environment"}:
        return None
    # Running an older commit again could deploy it over a newer one.
    newest = desk.facts.newest_runs(repo, desk.facts.line_of(run))
    return attempt if code_of(run) in map(code_of, newest) else None
