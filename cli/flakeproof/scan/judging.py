"""The pipeline's stages over a whole history. Names stay as they are; failure text is redacted."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from threading import Thread

from flakeproof.scan.reading import REPO, Reading
from flakeproof_classifier.classifying import Classifier
from flakeproof_pii_gate.redactor import redactor_for
from flakeproof_scorer.history import Execution
from flakeproof_scorer.judge import Judge
from flakeproof_scorer.runs import JudgedRun
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.quarantine import QuarantineEntry
from flakeproof_shared.messages.verdicts import FailureVerdict, Incident, Standing
from flakeproof_shared.redaction import Redactor
from flakeproof_shared.settings import Settings

STATUSES = ("flaky", "suspect", "broken", "healthy")


@dataclass(frozen=True)
class Scan:
    judge: Judge
    tests: list[Standing]
    """Worst first."""
    failures: list[tuple[str, FailureVerdict]]
    """Each after its run's id, oldest first."""
    incidents: list[Incident]
    quarantine: list[QuarantineEntry]
    unreadable: list[tuple[str, str]]
    notes: list[str]
    redactor: Redactor

    def record_of(self, test: Standing) -> list[tuple[Execution, FailureVerdict | None]]:
        """Every run of the test in order, with the verdict if it failed."""
        timeline = self.judge.timeline
        ran = timeline.ran(*timeline.attendance([test.test_id]))
        verdicts = self._verdicts[test.test_id]
        return [
            (execution, verdicts.get(execution.place[:5]))
            for execution, included in zip(timeline.executions, ran.tolist(), strict=True)
            if included
        ]

    @cached_property
    def _verdicts(self) -> dict[str, dict[tuple[object, ...], FailureVerdict]]:
        by_test: dict[str, dict[tuple[object, ...], FailureVerdict]] = {}
        for run, each in self.failures:
            place = run, each.attempt, each.job, each.variant, each.commit
            by_test.setdefault(each.test_id, {})[place] = each
        return by_test


def scan(readings: Iterable[Reading], settings: Settings) -> Scan:
    redactor = redactor_for(settings)
    judge = Judge(REPO, settings)
    unreadable: list[tuple[str, str]] = []
    hints: dict[str, None] = {}
    seen: set[str] = set()
    # The scanner of secrets loads in native code, on another core, once there is text for it.
    loading = Thread(target=redactor.redact, args=(["any text"],))
    for reading in readings:
        if reading.part and reading.part.failures and not loading.ident:
            loading.start()
        unreadable += reading.unreadable
        hints.update(dict.fromkeys(hint.removesuffix(".") for hint in reading.hints))
        if reading.part and reading.part.part_id not in seen:
            seen.add(reading.part.part_id)
            judge.add(reading.part)
        for fault in reading.faults:
            judge.note(fault.model_copy(update={"fault": redactor.redact([fault.fault])[0]}))
    judge.update()
    if not seen or (
        unreadable and not any(len(e.roster.ids) for e in judge.history.executions.values())
    ):
        problems = "; ".join(": ".join(problem) for problem in unreadable[:5])
        raise BadInput(problems or "none of the files is a test report")

    classifier = Classifier(settings, redactor)
    run_ids = judge.timeline.run_ids()
    # Newest first, so that a limited budget for the model goes to what matters now.
    verdicts = {
        run_id: classifier.classify(JudgedRun(judge, run_id).scored())
        for run_id in reversed(run_ids)
    }
    failures = [(run_id, failure) for run_id in run_ids for failure in verdicts[run_id].failures]
    incidents = judge.incidents()

    quoted = list({each.message for each in incidents} | {each.message for _, each in failures})
    clean = dict(zip(quoted, redactor.redact(quoted), strict=True))
    tests = sorted(
        (assessment.standing for assessment in judge.assessments.values()),
        key=lambda t: (STATUSES.index(t.status), -t.flake_probability, -t.failures, t.name),
    )
    return Scan(
        judge,
        tests,
        [(run, each.model_copy(update={"message": clean[each.message]})) for run, each in failures],
        [each.model_copy(update={"message": clean[each.message]}) for each in incidents],
        _quarantine(judge, settings),
        unreadable,
        [*_gaps(judge), *hints],
        redactor,
    )


def _quarantine(judge: Judge, settings: Settings) -> list[QuarantineEntry]:
    """As of the last run, and good from today, when a person takes the list."""
    expires = datetime.now(UTC).replace(microsecond=0) + timedelta(settings.quarantine.expiry_days)
    proposed = judge.quarantine(judge.timeline.times.max())
    return [
        entry.model_copy(update={"expires": expires, "state": "active", "streaks": {}})
        for entry in proposed
    ]


def _gaps(judge: Judge) -> list[str]:
    """What the history lacks, and what that costs."""
    executions = judge.timeline.executions
    lacking = {
        "name no commit, so a rerun looks like new code": sum(
            not e.place.commit for e in executions
        ),
        "name no branch, and count as the default one": sum(not e.place.branch for e in executions),
        "have no time, and come first, in the order of their names": sum(
            not e.time for e in executions
        ),
    }
    notes = [
        f"{count} of {len(executions)} runs {cost}; a run.json beside the reports can say"
        for cost, count in lacking.items()
        if count
    ]
    if not judge.timeline.on_default.any():
        notes.append(
            "no run is on a default branch, so no test can be broken; set default_branches"
        )
    return notes
