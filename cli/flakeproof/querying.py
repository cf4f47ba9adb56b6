"""The API, as a command that reads from it uses it."""

from dataclasses import dataclass
from typing import Self, TypeVar
from urllib.parse import quote

from flakeproof.names import pick, spellings
from flakeproof.uploading import Client
from flakeproof_api.views import Page, RunDetail, Test, TestDetail
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.base import Record
from flakeproof_shared.settings import Settings

R = TypeVar("R", bound=Record)

_PAGE = 500


@dataclass(frozen=True)
class Reader:
    client: Client

    @classmethod
    def of(cls, settings: Settings, repo: str | None, to_review: bool = False) -> Self:
        return cls(Client.of(settings, repo or "", to_review))

    def one(self, model: type[R], route: str, **query: str | None) -> R:
        return model.parse(self.client.request(route, query).content)

    def all(self, model: type[R], route: str, most: int, **query: str | None) -> list[R]:
        """The first so many, from as many pages as that takes."""
        items: list[R] = []
        cursor = None
        while len(items) < most:
            limit = str(min(most - len(items), _PAGE))
            page = self.one(Page[model], route, **query, limit=limit, cursor=cursor)  # type: ignore[valid-type]
            items += page.items
            if (cursor := page.next) is None:
                break
        return items

    def run(self, run_id: str, most_failures: int) -> RunDetail:
        limit = str(min(most_failures, _PAGE))
        return self.one(RunDetail, f"runs/{quote(run_id, safe='')}", limit=limit)

    def test(self, wanted: str) -> TestDetail:
        """By its id, its name, or the end of its name. A pytest node id will do too."""
        for name in filter(None, spellings(wanted)):
            if candidates := self.all(Test, "tests", _PAGE, name=name):
                found = pick(name, candidates, f"the tests of {self.client.repo}")
                return self.one(TestDetail, f"tests/{found.test_id}")
        raise BadInput(f"{wanted} is not among the tests of {self.client.repo}")
