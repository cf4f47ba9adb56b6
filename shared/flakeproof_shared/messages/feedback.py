"""What flows back to the scorer."""

from typing import Annotated, Literal

from flakeproof_shared import subjects
from flakeproof_shared.messages.actions import Person
from flakeproof_shared.messages.base import Digest, Message, Opaque
from flakeproof_shared.messages.runs import Label, Moment
from flakeproof_shared.vocabulary import Verdict


class VerdictCorrected(Message):
    """A person says what a failure really was. The latest word on it holds."""

    PREFIX = subjects.CORRECTIONS

    run_id: Label
    test_id: Digest
    verdict: Verdict
    at: Moment
    by: Person | None = None
    """Through the API, the name of their token. Over NATS, whatever the sender says."""

    @property
    def key(self) -> str:
        return f"{self.test_id} {self.run_id}"


class FixMerged(Message):
    """A proven fix for a flaky test reached a default branch."""

    PREFIX = subjects.FIXES

    test_id: Digest
    commit: Label
    at: Moment
    by: Person | None = None
    """Through the API, the name of their token. Over NATS, whatever the sender says."""

    @property
    def key(self) -> str:
        return self.test_id


class QuarantineDecided(Message):
    """A person approved a proposed entry, added a test, or released one. The latest word holds."""

    PREFIX = subjects.QUARANTINES

    test_id: Digest
    action: Literal["approve", "add", "release"]
    signatures: Annotated[list[Digest], Opaque] = []
    """The signatures and shapes that an approval is for."""
    reason: Label = ""
    expires: Moment
    at: Moment

    @property
    def key(self) -> str:
        return self.test_id


class RunnerFaulted(Message):
    """A job's log shows that its machine or network failed it."""

    PREFIX = subjects.RUNNER_FAULTS

    run_id: Label
    attempt: int
    job: Label
    variant: Label
    fault: str
    at: Moment

    @property
    def key(self) -> str:
        return f"{self.attempt} {self.job} {self.variant} {self.run_id}"


Feedback = VerdictCorrected | FixMerged | QuarantineDecided | RunnerFaulted

FEEDBACK: dict[str, type[Feedback]] = {
    model.PREFIX: model for model in (VerdictCorrected, FixMerged, QuarantineDecided, RunnerFaulted)
}
