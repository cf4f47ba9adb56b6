"""Asks a vision model what changed. Its opinion is for the reviewer, and decides nothing."""

import base64
from typing import Literal

from pydantic import BaseModel

from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.baselines import Baseline
from flakeproof_shared.model import NoAnswer
from flakeproof_shared.model.client import Job, Quoted
from flakeproof_shared.redaction import ClearedImage, ImageGate, Redacted, Redactor

_INSTRUCTIONS = """\
A screenshot test failed. You get a measurement and three images: the baseline, the new \
screenshot, and the new one faded with the differences in red and yellow. A person will decide \
whether the new one becomes the baseline. Say in one or two sentences what changed, and whether \
the new page looks broken, as with overlapping, cut-off or missing content, or an error message."""
_LONGEST = 600


class _Opinion(BaseModel):
    what_changed: str
    looks: Literal["the same to a person", "like a deliberate change", "broken", "unclear"]


def with_opinion(baseline: Baseline, job: Job, redactor: Redactor, gate: ImageGate) -> Baseline:
    try:
        images = [
            ClearedImage(base64.b64decode(each or ""), gate)
            for each in (baseline.before, baseline.after, baseline.difference)
        ]
        measurement = Redacted(Quoted(text=baseline.reason), redactor)
        answer = job.ask(_INSTRUCTIONS, _Opinion, measurement, *images)
        [what] = redactor.redact([answer.what_changed])
        opinion = f"To a model it looks {answer.looks}: {what[:_LONGEST]}"
    except (BadInput, NoAnswer) as error:
        opinion = f"No model's opinion: {error}."
    return baseline.model_copy(update={"opinion": opinion})
