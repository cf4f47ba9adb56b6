"""A run in memory, put together from its totals, verdicts, results and logs, in any order."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from flakeproof_api.read_model import outcomes, rosters
from flakeproof_api.read_model.outcomes import Fault
from flakeproof_api.read_model.store import seconds
from flakeproof_api.views import Run, RunOutcome
from flakeproof_shared.identity import digest
from flakeproof_shared.job_failures import Place
from flakeproof_shared.messages.advice import ResultsRecorded
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.verdicts import FailureVerdict, RunCounted, VerdictIssued
from flakeproof_shared.times import moment
from flakeproof_shared.vocabulary import GRAVEST_FIRST

_as_fault = attrgetter(*Fault._fields[:-1])
_TOTALS = ("passed", "failed", "skipped", "passed_on_retry")


class Job(NamedTuple):
    """All the uploads of one attempt at a job. The last three are packed sets."""

    attempt: int
    job: str
    variant: str
    commit: str
    started: int
    milliseconds: int
    roster: int | bytes
    """The number of a stored roster, until an upload changes the job."""
    failed: bytes
    retried: bytes
    parts: bytes


@dataclass
class Draft:
    ids_in: Callable[[int | bytes], bytes]
    run_id: str
    received: int
    branch: str = ""
    commit: str = ""
    counted: RunCounted | None = None
    judged: VerdictIssued | None = None
    """Without its failures."""
    pages: list[int] = field(default_factory=list)
    jobs: dict[tuple[object, ...], Job] = field(default_factory=dict)
    logs: list[LogJudged] = field(default_factory=list)
    stored: dict[int, Fault] = field(default_factory=dict)
    """The failures that still hold, by their rows."""
    added: list[FailureVerdict] = field(default_factory=list)
    is_revised: bool = False
    """Whether the stored failures are of an older revision."""

    def note_totals(self, message: RunCounted) -> None:
        if not self.counted or self.counted.revision < message.revision:
            self.counted = message

    def note_verdicts(self, message: VerdictIssued) -> None:
        if not self.judged or self.judged.revision < message.revision:
            self.pages, self.stored, self.added, self.is_revised = [], {}, [], True
        elif message.revision < self.judged.revision or message.page in self.pages:
            return
        self.pages = sorted([*self.pages, message.page])
        self.judged = message.model_copy(update={"failures": [], "page": 1})
        self.added += message.failures

    def note_results(self, message: ResultsRecorded) -> None:
        key = message.attempt, message.job, message.variant, message.commit
        part, ids = digest(message.part_id, str(message.offset)), bytes.fromhex(message.test_ids)
        failed, retried = (
            rosters.picked(ids, [at.start() for at in re.finditer(letter, message.outcomes)])
            for letter in "fr"
        )
        sets = [ids, failed, retried, bytes.fromhex(part)]
        at = message.started or moment(self.received)
        started = seconds(at) * 1000 + at.microsecond // 1000
        took = round(min(sum([each for each in message.seconds if each > 0]), 1e9) * 1000)
        if old := self.jobs.get(key):
            if rosters.holds(old.parts, part):
                return
            before = self.ids_in(old.roster), old.failed, old.retried, old.parts
            sets = [one + other for one, other in zip(sets, before, strict=True)]
            started, took = min(started, old.started), took + old.milliseconds
        self.jobs[key] = Job(*key, started, took, *map(rosters.in_order, sets))
        self.branch, self.commit = max((self.branch, self.commit), (message.branch, message.commit))

    def settle(self) -> tuple[Run, list[Fault]]:
        """All that follows from what has come. The faults begin with `stored`, then `added`."""
        counted, judged, jobs = self.counted, self.judged, list(self.jobs.values())
        said = [each for each in (counted, judged, *self.logs) if each]
        attempt = max([each.attempt for each in (*said, *jobs)], default=1)
        times = [seconds(each.started) for each in said if each.started]
        started = min(times + [job.started // 1000 for job in jobs], default=self.received)

        tests = self._faults_of_tests()
        faults = tests + outcomes.faults_of_logs(self.logs, tests, [j[:3] for j in jobs], attempt)
        standing = {(fault.name, fault.verdict) for fault in faults if not fault.cleared}
        verdicts = Counter([verdict for _, verdict in standing])
        unreadable = {text for each in (counted, judged) if each for text in each.unreadable}
        # Totals and results travel apart from the verdicts. Until they agree, nothing is green.
        failures = max(
            counted.failed + counted.passed_on_retry if counted else 0,
            sum(len(rosters.unpacked(job.failed + job.retried)) for job in jobs),
        )
        outcome: RunOutcome = "recovered" if faults else "passed"
        if standing:
            outcome = "failed"
        elif not judged or len(self.pages) != judged.pages or len(tests) < failures:
            outcome = "judging"
        elif unreadable:
            outcome = "incomplete"
        worst, place = outcomes.gravest(faults), said[0] if said else self
        view = Run(
            **{name: getattr(counted, name) for name in _TOTALS if counted},
            run_id=self.run_id,
            commit=place.commit,
            branch=place.branch,
            pull_request=said[0].pull_request if said else "",
            started=moment(started),
            attempt=attempt,
            outcome=outcome,
            verdict=worst.verdict if worst else None,
            verdicts={each: verdicts[each] for each in GRAVEST_FIRST if verdicts[each]},
            cleared=len({fault.name for fault in faults if fault.cleared}),
            headline=worst.name if worst else "",
            unreadable=sorted(unreadable),
        )
        return view, faults

    def milliseconds(self) -> Counter[Place]:
        took: Counter[Place] = Counter()
        for job in self.jobs.values():
            took[job[:3]] += job.milliseconds
        return took

    def _faults_of_tests(self) -> list[Fault]:
        @cache
        def passed_after(attempt: int, job: str, variant: str) -> set[str]:
            """The tests whose last result in a later attempt of that job was a pass."""
            passed: set[str] = set()
            for later in sorted(self.jobs.values(), key=lambda each: each[:4]):
                if later.attempt > attempt and (later.job, later.variant) == (job, variant):
                    passed |= rosters.unpacked(self.ids_in(later.roster))
                    passed -= rosters.unpacked(later.failed)
            return passed

        added = [Fault(*_as_fault(each)) for each in self.added]
        return [
            fault if fault.cleared == cleared else fault._replace(cleared=cleared)
            for fault in (*self.stored.values(), *added)
            for cleared in [fault.passed_on_retry or fault.test_id in passed_after(*fault[:3])]
        ]
