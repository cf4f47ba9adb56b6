"""Feeds the pipeline from GitHub Actions, for the repositories that ask for it."""

from datetime import datetime

from flakeproof_dispatcher.ci_runs import Fetched, fetch, finished_runs
from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.facts import OPEN
from flakeproof_dispatcher.records import Revision
from flakeproof_shared import subjects
from flakeproof_shared.messages.base import Record
from flakeproof_shared.times import DAY

_RUNS_AT_A_TIME = 10


class Began(Record):
    at: float


class Taken(Record):
    attempt: int
    has_own_reports: bool


def fetch_new_runs(desk: Desk, repo: str, slug: str) -> None:
    """What ended before fetching was first switched on is past history."""
    now, github = desk.clock(), desk.connections.github(slug)
    desk.records.revise(repo, "fetching", [Revision("", Began(at=now), now, OPEN)])
    began = desk.records.all(repo, "fetching", Began)[""].at
    left = _RUNS_AT_A_TIME
    for run in finished_runs(github, now - DAY):
        run_id = str(run["id"])
        taken = desk.records.get(repo, "fetched", run_id, Taken)
        ended = datetime.fromisoformat(run["updated_at"]).timestamp()
        # Its own uploads may still be in the pipeline.
        is_too_new = ended > now - desk.settings.settle_seconds
        if is_too_new or (taken and taken.attempt >= run["run_attempt"]):
            continue
        if taken is None:
            # A job that uploads names itself otherwise, so its results would count twice.
            known = desk.facts.run(repo, run_id)
            taken = Taken(attempt=0, has_own_reports=bool(known and known.revision))
            desk.records.put(repo, "fetched", run_id, taken, now)
        artifacts = [] if taken.has_own_reports else desk.settings.destinations(repo).artifacts
        for each in fetch(github, run, artifacts, ended < began, taken.attempt + 1):
            if isinstance(each, Fetched):
                prefix = subjects.REPORT if each.kind == "report" else subjects.LOG
                headers = each.details.as_headers()
                desk.pipeline.forward(subjects.for_repo(prefix, repo), each.body, headers)
        done = taken.model_copy(update={"attempt": run["run_attempt"]})
        desk.records.put(repo, "fetched", run_id, done, now)
        if not (left := left - 1):
            return
