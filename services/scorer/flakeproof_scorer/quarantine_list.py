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
    harm: tuple[int, float]
    """The builds broken and the flake probability when it was earned, which no pass changes."""
    quiet_from: float
    """From this time on, a pass may release it."""
    steady_for: int
    """Fewer passes than this leave the entry's `most_in_a_row` as it is."""
    added: frozenset[str]
    """The signatures and shapes that a person took in by adding the test."""


def listed(
    nominations: Iterable[tuple[Nomination, QuarantineDecided | None]],
    settings: Settings,
    now: float,
) -> list[QuarantineEntry]:
    """Those in force first, then the worst, within the cap."""
    policy = settings.quarantine
    never = [re.compile("(?s:.*)".join(map(re.escape, name.split("*")))) for name in policy.never]
    ranked = sorted(
        (entry.state != "active", [-figure for figure in each.harm], entry.test_id, entry)
        for each, decision in nominations
        if each.entry.expires.timestamp() > now
        and not any(pattern.fullmatch(each.entry.name) for pattern in never)
        for entry in [_as_decided(each, decision, settings, now)]
    )
    return [entry for *_, entry in ranked[: policy.most]]


def _as_decided(
    nomination: Nomination, decision: QuarantineDecided | None, settings: Settings, now: float
) -> QuarantineEntry:
    entry = nomination.entry.model_copy(update={"decided": decision and decision.at})
    if acts_unasked(settings, "quarantine"):
        return entry
    if (
        decision is None
        or decision.action == "release"
        or (decision.action == "add" and not nomination.added)
        or decision.expires.timestamp() <= now
    ):
        return entry.model_copy(update={"state": "proposed"})
    # An approval holds for the failures that the person saw, and for no later ones.
    known, approved = (
        {*entry.signatures, *entry.shapes},
        nomination.added.union(decision.signatures),
    )
    return entry.model_copy(
        update={
            "signatures": sorted(approved.intersection(entry.signatures)),
            "shapes": sorted(approved.intersection(entry.shapes)),
            "unapproved": sorted(known - approved),
            "expires": min(entry.expires, decision.expires),
        }
    )
