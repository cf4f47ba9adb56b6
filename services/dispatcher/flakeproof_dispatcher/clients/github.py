"""One repository on GitHub or GitHub Enterprise."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from flakeproof_dispatcher.clients.http import Refused, Remote
from flakeproof_shared.settings import Settings

_MOST_PAGES = 100


def github_remote(settings: Settings, patience: float = 0) -> Remote:
    headers = {
        "Authorization": f"Bearer {settings.secret('github_token').strip()}",
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    return Remote("GitHub", settings.github_url, headers, patience)


def web_address(settings: Settings, slug: str) -> str:
    """The API is under /api/v3 on an Enterprise server, and on the host `api.` elsewhere."""
    api = settings.github_url.rstrip("/")
    site = api.removesuffix("/api/v3") if api.endswith("/v3") else api.replace("//api.", "//", 1)
    return f"{site}/{slug}"


@dataclass(frozen=True)
class GitHub:
    remote: Remote
    slug: str

    def get(self, path: str) -> Any:
        return self.send("GET", path)

    def find(self, path: str) -> Any:
        """None if it is not there, or no longer."""
        return self.remote.call("GET", f"/repos/{self.slug}{path}", allow=(404, 410)).body

    def send(self, method: str, path: str, **body: object) -> Any:
        return self.remote.call(method, f"/repos/{self.slug}{path}", body or None).body

    def each(self, path: str, under: str | None = None, **query: object) -> Iterator[Any]:
        """Every item of a list. Lists are read from the database, and do not lag as search does."""
        answer = self.remote.call(
            "GET", f"/repos/{self.slug}{path}", query={**query, "per_page": 100}
        )
        for _ in range(_MOST_PAGES):
            yield from answer.body[under] if under else answer.body
            if not answer.next_page:
                return
            answer = self.remote.call("GET", answer.next_page)
        raise Refused(f"GitHub's list has more than {_MOST_PAGES} pages")

    def holding(self, mark: str, path: str, **query: str) -> Any:
        """The first issue or comment whose body ends with the mark."""
        items = self.each(path, None, **query)
        return next((each for each in items if mark in (each.get("body") or "")[-200:]), None)
