"""The flaky tests that should not block a merge."""

from datetime import datetime
from typing import Annotated, Literal

from flakeproof_shared.messages.base import Digest, Opaque, Record
from flakeproof_shared.messages.runs import Failure
from flakeproof_shared.messages.verdicts import Paged


class QuarantineEntry(Record):
    test_id: Digest
    name: str
    signatures: Annotated[list[Digest], Opaque]
    """The ways in which it is known to flake. Any other failure is real."""
    shapes: Annotated[list[Digest], Opaque]
    """Known ways in which the numbers vary."""
    reason: str
    owners: list[str]
    """From CODEOWNERS."""
    flake_probability: float
    expires: datetime
    state: Literal["proposed", "active"] = "active"
    """Only an active entry forgives anything."""
    unapproved: Annotated[list[Digest], Opaque] = []
    """Ways of flaking that were found after the approval."""
    decided: datetime | None = None
    """When a person last decided on this test."""
    most_in_a_row: int = 1
    """How many failed tries in a row can still be luck."""
    usual_tests: int = 0
    """How many tests ran in the job in which it last passed."""
    streaks: dict[str, int] = {}
    """For each branch on which it has not passed since it failed, the tries that failed."""
    fixed_in: str | None = None
    """The commit that fixed it. The entry then holds only for branches that lack that commit."""

    def objection(self, failure: Failure, branch: str) -> str | None:
        """Why this entry does not cover this failure of its test, on that branch."""
        if failure.signature not in self.signatures and failure.shape not in self.shapes:
            return "it is quarantined, but failed in a new way"
        tries = self.streaks.get(branch, 0) + failure.failed_attempts
        if tries > self.most_in_a_row:
            return f"it is quarantined, but has failed {tries} times in a row"
        return None


class QuarantineList(Record):
    """A list as a file keeps it, and as the API gives it."""

    version: Literal[1] = 1
    entries: list[QuarantineEntry]


class QuarantineProposed(Paged):
    """The whole list, worst first. The highest revision holds."""

    KIND = "quarantine"
    LIST = "entries"

    revision: int
    entries: list[QuarantineEntry]
