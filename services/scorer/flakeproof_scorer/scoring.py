"""Stores the parts of runs, then judges them and queues the news.

Judging and queueing share a transaction. A large incident takes two, so that it is announced first.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate

from prometheus_client import Counter

from flakeproof_scorer import news
from flakeproof_scorer.judge import Changes, Judge
from flakeproof_scorer.memory import Loaded, Memory
from flakeproof_scorer.said import Said
from flakeproof_scorer.store import Store, due_repos
from flakeproof_shared.database import Database
from flakeproof_shared.errors import Stopped
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.feedback import Feedback
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.runtime.logs import log
from flakeproof_shared.settings import Settings
from flakeproof_shared.times import DAY

JUDGING_ERRORS = Counter("flakeproof_judging_errors", "Times a stored history could not be judged.")
KEPT_RUNS = 2000
KEPT_FAILURES = 1_000_000
_FEWEST_KEPT_RUNS = 10
# Old runs go many at a time, since all the rest is then judged afresh.
_SLACK = 1.1
# The verdicts of so many tests take long enough to write that their incident should not wait.
_MANY_TESTS = 5000
_AGED_OUT = {
    "status": "healthy",
    "since": None,
    "failing_since": None,
    "evidence": ["its failures have left the history"],
}


class Scoring:
    def __init__(self, database: Database, settings: Settings, kept_runs: int = KEPT_RUNS) -> None:
        self.database = database
        self.settings = settings
        self.kept_runs = kept_runs
        self.memory = Memory()
        self._just_stored: list[RunRecorded] = []

    def new_among(self, repo: str, parts: Sequence[RunRecorded]) -> list[RunRecorded]:
        with self.database.reading() as connection:
            return Store(self.database, connection, repo).new_among(parts)

    def store(self, *messages: RunRecorded | Feedback) -> None:
        """They are of one repository, and redacted already."""
        repo = messages[0].repo
        with self.database.writing(repo) as connection:
            store = Store(self.database, connection, repo)
            added = store.add([each for each in messages if isinstance(each, RunRecorded)])
            for message in messages:
                if not isinstance(message, RunRecorded):
                    store.add_feedback(message)
        self._just_stored = added

    def judge(self, now: float) -> None:
        """Judge what has been stored, and what has expired. Many runs cost little more than one."""
        for repo in due_repos(self.database, now):
            self.judge_one(repo, now)

    def judge_one(self, repo: str, now: float, send: Callable[[], None] = lambda: None) -> bool:
        """`send` is called if there is news that should leave before the rest is queued."""
        try:
            if not self._judge(repo, now, may_put_off=True):
                send()
                self._judge(repo, now, may_put_off=False)
        except Stopped:
            raise
        except Exception:
            # Its runs are stored, and stay due. Other repositories must not wait for it.
            JUDGING_ERRORS.inc()
            log.exception("cannot judge the repository %s", repo)
            return False
        return True

    def _judge(self, repo: str, now: float, may_put_off: bool) -> bool:
        """Whether all was said. If not, the tables still show the same rows as not judged."""
        just_stored, self._just_stored = self._just_stored, []
        with self.database.writing(repo) as connection:
            store = Store(self.database, connection, repo)
            progress = store.progress()
            if progress.due is None or progress.due > now:
                return True  # Another replica has seen to it.
            # Out of memory until the commit: after a rollback it would be ahead of the tables.
            loaded = self.memory.take(repo)
            if loaded is None or loaded.progress.drops != progress.drops:
                loaded = Loaded(Judge(repo, self.settings))
            with loaded.caught_up(store, progress, just_stored):
                judge, said = loaded.judge, Said(store, progress.turn + 1, progress.drops)
                changes, runs = loaded.update(), judge.timeline.run_ids()
                if loaded.progress.turn != progress.turn:
                    _add_what_others_said(changes, judge, said, loaded.progress.turn)
                # Once runs before them are gone, the oldest lack evidence: their verdicts stand.
                settled = set(runs[: len(runs) // 2] if progress.drops else ()) - loaded.fresh
                puts_off = may_put_off and changes.incidents and len(changes.tests) >= _MANY_TESTS
                store.queue(news.of_changes(said, judge, changes, settled, in_brief=puts_off))
            loaded.progress.turn = said.turn
            if puts_off:
                store.save(replace(progress, turn=said.turn))
            else:
                self._finish(store, said, loaded, runs, now)
        self.memory.keep(repo, loaded)
        return not puts_off

    def _finish(
        self, store: Store, said: Said, loaded: Loaded, runs: list[str], now: float
    ) -> None:
        judge, progress = loaded.judge, loaded.progress
        entries = judge.quarantine(now)
        store.queue(news.of_quarantine(said, entries, now))
        expiries = [min(entry.expires.timestamp(), now + DAY) for entry in entries]
        progress.due = min(expiries, default=None)
        if len(runs) > self._kept(judge, runs, _SLACK):
            _drop(store, said, judge, set(runs[: -self._kept(judge, runs, 1)]))
            progress.drops, progress.due = progress.drops + 1, 0
        store.save(progress)
        loaded.note_all_said()

    def _kept(self, judge: Judge, runs: list[str], slack: float) -> int:
        """How many of the latest runs are within the limits."""
        most = int(self.kept_runs * slack)
        if judge.history.failure_count() > KEPT_FAILURES * slack:
            sizes = (sum(len(e.failures) for e in judge.history.runs[run]) for run in runs[::-1])
            fitting = sum(total <= KEPT_FAILURES * slack for total in accumulate(sizes))
            most = min(most, max(fitting, _FEWEST_KEPT_RUNS))
        return most


def _add_what_others_said(changes: Changes, judge: Judge, said: Said, own_turn: int) -> None:
    """A verdict that is as this replica last saw it may have been another in between."""
    verdicts = said.keys("verdict", own_turn)
    changes.runs.update(run_id for run_id in judge.history.runs if digest(run_id) in verdicts)
    changes.tests.update(said.keys("status", own_turn) & judge.assessments.keys())
    changes.incidents |= bool(said.keys("incident", own_turn))


def _drop(store: Store, said: Said, judge: Judge, run_ids: set[str]) -> None:
    before = dict(judge.assessments)
    judge.forget(run_ids)
    aged_out = {
        test_id: each._replace(shared=each.shared.model_copy(update=_AGED_OUT))
        for test_id, each in before.items()
        if test_id not in judge.assessments
    }
    store.queue(news.of_statuses(said, aged_out))
    said.forget("status", aged_out)
    for kind in ("verdict", "run"):
        said.forget(kind, [digest(run_id) for run_id in run_ids])
    store.drop_runs(run_ids)
