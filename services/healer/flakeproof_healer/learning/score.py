"""How far a repair can be trusted, from 0 to 1."""

import math
from collections import Counter
from typing import Any

from flakeproof_healer.agent.limits import changed_lines
from flakeproof_healer.healing import Case
from flakeproof_shared.messages.repairs import Merits, Repair
from flakeproof_shared.smells import find_smells

_SMALL_LINES = 20
# Under both default thresholds of autonomy, so that a person is asked.
_MODEL_IN_PRODUCT = 0.45


def scored(repair: Repair, case: Case, **more: Any) -> Repair:
    """For the patch that the case last proved. `more` are fields, its `author` among them."""
    merits = _merits(repair, case)
    points = score(merits, more["author"] != "recipe")
    return repair.model_copy(update={"merits": merits, "score": points, **more})


def _merits(repair: Repair, case: Case) -> Merits:
    seeded, caught = case.faults
    proof = 0.75 + 0.25 * caught / max(seeded, 1)
    if case.finding.failures < case.finding.runs:
        proof *= 0.95  # A failure that comes by chance is only shown to be rare now.
    added: Counter[str] = Counter()
    for path, content in case.edits.items():
        added += _smells(path, content) - _smells(path, case.files.read(path))
    return Merits(
        proof=round(proof if repair.outcome == "fixed" else 0.3, 2),
        lines=changed_lines(case, case.edits),
        smells=sorted(added.elements()),
        changes_product=case.changes_product,
    )


def score(merits: Merits, by_model: bool) -> float:
    size = max(1 - 0.2 * math.log10(max(merits.lines / _SMALL_LINES, 1)), 0.5)
    total = merits.proof * size * 0.8 ** len(merits.smells)
    if by_model and merits.changes_product:
        total = min(total, _MODEL_IN_PRODUCT)
    return round(total * (0.25 if merits.recurred else 0.5 if merits.fate == "closed" else 1), 2)


def _smells(path: str, content: bytes | None) -> Counter[str]:
    found = find_smells(path, content or b"", obey_comments=False)
    return Counter(each.smell for each in found)
