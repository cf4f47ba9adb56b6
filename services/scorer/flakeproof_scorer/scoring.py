"""Stores the parts of runs, then judges them and queues the news in one transaction."""

from dataclasses import dataclass

from prometheus_client import Counter

from flakeproof_scorer import news
from flakeproof_scorer.judge import Judge
from flakeproof_scorer.quarantine import DAY
from flakeproof_scorer.store import Store, unjudged_repos
from flakeproof_shared.database import Database
from flakeproof_shared.errors import Stopped
from flakeproof_shared.messages.feedback import Feedback
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.runtime.logs import log
from flakeproof_shared.settings import Settings

JUDGING_ERRORS = Counter("flakeproof_judging_errors", "Times a stored history could not be judged.")
KEPT_RUNS = 2000
_REPOSITORIES_IN_MEMORY = 64
_AGED_OUT = {
    "status": "healthy",
    "since": None,
    "failing_since": None,
    "evidence": ["its failures have left the history"],
}


@dataclass
class _Loaded:
    judge: Judge
    oldest_id: int | None
    newest_id: int = 0
    newest_feedback: int = 0


class Scoring:
    def __init__(self, database: Database, settings: Settings, kept_runs: int = KEPT_RUNS) -> None:
        self.database = database
        self.settings = settings
        self.kept_runs = kept_runs
        self._loaded: dict[str, _Loaded] = {}

    def is_new(self, part: RunRecorded) -> bool:
        with self.database.reading() as connection:
            return Store(self.database, connection, part.repo).is_new(part)

    def store(self, message: RunRecorded | Feedback) -> None:
        """`message` is redacted already."""
        with self.database.writing(message.repo) as connection:
            store = Store(self.database, connection, message.repo)
            if isinstance(message, RunRecorded):
                store.add(message)
            else:
                store.add_feedback(message)

    def judge(self, now: float) -> None:
        """Judge what has been stored, and what has expired. Many runs cost little more than one."""
        for repo in unjudged_repos(self.database, now):
            try:
                self._judge(repo, now)
            except Stopped:
                raise
            except Exception:
                # Its runs are stored, and stay due. Other repositories must not wait for it.
                JUDGING_ERRORS.inc()
                log.exception("cannot judge the repository %s", repo)

    def _judge(self, repo: str, now: float) -> None:
        with self.database.writing(repo) as connection:
            store = Store(self.database, connection, repo)
            fresh = store.take_unjudged()
            # Out of the cache until the commit: after a rollback it would be ahead of the tables.
            loaded = self._catch_up(store, self._loaded.pop(repo, None))
            judge = loaded.judge
            changes, runs = judge.update(), judge.timeline.run_ids()
            # The oldest runs have lost the evidence before them, so their verdicts stand as said.
            settled = set(runs[: -(self.kept_runs // 2)]) - fresh
            store.queue(news.of_runs(store, judge, sorted(changes.runs - settled)))
            standings = {test_id: judge.assessments[test_id].standing for test_id in changes.tests}
            store.queue(news.of_statuses(store, standings))
            if changes.incidents:
                store.queue(news.of_incidents(store, judge, settled))
            entries = judge.quarantine(now)
            store.queue(news.of_quarantine(store, entries, now))
            if entries:
                expiry = min(entry.expires for entry in entries).timestamp()
                store.judge_again(due=min(expiry, now + DAY))
            if len(runs) > self.kept_runs * 1.1:
                _drop(store, judge, set(runs[: -self.kept_runs]))
                return
        self._loaded[repo] = loaded
        if len(self._loaded) > _REPOSITORIES_IN_MEMORY:
            del self._loaded[next(iter(self._loaded))]

    def _catch_up(self, store: Store, loaded: _Loaded | None) -> _Loaded:
        """Read what is new, which includes whatever another replica has stored."""
        oldest_id = store.oldest_id()
        if loaded is None or loaded.oldest_id != oldest_id:
            loaded = _Loaded(Judge(store.repo, self.settings), oldest_id)
        for row_id, part, packed_ids in store.parts_after(loaded.newest_id):
            loaded.newest_id = row_id
            loaded.judge.add(part, packed_ids)
        for row_id, feedback in store.feedback_after(loaded.newest_feedback):
            loaded.newest_feedback = row_id
            loaded.judge.note(feedback)
        return loaded


def _drop(store: Store, judge: Judge, run_ids: set[str]) -> None:
    aged_out = {
        test_id: assessment.standing.model_copy(update=_AGED_OUT)
        for test_id, assessment in judge.assessments.items()
        if all(execution.place.run_id in run_ids for execution in assessment.findings)
    }
    store.queue(news.of_statuses(store, aged_out))
    store.forget("status", aged_out)
    store.forget("verdict", run_ids)
    store.forget("run", run_ids)
    store.drop_runs(run_ids)
