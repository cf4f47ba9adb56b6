"""What provokes a Playwright test. Delays are fitted to the test, so that a sound one passes."""

from collections.abc import Sequence

from flakeproof_healer.playwright.results import Run
from flakeproof_healer.runner import Condition, Settings

DEFAULT_EXPECT_TIMEOUT = 5000
SEED = Condition(
    "Math.random", "random", range(1000), "with Math.random seeded by {}".format, is_chance=True
)
_KINDS = {
    "responses": ("late responses", "with responses {} ms late"),
    "timers": ("late timers", "with the page's timers {} ms late"),
    "throttle": ("a slow CPU", "with the browser's CPU {} times slower"),
    "pause": ("a pause before each read", "with a pause of {} ms before it reads the page"),
}
_OUTLASTING = " that outlast a short timeout"


def expect_timeout(run: Run) -> float:
    return next((c.expect_timeout for c in run.calls if c.expect_timeout), DEFAULT_EXPECT_TIMEOUT)


def conditions_for(run: Run) -> Sequence[Condition]:
    """From an unprovoked run."""
    patience = expect_timeout(run)
    waits = [call for call in run.calls if call.kind != "sleep"]
    own = [c.timeout for c in waits if c.timeout and c.timeout != patience]
    shortest = min([patience, *own])
    slowest = max((call.ms for call in waits if call.kind == "look"), default=0)
    slept = longest = 0.0
    for call in run.calls:
        slept = 0 if call.is_action else slept + (call.kind == "sleep") * (call.timeout or 0)
        longest = max(longest, slept)
    # Longer than the test sleeps, and well short of how long its assertions wait.
    late = max(longest + min(1000, shortest / 2), 0.6 * (min(shortest, 5000) - slowest))
    kinds = [
        kind for kind, sign in (("responses", "request"), ("timers", "timer")) if sign in run.signs
    ]
    found = [_condition(kind, late) for kind in kinds]
    # On a machine that is starved already, more throttling would fail any test.
    spare = min(((c.timeout or patience) / max(1, c.ms) for c in waits if not c.failed), default=99)
    if (rate := int(min(6, spare / 2))) > 1:
        found.append(_condition("throttle", rate))
    if shortest < min(patience, DEFAULT_EXPECT_TIMEOUT):
        found += [_condition(kind, longest + shortest + 1000, _OUTLASTING) for kind in kinds]
    if run.outcome == "failed" and run.calls and not run.calls[-1].failed:
        # A race that is always lost here shows itself by passing once the test is slower.
        found.insert(0, _condition("pause", 0.6 * patience))
    return found


def _condition(kind: str, value: float, detail: str = "") -> Condition:
    name, description = _KINDS[kind]
    rounded = round(value) if value < 100 else int(round(value, -2))
    return Condition(name + detail, "timing", [rounded], description.format, is_rough=True)


def plan_for(settings: Settings) -> dict[str, int]:
    """As provoke.cjs reads it."""
    plan: dict[str, int] = {}
    for condition, value in settings.items():
        kinds = (kind for kind, (name, _) in _KINDS.items() if condition.name.startswith(name))
        kind = next(kinds, "seed")
        plan[kind] = max(value, plan.get(kind, 0))
    return plan
