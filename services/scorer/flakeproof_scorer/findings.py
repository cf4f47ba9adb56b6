"""What can be found of a failure: a verdict or an open question, with its evidence in words."""

from collections.abc import Iterable
from functools import lru_cache

from flakeproof_scorer.episodes import Ending, Episode, Sighting
from flakeproof_scorer.flakiness import Flakiness
from flakeproof_scorer.history import Execution
from flakeproof_scorer.trails import Trail
from flakeproof_shared.messages.verdicts import Decision, OpenQuestion
from flakeproof_shared.symptoms import category_of
from flakeproof_shared.vocabulary import Category, Verdict

Finding = Decision | OpenQuestion

ENDINGS = {
    "retry": "it passed on retry",
    "rerun": "it passed when the same commit ran again",
    "later": "it passed again on a later commit",
    "open": "it has not passed since",
}


class Findings:
    """One test's, by execution. Plain flakes are most of a history, and are not listed."""

    def __init__(self, trail: Trail, flakiness: Flakiness) -> None:
        self.listed: dict[Execution, Finding] = {}
        self.gists: dict[Execution, str] = {}
        self._episode_of = trail.episode_of
        self._record = flakiness.record

    def __getitem__(self, execution: Execution) -> Finding:
        return self.listed.get(execution) or as_flake(
            self._episode_of[execution].ending, *self._record
        )

    def gist(self, execution: Execution) -> str:
        return self.gists.get(execution, "flaky flaky history")

    def verdict(self, execution: Execution) -> Verdict:
        finding = self.listed.get(execution)
        if finding is None:
            return "flaky"
        return finding.verdict if type(finding) is Decision else "unknown"

    def put(self, sightings: Iterable[Sighting], finding: Finding) -> None:
        executions = [sighting.execution for sighting in sightings]
        self.listed.update(dict.fromkeys(executions, finding))
        self.gists.update(dict.fromkeys(executions, gist(finding)))


def gist(finding: Finding) -> str:
    """What of a finding is worth a new revision. Its wording shifts with every run."""
    if isinstance(finding, Decision):
        return f"{finding.verdict} {finding.category} {finding.decided_by}"
    return f"open {finding.excusable} {finding.passed_since}"


@lru_cache(maxsize=1024)
def as_flake(ending: Ending, failures: int, passes: int, proven: bool) -> Decision:
    record = f"{failures} of its {failures + passes} tries failed"
    if ending in ("retry", "rerun"):
        why = [ENDINGS[ending], f"{record} at random"]
    elif proven:
        why = ["it has failed in this way on a commit where it also passed", f"{record} at random"]
    else:
        why = [f"it fails in this way now and then, and recovers at once: {record}"]
    return Decision(verdict="flaky", category="flaky", evidence=why, decided_by="history")


def streak_of(episode: Episode) -> str:
    place, runs = episode.first.execution.place, len(episode.sightings)
    where = f" on {place.branch}" if place.branch else ""
    origin = f"commit {place.commit[:12]}" if place.commit else f"run {place.run_id}"
    if runs > 1:
        return f"it failed {runs} runs in a row{where}, starting at {origin}"
    tries = f" all {episode.tries} tries" if episode.tries > 1 else ""
    return f"it failed{tries}{where} at {origin}"


def decide(verdict: Verdict, sighting: Sighting, *evidence: str) -> Decision:
    return _decision(verdict, category_of(verdict, sighting.failure.symptom), evidence)


@lru_cache(maxsize=1024)
def _decision(verdict: Verdict, category: Category, evidence: tuple[str, ...]) -> Decision:
    """The tests of a burst mostly get the same one."""
    return Decision(
        verdict=verdict, category=category, evidence=list(evidence), decided_by="history"
    )


def ask(episode: Episode, excusable: bool, *evidence: str) -> OpenQuestion:
    passed_since = episode.ending != "open"
    return OpenQuestion(evidence=list(evidence), excusable=excusable, passed_since=passed_since)
