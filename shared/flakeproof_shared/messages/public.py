"""The kinds of message on `flakeproof.public.<kind>.<repo>`."""

from collections.abc import Container, Iterable
from datetime import datetime
from typing import TYPE_CHECKING

from flakeproof_shared.messages.actions import ActionChanged
from flakeproof_shared.messages.advice import AdviceGiven, ResultsRecorded, TestsNamed
from flakeproof_shared.messages.base import Announcement
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.quarantine import QuarantineProposed
from flakeproof_shared.messages.repairs import OddsChanged, RepairFinished
from flakeproof_shared.messages.spend import SpendChanged
from flakeproof_shared.messages.verdicts import (
    IncidentObserved,
    RunCounted,
    StatusesChanged,
    VerdictIssued,
)

if TYPE_CHECKING:
    from flakeproof_shared.runtime.service import Delivery

KINDS: dict[str, type[Announcement]] = {
    model.KIND: model
    for model in (
        VerdictIssued,
        RunCounted,
        ResultsRecorded,
        TestsNamed,
        AdviceGiven,
        StatusesChanged,
        IncidentObserved,
        QuarantineProposed,
        LogJudged,
        RepairFinished,
        OddsChanged,
        SpendChanged,
        ActionChanged,
    )
}


def by_repo(
    deliveries: Iterable["Delivery"], kinds: Container[str] = KINDS
) -> dict[str, list[tuple[Announcement, datetime]]]:
    """The public messages of those kinds, each with the time at which it was received."""
    found: dict[str, list[tuple[Announcement, datetime]]] = {}
    for delivery in deliveries:
        if (kind := delivery.subject.split(".")[2]) in kinds:
            message = KINDS[kind].parse(delivery.body.read())
            found.setdefault(message.repo, []).append((message, delivery.received))
    return found
