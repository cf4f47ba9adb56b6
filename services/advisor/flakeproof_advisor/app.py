"""The advisor service."""

from flakeproof_advisor.results import results_of
from flakeproof_shared import subjects
from flakeproof_shared.messages.advice import NamesRead, TestsNamed
from flakeproof_shared.messages.runs import RunRecorded
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings


def build(settings: Settings, bus: Bus) -> Service:
    def handle(delivery: Delivery) -> None:
        if delivery.subject.startswith(subjects.KEPT):
            for results in results_of(RunRecorded.parse(delivery.body.read())):
                bus.publish(results)
        elif delivery.subject.startswith(subjects.NAMES):
            names = NamesRead.parse(delivery.body.read())
            bus.publish(TestsNamed(repo=names.repo, tests=names.tests))

    return Service(handle)
