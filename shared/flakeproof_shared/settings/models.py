"""Which model is asked, what it may cost, and what may happen unasked."""

from pydantic import BaseModel, Field

from flakeproof_shared.vocabulary import Autonomy


class ModelSettings(BaseModel):
    autonomy: Autonomy = "gated"
    model: str = "claude-haiku-5-5"
    model_calls_per_day: int = Field(default=200, ge=0)
