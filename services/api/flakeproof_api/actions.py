"""The read model of the dispatcher's actions. It only displays: the dispatcher decides."""

from sqlalchemy import delete, insert, select

from flakeproof_api.action_views import Detail, Page, Summary
from flakeproof_shared.database import Database
from flakeproof_shared.documents import markdown
from flakeproof_shared.messages.actions import ActionChanged


class Actions:
    def __init__(self, database: Database) -> None:
        self._engine, self._tables = database.engine, database.tables
        self._actions, self._steps = database.tables["actions"], database.tables["steps"]

    def note(self, change: ActionChanged) -> None:
        summary = Summary(**vars(change), title=change.content.title).model_dump_json()
        which = {"action_id": change.action_id}
        row = {**which, "revision": change.revision, "repo": change.repo, "summary": summary}
        with self._engine.begin() as connection:
            known = set(connection.scalars(select(self._steps.c.revision).filter_by(**which)))
            if change.revision not in known:
                connection.execute(insert(self._steps), row)
            if change.revision > max(known, default=0):
                row |= {"kind": change.kind, "state": change.state}
                row["id"] = connection.scalar(
                    delete(self._actions).filter_by(**which).returning(self._actions.c.id)
                )
                connection.execute(insert(self._actions), {**row, "body": change.model_dump_json()})

    def page(self, of: str, before: int | None, limit: int, **wanted: str | None) -> Page:
        """Of `actions` or of `steps`."""
        table = self._tables[of]
        query = select(table.c.id, table.c.summary).order_by(table.c.id.desc()).limit(limit + 1)
        query = query.filter_by(**{name: value for name, value in wanted.items() if value})
        with self._engine.begin() as connection:
            rows = connection.execute(query.where(table.c.id < before) if before else query).all()
        items = [Summary.parse(row.summary) for row in rows[:limit]]
        return Page(items=items, next=rows[limit - 1].id if len(rows) > limit else None)

    def detail(self, action_id: str) -> Detail | None:
        steps = select(self._steps.c.summary).filter_by(action_id=action_id)
        with self._engine.begin() as connection:
            body = connection.scalar(select(self._actions.c.body).filter_by(action_id=action_id))
            history = connection.scalars(steps.order_by(self._steps.c.revision)).all()
        if body is None:
            return None
        latest = ActionChanged.parse(body)
        shown = markdown(latest.content.blocks)
        return Detail(**vars(latest), body=shown, history=[*map(Summary.parse, history)])
