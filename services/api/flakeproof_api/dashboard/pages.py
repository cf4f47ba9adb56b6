"""The pages that show things."""

import re
from math import ceil
from typing import Literal

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from flakeproof_api.backend import Backend, Days, Id, OptionalId, Paged, Text, Words, found
from flakeproof_api.dashboard import charts
from flakeproof_api.dashboard.frame import Visitor, changes
from flakeproof_api.read_model import actions, notes, runs, tests, trends
from flakeproof_api.read_model.paging import Paging
from flakeproof_api.read_model.store import Store
from flakeproof_api.views import Page, Run, RunOutcome
from flakeproof_shared.messages.actions import DECIDABLE
from flakeproof_shared.messages.repairs import OddsChanged
from flakeproof_shared.messages.spend import SpendChanged
from flakeproof_shared.vocabulary import Status

_RED_SHOWN = 3
_RECENT_RUNS = 200


def page_routes(backend: Backend) -> APIRouter:
    router, model = APIRouter(), backend.model

    @router.get("/")
    def overview(visit: Visitor, days: Days = 30) -> HTMLResponse:
        with visit.frame(model) as frame:
            store, repo = frame.store, frame.repo
            recent = runs.page(store, repo, Paging(_RECENT_RUNS)).items
            red = _red_branches(recent)
            flakes, by_day = (
                trends.flakes(store, repo, days, Paging(6)),
                trends.by_day(store, repo, days),
            )
            return frame.show(
                "overview",
                days=days,
                latest=next(iter(recent), None),
                red=[runs.detail(store, repo, run.run_id, Paging(1)) for run in red[:_RED_SHOWN]],
                red_count=len(red),
                flakes=flakes,
                strips={
                    each.test_id: _small_strip(store, repo, each.test_id) for each in flakes.items
                },
                queue=actions.page(store, store.actions, [repo], Paging(5), state="waiting"),
                by_day=by_day,
                top=2 * ceil(charts.top_of(max(2, *(day.runs for day in by_day))) / 2),
                modules=trends.modules(store, repo, days, Paging(6)).items,
                unhealthy=tests.unhealthy(store, repo),
            )

    @router.get("/runs")
    def list_runs(
        visit: Visitor, paging: Paged, outcome: RunOutcome | None = None, q: Text = None
    ) -> HTMLResponse:
        with visit.frame(model) as frame:
            found_runs = _runs_by(frame.store, frame.repo, paging, (q or "").strip(), outcome)
            return frame.show("runs", runs=found_runs, outcome=outcome, q=q or "")

    @router.get("/run")
    def show_run(visit: Visitor, paging: Paged, id: str) -> HTMLResponse:
        with visit.frame(model) as frame:
            run = found(runs.detail(frame.store, frame.repo, id, paging), "run")
            active = {
                e.test_id for e in notes.quarantine(frame.store, frame.repo) if e.state == "active"
            }
            return frame.show("run", run=run, quarantined=active)

    @router.get("/tests")
    def list_tests(
        visit: Visitor, paging: Paged, status: Status | None = None, q: Text = None
    ) -> HTMLResponse:
        with visit.frame(model) as frame:
            page = tests.page(frame.store, frame.repo, paging, status, (q or "").strip())
            unhealthy = tests.unhealthy(frame.store, frame.repo)
            return frame.show("tests", tests=page, status=status, q=q or "", unhealthy=unhealthy)

    @router.get("/flakes")
    def list_flakes(visit: Visitor, paging: Paged, days: Days = 30) -> HTMLResponse:
        with visit.frame(model) as frame:
            flakes = trends.flakes(frame.store, frame.repo, days, paging)
            return frame.show("flakes", flakes=flakes, days=days)

    @router.get("/tests/{test_id}")
    def show_test(visit: Visitor, test_id: Id) -> HTMLResponse:
        with visit.frame(model) as frame:
            store, repo = frame.store, frame.repo
            test = found(tests.detail(store, repo, test_id), "test")
            history = tests.history(store, repo, test_id, Paging(400))
            commits = max(12, len({each.commit or each.run_id for each in history.items}))
            return frame.show(
                "test",
                test=test,
                strip=charts.strip(history.items, min(60, commits)),
                curve=charts.probability(history.items, is_whole=history.next is None),
                failures=runs.failures(store, repo, Paging(6), test_id=test_id),
                repairs=notes.repairs(store, repo, Paging(5), test_id).items,
                queue=actions.page(
                    store, store.actions, [repo], Paging(5), test_id=test_id, state="waiting"
                ),
                healable=repo in backend.decisions.healable,
            )

    @router.get("/search")
    def search(
        visit: Visitor,
        paging: Paged,
        q: Words = None,
        module: Text = None,
        test_id: OptionalId = None,
    ) -> HTMLResponse:
        words = q.strip() if q and re.search(r"[^\W_]", q) else None
        with visit.frame(model) as frame:
            store, repo = frame.store, frame.repo
            named = words and not paging.cursor
            return frame.show(
                "search",
                q=q or "",
                module=module,
                test_id=test_id,
                tests=tests.page(store, repo, Paging(5), name=words).items if named else [],
                runs=_runs_by(store, repo, Paging(5), words).items if words and named else [],
                failures=runs.failures(store, repo, paging, words, module=module, test_id=test_id),
            )

    @router.get("/incidents")
    def list_incidents(visit: Visitor, paging: Paged, run_id: Text = None) -> HTMLResponse:
        with visit.frame(model) as frame:
            incidents = notes.incidents(frame.store, frame.repo, Paging(20, paging.cursor), run_id)
            some = [test_id for each in incidents.items for test_id in each.test_ids[:8]]
            names = tests.names(frame.store, frame.repo, some)
            return frame.show("incidents", incidents=incidents, names=names)

    @router.get("/quarantine")
    def list_quarantine(visit: Visitor) -> HTMLResponse:
        with visit.frame(model) as frame:
            entries = notes.quarantine(frame.store, frame.repo)
            proposals = actions.quarantine_proposals(frame.store, frame.repo)
            return frame.show("quarantine", entries=entries, proposals=proposals)

    @router.get("/review")
    def list_actions(
        visit: Visitor, paging: Paged, show: Literal["waiting", "all"] = "waiting"
    ) -> HTMLResponse:
        with visit.frame(model) as frame:
            state = None if show == "all" else show
            page = actions.page(frame.store, frame.store.actions, [frame.repo], paging, state=state)
            return frame.show("review", actions=page, show=show)

    @router.get("/review/{action_id}")
    def show_action(visit: Visitor, action_id: Id) -> HTMLResponse:
        action = backend.decisions.action(visit.session.grant, action_id)
        open_to = [decision for decision, states in DECIDABLE.items() if action.state in states]
        with visit.frame(model, action.repo) as frame:
            return frame.show("action", action=action, open_to=open_to)

    @router.get("/server")
    async def show_server(visit: Visitor) -> HTMLResponse:
        health = await backend.pulse.health()
        with visit.frame(model) as frame:
            spend = notes.page_of(frame.store, frame.repo, SpendChanged, Paging(14)).items
            odds = notes.page_of(frame.store, frame.repo, OddsChanged, Paging(20)).items
            return frame.show("server", health=health, spend=spend, odds=odds)

    @router.get("/changes")
    def count_changes(visit: Visitor) -> int:
        """A page asks, to learn that it is out of date."""
        with model.reading() as store:
            if not visit.repo:
                return len(runs.repositories(store, visit.session.grant.repos, Paging(1)).items)
            return changes(store, visit.repo) if visit.session.grant.covers(visit.repo) else 0

    return router


def _red_branches(newest_first: list[Run]) -> list[Run]:
    """For each branch, a red run of its newest commit. Runs that are being judged do not count."""
    newest: dict[tuple[str, str], str] = {}
    red: dict[tuple[str, str], Run] = {}
    for run in newest_first:
        branch, commit = (run.branch, run.pull_request), run.commit or run.run_id
        is_current = run.outcome != "judging" and newest.setdefault(branch, commit) == commit
        if is_current and run.outcome in ("failed", "incomplete"):
            red.setdefault(branch, run)
    return list(red.values())


def _runs_by(
    store: Store, repo: str, paging: Paging, wanted: str, outcome: RunOutcome | None = None
) -> Page[Run]:
    """`wanted` is a run's id, a branch, or the start of a commit."""
    for name in ("run_id", "branch") if wanted else ():
        if (page := runs.page(store, repo, paging, outcome=outcome, **{name: wanted})).items:
            return page
    return runs.page(store, repo, paging, wanted, outcome=outcome)


def _small_strip(store: Store, repo: str, test_id: str) -> charts.Strip | None:
    return charts.strip(tests.history(store, repo, test_id, Paging(80)).items, 24, by_variant=False)
