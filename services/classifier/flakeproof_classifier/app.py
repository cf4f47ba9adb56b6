"""The classifier service."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterator, Sequence

from prometheus_client import Counter

from flakeproof_classifier.classifying import Classifier
from flakeproof_classifier.hints import Hints
from flakeproof_classifier.job_logs import read_log
from flakeproof_classifier.memory import open_memory
from flakeproof_classifier.outages import Outages
from flakeproof_classifier.precedents import Precedents
from flakeproof_shared import subjects
from flakeproof_shared.messages.advice import DependenciesDegraded
from flakeproof_shared.messages.follow_ups import IncidentsRelated
from flakeproof_shared.messages.repairs import RepairRequested
from flakeproof_shared.messages.runs import RunDetails
from flakeproof_shared.messages.verdicts import RunScored, VerdictIssued
from flakeproof_shared.redaction import redacted
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.logs import correlation_id
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings

VERDICTS = Counter(
    "flakeproof_verdicts", "Verdicts issued, revisions included.", ["verdict", "decided_by"]
)


def build(settings: Settings, bus: Bus) -> Service:
    memory = open_memory(settings)
    precedents, hints, outages = Precedents(memory), Hints(memory), Outages(memory)
    classifier = Classifier(settings, bus, precedents)

    def handle_all(deliveries: Sequence[Delivery]) -> None:
        by_repo: dict[str, list[tuple[str, RunScored]]] = defaultdict(list)
        for delivery in deliveries:
            correlation_id.set(delivery.correlation_id)
            if delivery.subject.startswith(subjects.HINTS):
                hints.note(redacted(IncidentsRelated.parse(delivery.body.read()), bus))
            elif delivery.subject.startswith(subjects.DEPENDENCIES):
                outages.note(redacted(DependenciesDegraded.parse(delivery.body.read()), bus))
            elif delivery.subject.startswith(subjects.LOGS):
                repo = subjects.repo_of(delivery.subject)
                details = RunDetails.from_fields(delivery.headers)
                for message in read_log(repo, details, delivery.body, delivery.received):
                    bus.publish(message)
            else:
                run = RunScored.parse(delivery.body.read())
                by_repo[run.repo].append((delivery.correlation_id, run))
        for repo, runs in by_repo.items():
            issued = classifier.classify_all([run for _, run in runs])
            issued = hints.added_to(repo, outages.added_to(repo, issued))
            bus.send_all(news_of([cause for cause, _ in runs], issued))
            tally = Tally((f.verdict, f.decided_by) for each in issued for f in each.failures)
            for labels, count in tally.items():
                VERDICTS.labels(*labels).inc(count)

    def news_of(causes: list[str], issued: list[VerdictIssued]) -> Iterator[tuple[str, bytes]]:
        for cause, verdict in zip(causes, issued, strict=True):
            correlation_id.set(cause)
            wanted = verdict.repo in settings.repositories and not verdict.backfill
            for message in (verdict, *(_repairs_for(verdict) if wanted else ())):
                yield message.subject, message.as_bytes()

    return Service(handle_all=handle_all, sweep=precedents.forget_old, linger=0.1)


def _repairs_for(issued: VerdictIssued) -> Iterator[RepairRequested]:
    for failure in issued.failures:
        if failure.verdict == "flaky" and failure.commit:
            flake = failure.model_dump(include={"test_id", "name", "signature", "commit"})
            yield RepairRequested(repo=issued.repo, **flake)
