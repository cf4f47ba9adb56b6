"""Lists, a page at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Select, tuple_

from flakeproof_api.read_model.store import Store
from flakeproof_api.views import Page

T = TypeVar("T")
CURSOR = r"^[0-9]{1,15}(_[0-9]{1,15})?$"


@dataclass(frozen=True)
class Paging:
    limit: int = 50
    cursor: str | None = None

    @property
    def numbers(self) -> tuple[int, int]:
        first, _, second = (self.cursor or "0").partition("_")
        return int(first), int(second or 0)


@dataclass(frozen=True)
class Listing(Generic[T]):
    store: Store
    query: Select[*tuple[Any, ...]]
    view: Callable[[Any], T]

    def newest_first(
        self, paging: Paging, time: ColumnElement[int], row_id: ColumnElement[int]
    ) -> Page[T]:
        """What is added meanwhile does not shift the pages."""
        query = self.query.add_columns(time.label("page_time"), row_id.label("page_id"))
        if paging.cursor:
            query = query.where(tuple_(time, row_id) < paging.numbers)
        rows = self.store.all(query.order_by(time.desc(), row_id.desc()).limit(paging.limit + 1))
        shown = rows[: paging.limit]
        cursor = f"{shown[-1].page_time}_{shown[-1].page_id}" if len(rows) > len(shown) else None
        return Page(items=[*map(self.view, shown)], next=cursor)

    def ranked(self, paging: Paging, *order: ColumnElement[Any]) -> Page[T]:
        start = paging.numbers[0]
        rows = self.store.all(self.query.order_by(*order).offset(start).limit(paging.limit + 1))
        cursor = str(start + paging.limit) if len(rows) > paging.limit else None
        return Page(items=[*map(self.view, rows[: paging.limit])], next=cursor)


def given(**filters: object) -> dict[str, object]:
    return {name: value for name, value in filters.items() if value is not None}
