"""The kinds of message on `flakeproof.public.<kind>.<repo>`."""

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
