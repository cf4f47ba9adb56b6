"""When to judge each repository: at once if it was idle, and in batches while its runs pour in."""

import math
from dataclasses import dataclass

_LULL_SECONDS = 0.1
# Under a steady stream, a batch gathers for ten times as long as the last one took to judge.
_GATHERING, _GATHERING_SECONDS = 10, (1.0, 5.0)
_REMEMBERED_SECONDS = 60


@dataclass
class _Repo:
    heard: float = -math.inf
    waiting_since: float = math.inf
    due: float = math.inf
    took: float = 0
    rests_until: float = -math.inf


class Pace:
    """Times are those of `time.monotonic`."""

    def __init__(self) -> None:
        self._repos: dict[str, _Repo] = {}
        self.due = math.inf
        """When the next repository is."""

    def heard(self, name: str, now: float, more_to_come: bool = False) -> None:
        repo = self._repos.setdefault(name, _Repo())
        repo.waiting_since = min(repo.waiting_since, now)
        least, most = _GATHERING_SECONDS
        latest = repo.waiting_since + min(max(_GATHERING * repo.took, least), most)
        pouring = more_to_come or now < repo.heard + _LULL_SECONDS
        repo.due = max(min(now + _LULL_SECONDS * pouring, latest), repo.rests_until)
        repo.heard = now
        self._look_ahead()

    def found_due(self, names: list[str], now: float) -> None:
        """In the tables: after an expiry, a restart or another replica's end."""
        for repo in (self._repos.setdefault(name, _Repo()) for name in names):
            if repo.due == math.inf:
                repo.due = max(now, repo.rests_until)
        self._repos = {
            name: repo
            for name, repo in self._repos.items()
            if repo.due < math.inf or now < repo.rests_until + _REMEMBERED_SECONDS
        }
        self._look_ahead()

    def next(self, now: float) -> str | None:
        """The one that has been due for longest."""
        return min(self._repos, key=lambda name: self._repos[name].due) if self.due <= now else None

    def judged(self, name: str, began: float, now: float) -> None:
        """It rests for as long as it took, which leaves at least half the time to others."""
        took = now - began
        self._repos[name] = _Repo(self._repos[name].heard, took=took, rests_until=now + took)
        self._look_ahead()

    def _look_ahead(self) -> None:
        self.due = min((repo.due for repo in self._repos.values()), default=math.inf)
