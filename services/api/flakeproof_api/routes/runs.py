"""Runs, their failures, and incidents."""

from typing import Annotated

from fastapi import APIRouter, Query

from flakeproof_api.access.guard import Caller, Repo
from flakeproof_api.backend import Days, Id, OptionalId, Paged, Text, Words, found
from flakeproof_api.read_model import notes, runs, trends
from flakeproof_api.read_model.paging import Paging
from flakeproof_api.read_model.store import ReadModel
from flakeproof_api.views import (
    DatedIncident,
    Day,
    Failure,
    Module,
    Page,
    Repository,
    Run,
    RunDetail,
    RunOutcome,
)
from flakeproof_shared.vocabulary import Verdict


def run_routes(model: ReadModel) -> APIRouter:
    router = APIRouter(tags=["Runs"])

    @router.get("/repositories")
    def list_repositories(grant: Caller, paging: Paged) -> Page[Repository]:
        """Those that the token may see."""
        with model.reading() as store:
            return runs.repositories(store, grant.repos, paging)

    @router.get("/runs")
    def list_runs(
        repo: Repo,
        paging: Paged,
        branch: Text = None,
        commit: Text = None,
        outcome: RunOutcome | None = None,
    ) -> Page[Run]:
        """Newest first. `commit` may be the start of one."""
        with model.reading() as store:
            return runs.page(store, repo, paging, commit, branch=branch, outcome=outcome)

    @router.get("/runs/{run_id:path}")
    def show_run(repo: Repo, run_id: str, paging: Paged) -> RunDetail:
        """With the verdict on each failure. `limit` and `cursor` page the failures."""
        with model.reading() as store:
            return found(runs.detail(store, repo, run_id, paging), "run")

    @router.get("/failures")
    def list_failures(
        repo: Repo,
        paging: Paged,
        run_id: Text = None,
        test_id: OptionalId = None,
        verdict: Verdict | None = None,
        module: Text = None,
    ) -> Page[Failure]:
        """Each with its verdict, newest first."""
        wanted = {"test_id": test_id, "verdict": verdict, "module": module}
        with model.reading() as store:
            return runs.failures(store, repo, paging, None, run_id, **wanted)

    @router.get("/search")
    def search_failures(
        repo: Repo,
        q: Annotated[str, Query(min_length=1, max_length=300)],
        paging: Paged,
        verdict: Verdict | None = None,
    ) -> Page[Failure]:
        """Failures whose name or message holds every word and "quoted phrase", newest first."""
        with model.reading() as store:
            return runs.failures(store, repo, paging, q, verdict=verdict)

    @router.get("/modules")
    def failures_by_module(repo: Repo, paging: Paged, days: Days = 30) -> Page[Module]:
        """Those with the most failures first."""
        with model.reading() as store:
            return trends.modules(store, repo, days, paging)

    @router.get("/trends")
    def runs_by_day(repo: Repo, days: Days = 30) -> Page[Day]:
        """Oldest first, on one page."""
        with model.reading() as store:
            return Page(items=trends.by_day(store, repo, days), next=None)

    @router.get("/incidents")
    def list_incidents(
        repo: Repo, paging: Paged, q: Words = None, run_id: Text = None
    ) -> Page[DatedIncident]:
        """Many tests failing for one reason, newest first. `q` is words that it must hold."""
        with model.reading() as store:
            return notes.incidents(store, repo, paging, run_id, q)

    @router.get("/incidents/{incident_id}")
    def show_incident(repo: Repo, incident_id: Id) -> DatedIncident:
        with model.reading() as store:
            items = notes.incidents(store, repo, Paging(1), incident_id=incident_id).items
        return found(next(iter(items), None), "incident")

    return router
