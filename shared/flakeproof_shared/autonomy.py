"""What each autonomy mode allows. Everything that acts for a team asks here first."""

from flakeproof_shared.settings.models import Action, ModelSettings, Permission
from flakeproof_shared.vocabulary import Autonomy

_MODES: tuple[Autonomy, ...] = ("manual", "gated", "supervised", "autonomous")
_PERMISSIONS: dict[Action, tuple[Permission, Permission, Permission, Permission]] = {
    "ask_model": ("forbidden", "log", "log", "log"),
    "quarantine": ("ask", "ask", "tell", "log"),
    "pull_request": ("forbidden", "ask", "tell", "log"),
    "ticket": ("forbidden", "ask", "tell", "log"),
    # A new baseline changes what counts as right, which no proof can vouch for.
    "baseline": ("forbidden", "ask", "ask", "ask"),
    "rerun": ("forbidden", "log", "log", "log"),
    "notification": ("forbidden", "log", "log", "log"),
}
_LEAST_CONFIDENCE: dict[Autonomy, float] = {"autonomous": 0.5}
_LEAST_CONFIDENCE_OTHERWISE = 0.7


def permission(settings: ModelSettings, action: Action, confidence: float = 1) -> Permission:
    """`confidence` is how sure the evidence for the action is, such as a repair's score."""
    given = settings.permissions.get(action, _PERMISSIONS[action][_MODES.index(settings.autonomy)])
    least = _LEAST_CONFIDENCE.get(settings.autonomy, _LEAST_CONFIDENCE_OTHERWISE)
    is_sure = confidence >= settings.least_confidence.get(action, least)
    return given if is_sure or given == "forbidden" else "ask"


def acts_unasked(settings: ModelSettings, action: Action) -> bool:
    return permission(settings, action) in ("tell", "log")
