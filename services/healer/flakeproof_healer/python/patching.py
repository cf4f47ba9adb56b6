"""Offers each recipe the situation, and passes on the patches that work."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from flakeproof_healer.python.explanation import Situation
from flakeproof_healer.python.recipes import (
    Bench,
    Recipe,
    borrow,
    copy_parameter,
    deep_copy,
    doctest_equality,
    fresh_default,
    ignore_order,
    join_thread,
    narrow_fixture,
    own_event_loop,
    own_object,
    per_test_set_up,
    poll,
    remove_file,
    restore,
    restore_in_file,
    seed,
    sort_source,
    stop_patcher,
    tolerant_teardown,
    use_tmp_path,
)
from flakeproof_healer.python.source import UNSUITED
from flakeproof_healer.runner import Edits

_NARROWING = (narrow_fixture.patches, per_test_set_up.patches)
_CLEANING = (
    fresh_default.patches,
    stop_patcher.patches,
    own_event_loop.patches,
    copy_parameter.patches,
    deep_copy.patches,
    own_object.patches,
    use_tmp_path.patches,
    remove_file.patches,
    restore_in_file.patches,
    restore.patches,
)
_BY_CAUSE: dict[str, tuple[Recipe, ...]] = {
    "brittle": (tolerant_teardown.patches, borrow.patches),
    "iteration_order": (ignore_order.patches, sort_source.patches, doctest_equality.patches),
    "timing": (join_thread.patches, poll.patches),
    "random": (seed.patches,),
}


def patches(situation: Situation, works: Callable[[Edits], bool]) -> Iterator[Edits]:
    bench = Bench(situation, works)
    offered = []
    for recipe in _recipes(situation):
        with suppress(*UNSUITED):
            for patch in recipe(bench):
                if patch not in offered:
                    offered.append(patch)
                    if bench.works(patch):
                        yield {**situation.edits, **patch}


def _recipes(situation: Situation) -> tuple[Recipe, ...]:
    if situation.finding.cause not in ("polluted", "non_idempotent"):
        return _BY_CAUSE.get(situation.finding.cause, ())
    if any(change.kind == "setting" and "random" in change.name for change in situation.changes):
        return (seed.patches,)  # Putting a generator back is a seed by another name.
    # What was set up for several tests is better not shared than put back.
    if situation.after_set_up or not situation.changes:
        return *_NARROWING, *_CLEANING
    return *_CLEANING, *_NARROWING
