"""The quarantine list: what history nominates, as people have decided on it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from flakeproof_shared.autonomy import acts_unasked
from flakeproof_shared.messages.feedback import QuarantineDecided
from flakeproof_shared.messages.quarantine import QuarantineEntry
from flakeproof_shared.settings import Settings


@dataclass(frozen=True)
class Nomination:
    entry: QuarantineEntry
    builds_broken: int
    quiet_from: float
    """From this time on, a pass may release it."""


def listed(
    nominations: Iterable[tuple[Nomination, QuarantineDecided | None]],
    settings: Settings,
    now: float,
) -> list[QuarantineEntry]:
    """Those in force first, then the worst, within the cap."""
    policy = settings.quarantine
    never = [re.compile(".*".join(map(re.escape, name.split("*")))) for name in policy.never]
    ranked = sorted(
        (
            entry.state != "active",
            -each.builds_broken,
            -entry.flake_probability,
            entry.test_id,
            entry,
        )
        for each, decision in nominations
        if each.entry.expires.timestamp() > now
        and not any(pattern.fullmatch(each.entry.name) for pattern in never)
        for entry in [_as_decided(each.entry, decision, settings, now)]
    )
    return [entry for *_, entry in ranked[: policy.most]]


def _as_decided(
    entry: QuarantineEntry, decision: QuarantineDecided | None, settings: Settings, now: float
) -> QuarantineEntry:
    entry = entry.model_copy(update={"decided": decision and decision.at})
    if acts_unasked(settings, "quarantine"):
        return entry
    if decision is None or decision.action == "release" or decision.expires.timestamp() <= now:
        return entry.model_copy(update={"state": "proposed"})
    if decision.action == "add":
        return entry
    # An approval holds for the failures that the person saw, and for no later ones.
    known, approved = {*entry.signatures, *entry.shapes}, set(decision.signatures)
    return entry.model_copy(
        update={
            "signatures": sorted(approved.intersection(entry.signatures)),
            "shapes": sorted(approved.intersection(entry.shapes)),
            "unapproved": sorted(known - approved),
            "expires": min(entry.expires, decision.expires),
        }
    )
