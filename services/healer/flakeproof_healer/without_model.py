"""Repair by recipes alone. It loads no database, gate or SDK, which would slow a short command."""

from dataclasses import dataclass

from flakeproof_healer.healing import Case
from flakeproof_healer.learning.score import scored
from flakeproof_shared.messages.baselines import Baseline
from flakeproof_shared.messages.repairs import Repair
from flakeproof_shared.model import why_no_model
from flakeproof_shared.settings import Settings


@dataclass(frozen=True)
class RecipesAlone:
    why: str
    model_seconds: float = 0

    def repair(self, case: Case) -> Repair:
        repair = by_recipe(case)
        return repair if repair.outcome == "fixed" else not_asked(repair, "unavailable", self.why)

    def with_opinion(self, baseline: Baseline) -> Baseline:
        return baseline


def by_recipe(case: Case) -> Repair:
    repair = case.repair()
    return scored(repair, case, author="recipe") if repair.patch else repair


def not_asked(repair: Repair, result: str, why: str) -> Repair:
    note = f"The model was not asked: {why}."
    return repair.model_copy(update={"model_result": result, "model_note": note})


def runs_model_code(sandbox: str, is_allowed: bool) -> bool:
    return sandbox == "docker" or is_allowed


def why_no_agent(settings: Settings, sandbox: str, is_allowed: bool) -> str | None:
    if why := why_no_model(settings, "repair"):
        return why
    if not settings.agent.attempts:
        return "`agent.attempts` is 0"
    if not runs_model_code(sandbox, is_allowed):
        return "its code needs Docker, or --allow-model-code"
    return None
