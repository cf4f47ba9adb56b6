"""The classifier service."""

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
from flakeproof_shared.messages.verdicts import RunScored
from flakeproof_shared.redaction import redacted
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings

VERDICTS = Counter(
    "flakeproof_verdicts", "Verdicts issued, revisions included.", ["verdict", "decided_by"]
)


def build(settings: Settings, bus: Bus) -> Service:
    memory = open_memory(settings)
    precedents, hints, outages = Precedents(memory), Hints(memory), Outages(memory)
    classifier = Classifier(settings, bus, precedents)

    def handle(delivery: Delivery) -> None:
        if delivery.subject.startswith(subjects.HINTS):
            hints.note(redacted(IncidentsRelated.parse(delivery.body.read()), bus))
            return
        if delivery.subject.startswith(subjects.DEPENDENCIES):
            outages.note(redacted(DependenciesDegraded.parse(delivery.body.read()), bus))
            return
        if delivery.subject.startswith(subjects.LOGS):
            repo, details = (
                subjects.repo_of(delivery.subject),
                RunDetails.from_fields(delivery.headers),
            )
            for message in read_log(repo, details, delivery.body, delivery.received):
                bus.publish(message)
            return
        issued = classifier.classify(RunScored.parse(delivery.body.read()))
        bus.publish(hints.added_to(outages.added_to(issued)))
        for failure in issued.failures:
            VERDICTS.labels(failure.verdict, failure.decided_by).inc()
            if (
                failure.verdict == "flaky"
                and failure.commit
                and not issued.backfill
                and issued.repo in settings.repositories
            ):
                flake = failure.model_dump(include={"test_id", "name", "signature", "commit"})
                bus.publish(RepairRequested(repo=issued.repo, **flake))

    return Service(handle, sweep=precedents.forget_old)
