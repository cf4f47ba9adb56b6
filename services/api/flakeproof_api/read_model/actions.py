"""The review queue and the audit ledger, as the dispatcher has told of them."""

from sqlalchemy import Table, func, select

from flakeproof_api.read_model.paging import Listing, Paging, given
from flakeproof_api.read_model.store import Store, seconds
from flakeproof_api.views import ActionDetail, ActionSummary, Page
from flakeproof_shared.documents import markdown
from flakeproof_shared.messages.actions import ActionChanged


def note(store: Store, change: ActionChanged) -> None:
    summary = ActionSummary(**vars(change), title=change.content.title).model_dump_json()
    columns = "action_id revision repo at summary"
    step = change.action_id, change.revision, change.repo, seconds(change.at), summary
    store.insert(store.steps, columns, [step], key="action_id revision")
    test_id = change.content.details.get("test_id", "")
    store.insert(
        store.actions,
        f"{columns} kind state test_id body",
        [(*step, change.kind, change.state, test_id, change.model_dump_json())],
        key="action_id",
        only_if="excluded.revision > actions.revision",
    )


def page(
    store: Store, table: Table, repos: list[str] | None, paging: Paging, **wanted: str | None
) -> Page[ActionSummary]:
    """Of `actions`, or of `steps`."""
    query = select(table.c.summary).filter_by(**given(**wanted))
    query = query if repos is None else query.where(table.c.repo.in_(repos))
    listing = Listing(store, query, lambda row: ActionSummary.parse(row.summary))
    return listing.newest_first(paging, table.c.at, table.c.id)


def waiting(store: Store, repo: str) -> int:
    counted = select(func.count()).select_from(store.actions).filter_by(repo=repo, state="waiting")
    return store.scalar(counted) or 0


def quarantine_proposals(store: Store, repo: str) -> dict[str, str]:
    """The id of the action that waits, for each test."""
    query = select(store.actions.c.test_id, store.actions.c.action_id)
    rows = store.all(query.filter_by(repo=repo, state="waiting", kind="quarantine"))
    return {row.test_id: row.action_id for row in rows}


def detail(store: Store, action_id: str) -> ActionDetail | None:
    body = store.scalar(select(store.actions.c.body).filter_by(action_id=action_id))
    if body is None:
        return None
    latest = ActionChanged.parse(body)
    steps = select(store.steps.c.summary).filter_by(action_id=action_id)
    rows = store.all(steps.order_by(store.steps.c.revision))
    history = [ActionSummary.parse(row.summary) for row in rows]
    return ActionDetail(**vars(latest), body=markdown(latest.content.blocks), history=history)
