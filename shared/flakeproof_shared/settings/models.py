"""Which model is asked, what it may cost, and what may happen unasked."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from flakeproof_shared.vocabulary import Autonomy

Task = Literal["verdict", "repair", "environment", "vision", "writing"]
Action = Literal[
    "ask_model", "quarantine", "pull_request", "ticket", "baseline", "rerun", "notification"
]
Permission = Literal["forbidden", "ask", "tell", "log"]
"""Never; once a person approves; at once, and a person is told; at once, and it is logged."""

_Share = Annotated[float, Field(ge=0, le=1)]
_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_DEFAULT_MODELS: dict[Task, str] = {
    "verdict": "claude-haiku-5-5",
    "writing": "claude-haiku-5-5",
    "repair": "claude-sonnet-5-6",
    "environment": "claude-sonnet-5-6",
    "vision": "claude-sonnet-5-6",
}


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Price(_Table):
    """Dollars for a million tokens."""

    input: _Dollars
    output: _Dollars
    long_prompt_factor: float = Field(default=1, ge=1, allow_inf_nan=False)
    """How much dearer a whole call is when its prompt has over 100,000 tokens."""


class Budgets(_Table):
    """Dollars. Days and months are those of UTC."""

    job: _Dollars = 2
    """One repair, one environment, or one question."""
    repo_day: _Dollars = 10
    day: _Dollars = 25
    month: _Dollars = 200


class AgentPolicy(_Table):
    attempts: int = Field(default=5, ge=0)
    turns: int = Field(default=10, ge=1)
    seconds: float = Field(default=1800, gt=0)
    """Added to `repair_seconds` when the model takes over."""
    least_odds: _Share = 0.10
    explore_every: int = Field(default=10, ge=1)


class ModelSettings(BaseModel):
    autonomy: Autonomy = "gated"
    permissions: dict[Action, Permission] = {}
    """Exceptions to what `autonomy` allows."""
    least_confidence: dict[Action, _Share] = {}
    """Below this a person is asked, whatever the permission."""
    model: str | None = None
    """One model for every task that `models` does not name."""
    models: dict[Task, str] = {}
    prices: dict[str, Price] = {}
    budgets: Budgets = Budgets()
    agent: AgentPolicy = AgentPolicy()

    def model_for(self, task: Task) -> str:
        return self.models.get(task) or self.model or _DEFAULT_MODELS[task]
