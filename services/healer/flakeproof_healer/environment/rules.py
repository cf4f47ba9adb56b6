"""Repairs an environment from its errors, with no model."""

import re
from collections.abc import Iterator
from dataclasses import replace

from flakeproof_healer.environment import system
from flakeproof_healer.environment.attempt import Attempt, Bench
from flakeproof_healer.environment.recipe import Choices, Ecosystem, Repair

MOST_ATTEMPTS = 12
_TOOLCHAIN = re.compile(r"\b(apt|conda)-install ")
_NETWORK = re.compile(
    r"Temporary failure (in name resolution|resolving)|Could not resolve host|dns error|UnknownHost"
    r"|[Cc]onnection (reset|refused|timed out)|ECONN(RESET|REFUSED)|ETIMEDOUT|EAI_AGAIN|i/o timeout"
    r"|operation timed out|Read timed out|CERTIFICATE_VERIFY_FAILED|invalid peer certificate|PKIX"
    r"|Bad Gateway|Service Unavailable|Gateway Time-?out|Too Many Requests"
)


def attempts(bench: Bench) -> Iterator[Attempt]:
    """Each as it ends. They stop once no error suggests anything that has not been tried."""
    ecosystem = bench.ecosystem
    first = ecosystem.first().plus("system", *ecosystem.hints.system)
    made = [_patiently(bench, first, ())]
    tried = {str(bench.dockerfile(first)) + repr(bench.recipe(first))}
    yield made[0]
    while len(made) < MOST_ATTEMPTS:
        for parent, (words, choices) in _candidates(ecosystem, made):
            if (text := str(bench.dockerfile(choices)) + repr(bench.recipe(choices))) not in tried:
                tried.add(text)
                bench.progress(f"Attempt {len(made) + 1}: {words}")
                made.append(_patiently(bench, choices, (*parent.repairs, words)))
                yield made[-1]
                break
        else:
            return


def best(made: list[Attempt]) -> Attempt:
    """Of equals, the first that works, which is the simplest, or the last that does not."""
    working = [attempt for attempt in made if attempt.works]
    return max(working or reversed(made), key=lambda attempt: attempt.merit)


def _patiently(bench: Bench, choices: Choices, repairs: tuple[str, ...]) -> Attempt:
    """A registry's hiccup must not be taken for a fault of the project, and repaired."""
    attempt = bench.attempt(choices, repairs)
    if _is_cut_off(attempt):
        bench.progress("The network failed: trying once more")
        attempt = bench.attempt(choices, repairs)
    if _is_cut_off(attempt):
        advice = "check the settings `build_network`, `build_proxy`, `ca_bundle` and `mirrors`"
        return replace(attempt, problem=f"The step could not reach its packages: {advice}.")
    return attempt


def _is_cut_off(attempt: Attempt) -> bool:
    return not attempt.image and bool(_NETWORK.search(attempt.output[-20_000:]))


def _candidates(ecosystem: Ecosystem, made: list[Attempt]) -> Iterator[tuple[Attempt, Repair]]:
    leader, latest = best(made), made[-1]
    if leader.is_cut_short or (leader.works and not leader.counts["failed"]):
        return
    if _is_cut_off(latest) and _TOOLCHAIN.search(latest.step):
        return
    # A repair may only uncover the next error, so the latest attempt is followed up first.
    for attempt in (latest, leader):
        for suggest in (ecosystem.shortcuts, system.repairs, ecosystem.repairs):
            yield from ((attempt, repair) for repair in suggest(attempt.choices, attempt.output))
    if leader.works:
        return
    if _TOOLCHAIN.search(leader.step):
        yield leader, ("do without Debian's packages", replace(leader.choices, system=()))
    for repair in ecosystem.last_resorts(leader.choices, bool(leader.image)):
        yield leader, repair
