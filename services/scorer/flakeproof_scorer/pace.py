"""When to judge each repository: at once if it was idle, and in batches while its runs pour in."""

import math
from dataclasses import dataclass

# Runs are pouring in until there is a lull: the longer, the more of them there have just been, and
# the more it costs to judge. Without one, a batch gathers for ten times what the last one took.
_LULL_SECONDS, _LULL_A_MESSAGE = (0.07, 0.5), 0.01
_GATHERING_SECONDS = 1.0, 5.0
_AFTER_FAILURE_SECONDS = 5
_REMEMBERED_SECONDS = 60


@dataclass
class _Repo:
    heard: float = -math.inf
    waiting_since: float = math.inf
    due: float = math.inf
    messages: int = 0
    last_batch: int = 0
    took: float = 0
    rests_until: float = -math.inf
    failed: bool = False

    def is_put_off(self, now: float) -> bool:
        """Nothing waits for one that could not be judged. It will be found due again."""
        return self.failed and now < self.rests_until


class Pace:
    """Times are those of `time.monotonic`."""

    def __init__(self) -> None:
        self._repos: dict[str, _Repo] = {}
        self.due = math.inf
        """When the next repository is."""

    def heard(self, name: str, now: float, messages: int = 1, backlog: bool = False) -> None:
        repo = self._repos.setdefault(name, _Repo())
        if repo.is_put_off(now):
            return
        repo.waiting_since = min(repo.waiting_since, now)
        repo.messages += messages
        latest = repo.waiting_since + _within(10 * repo.took, *_GATHERING_SECONDS)
        lately = repo.messages + repo.last_batch
        lull = _within(max(2 * repo.took, lately * _LULL_A_MESSAGE), *_LULL_SECONDS)
        pouring = backlog or messages > 1 or now < repo.heard + lull
        repo.due = max(min(now + lull * pouring, latest), repo.rests_until)
        repo.heard = now
        self._look_ahead()

    def found_due(self, names: list[str], now: float) -> None:
        """In the tables: after an expiry, a restart or another replica's end."""
        for repo in (self._repos.setdefault(name, _Repo()) for name in names):
            if repo.due == math.inf and not repo.is_put_off(now):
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

    def judged(self, name: str, began: float, now: float, failed: bool = False) -> None:
        """It rests for as long as it took, which leaves at least half the time to others."""
        took = now - began
        rest = max(took, _AFTER_FAILURE_SECONDS * failed)
        was = self._repos[name]
        self._repos[name] = _Repo(
            was.heard, last_batch=was.messages, took=took, rests_until=now + rest, failed=failed
        )
        self._look_ahead()

    def _look_ahead(self) -> None:
        self.due = min((repo.due for repo in self._repos.values()), default=math.inf)


def _within(seconds: float, least: float, most: float) -> float:
    return min(max(seconds, least), most)
