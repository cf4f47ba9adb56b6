"""The one way to a language model. This file is quick to import; `client` does the asking."""

import os

from flakeproof_shared.autonomy import acts_unasked
from flakeproof_shared.model.prices import price_of
from flakeproof_shared.settings.models import ModelSettings, Task


class NoAnswer(Exception):
    """Go on without the model. The text says why, and quotes neither a prompt nor the provider."""


class Unavailable(NoAnswer):
    """Another question would fare no better just now."""


class OverBudget(Unavailable):
    """The call was not made, as it could have cost more than is left."""

    def __init__(self, why: str, budget: str) -> None:
        super().__init__(why)
        self.budget = budget


class Unusable(NoAnswer):
    """The answer was paid for and thrown away."""

    def __init__(self, why: str, *, is_final: bool = False) -> None:
        super().__init__(why)
        self.is_final = is_final
        """The conversation cannot go on."""


def why_no_model(settings: ModelSettings, task: Task) -> str | None:
    if not acts_unasked(settings, "ask_model"):
        is_exception = "ask_model" in settings.permissions
        return "`permissions` rules it out" if is_exception else f"autonomy is {settings.autonomy}"
    if not os.environ.get("ANTHROPIC_API_KEY") and not os.environ.get("ANTHROPIC_AUTH_TOKEN"):
        return "ANTHROPIC_API_KEY is not set"
    if not price_of(name := settings.model_for(task), settings):
        return f"no price is known for {name}, so no budget could hold it; add it to `prices`"
    return None
