"""Repairs an environment from its errors, with no model."""

from collections.abc import Iterator
from dataclasses import replace

from flakeproof_healer.environment import system
from flakeproof_healer.environment.attempt import Attempt, Bench
from flakeproof_healer.environment.recipe import Ecosystem, Repair

MOST_ATTEMPTS = 12


def attempts(bench: Bench) -> Iterator[Attempt]:
    """Each as it ends. They stop once no error suggests anything that has not been tried."""
    ecosystem = bench.ecosystem
    first = ecosystem.first().plus("system", *ecosystem.hints.system)
    made = [bench.attempt(first)]
    tried = {str(bench.dockerfile(first)) + repr(bench.recipe(first))}
    yield made[0]
    while len(made) < MOST_ATTEMPTS:
        for parent, (words, choices) in _candidates(ecosystem, made):
            if (text := str(bench.dockerfile(choices)) + repr(bench.recipe(choices))) not in tried:
                tried.add(text)
                bench.progress(f"Attempt {len(made) + 1}: {words}")
                made.append(bench.attempt(choices, (*parent.repairs, words)))
                yield made[-1]
                break
        else:
            return


def best(made: list[Attempt]) -> Attempt:
    """Of equals, the first that works, which is the simplest, or the last that does not."""
    working = [attempt for attempt in made if attempt.works]
    return max(working or reversed(made), key=lambda attempt: attempt.merit)


def _candidates(ecosystem: Ecosystem, made: list[Attempt]) -> Iterator[tuple[Attempt, Repair]]:
    leader, latest = best(made), made[-1]
    if leader.is_cut_short or (leader.works and not leader.counts["failed"]):
        return
    # A repair may only uncover the next error, so the latest attempt is followed up first.
    for attempt in (latest, leader):
        for repair in system.repairs(attempt.choices, attempt.output):
            yield attempt, repair
        for repair in ecosystem.repairs(attempt.choices, attempt.output):
            yield attempt, repair
    if leader.works:
        return
    if leader.step.startswith("RUN apt-install"):
        yield leader, ("do without Debian's packages", replace(leader.choices, system=()))
    for repair in ecosystem.last_resorts(leader.choices, bool(leader.image)):
        yield leader, repair
