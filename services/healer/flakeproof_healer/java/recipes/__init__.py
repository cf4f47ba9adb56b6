"""Each recipe yields patches that may work, the best first."""

from collections.abc import Callable, Iterator

from flakeproof_healer.java.explanation import Situation
from flakeproof_healer.java.recipes import ignore_order, restore, set_up, unshare, wait
from flakeproof_healer.runner import Edits
from flakeproof_shared.vocabulary import Cause

Works = Callable[[Edits], bool]
_RECIPES: dict[Cause, list[Callable[[Situation, Works], Iterator[Edits]]]] = {
    "polluted": [unshare.patches, restore.patches],
    "non_idempotent": [unshare.patches, restore.patches],
    "brittle": [set_up.patches],
    "iteration_order": [ignore_order.patches],
    "timing": [wait.patches],
}


def patches(situation: Situation, works: Works) -> Iterator[Edits]:
    seen = [situation.project.edits]
    for recipe in _RECIPES.get(situation.finding.cause, ()):
        for edits in recipe(situation, works):
            if edits not in seen:
                seen.append(edits)
                if works(edits):
                    yield edits
