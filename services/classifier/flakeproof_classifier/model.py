"""Asks Claude about one failure, and checks the answer."""

from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict, Field

from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.runs import Failure
from flakeproof_shared.messages.verdicts import OpenQuestion
from flakeproof_shared.model import Unusable
from flakeproof_shared.redaction import Redacted, Redactor, bare_links

if TYPE_CHECKING:
    from flakeproof_shared.model.client import Job

LEAST_CONFIDENCE = 0.8
DEADLINE_SECONDS: float = 30

_INSTRUCTIONS = """\
You judge one failed test from a CI run. Its history did not settle the matter.

- defect: code, test, dependency or configuration must change.
- flaky: the test fails at random with nothing broken.
- environment: the cause is outside the repository, and a rerun could pass.
- unknown: the evidence is thin or split.

Excusing a real defect is the worst mistake. A word such as "timeout" proves nothing alone.

The user's message is a JSON object of evidence. Give your reason in one sentence, and quote the \
few words of the message or trace that decide it, exactly as they stand."""


class Evidence(Record):
    test: str
    message: str
    trace: str
    history: list[str]


class Opinion(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    reason: str = Field(max_length=1000)
    quote: str = Field(max_length=1000)
    verdict: Literal["defect", "flaky", "environment", "unknown"]
    confidence: float = Field(ge=0, le=1)


def ask(job: "Job", redactor: Redactor, failure: Failure, question: OpenQuestion) -> Opinion:
    """Raises NoAnswer, also for an answer that quotes what is not there."""
    history = [bare_links(line) for line in question.evidence]
    raw = Evidence(test=failure.name, message=failure.message, trace=failure.trace, history=history)
    evidence = Redacted(raw, redactor)
    opinion = job.ask(_INSTRUCTIONS, Opinion, evidence, seconds=DEADLINE_SECONDS)
    shown = f"{evidence.record.message}\n{evidence.record.trace}"
    if not opinion.quote or opinion.quote not in shown:
        raise Unusable("the model quoted what is not there")
    reason, quote = redactor.redact([opinion.reason, opinion.quote])
    return opinion.model_copy(update={"reason": reason, "quote": quote})
