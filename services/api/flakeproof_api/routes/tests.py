"""Tests, their repairs, and what the model has done and cost."""

from fastapi import APIRouter

from flakeproof_api.access.guard import Repo
from flakeproof_api.backend import Days, Id, OptionalId, Paged, Text, found
from flakeproof_api.read_model import notes, tests, trends
from flakeproof_api.read_model.store import ReadModel
from flakeproof_api.views import DatedRepair, Flake, Page, Result, Test, TestDetail
from flakeproof_shared.messages.repairs import OddsChanged
from flakeproof_shared.messages.spend import SpendChanged
from flakeproof_shared.vocabulary import Status


def test_routes(model: ReadModel) -> APIRouter:
    router = APIRouter(tags=["Tests"])

    @router.get("/tests")
    def list_tests(
        repo: Repo, paging: Paged, status: Status | None = None, name: Text = None
    ) -> Page[Test]:
        """Worst first. `name` is a part of the name, the whole of it before redaction, or an id."""
        with model.reading() as store:
            return tests.page(store, repo, paging, status, name)

    @router.get("/tests/{test_id}")
    def show_test(repo: Repo, test_id: Id) -> TestDetail:
        """Its status with the evidence, its ways of failing, and its root cause."""
        with model.reading() as store:
            return found(tests.detail(store, repo, test_id), "test")

    @router.get("/tests/{test_id}/history")
    def show_history(repo: Repo, test_id: Id, paging: Paged) -> Page[Result]:
        """Newest first. For a test that seldom runs, a short page may still have a `next`."""
        with model.reading() as store:
            found(store.first(store.tests, repo=repo, test_id=test_id), "test")
            return tests.history(store, repo, test_id, paging)

    @router.get("/flakes")
    def costliest_flakes(repo: Repo, paging: Paged, days: Days = 30) -> Page[Flake]:
        """By builds failed, and then by minutes lost."""
        with model.reading() as store:
            return trends.flakes(store, repo, days, paging)

    @router.get("/repairs")
    def list_repairs(repo: Repo, paging: Paged, test_id: OptionalId = None) -> Page[DatedRepair]:
        """Newest first. A patch is a proven fix only when `outcome` is `fixed`."""
        with model.reading() as store:
            return notes.repairs(store, repo, paging, test_id)

    @router.get("/predictor")
    def predictor_statistics(repo: Repo, paging: Paged) -> Page[OddsChanged]:
        """How each model has fared with each kind of failure that this repository has had."""
        with model.reading() as store:
            return notes.page_of(store, repo, OddsChanged, paging)

    @router.get("/spend")
    def model_spend(repo: Repo, paging: Paged) -> Page[SpendChanged]:
        """By day, newest first."""
        with model.reading() as store:
            return notes.page_of(store, repo, SpendChanged, paging)

    return router
