"""Gives every failure of a run its verdict: by history, rules, precedent, or else the model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from flakeproof_classifier.model import LEAST_CONFIDENCE, Opinion
from flakeproof_classifier.rules import Case, by_rules, may_excuse
from flakeproof_shared.messages.verdicts import (
    Decision,
    FailureVerdict,
    Occurrence,
    OpenQuestion,
    RunScored,
    RunSummary,
    VerdictIssued,
)
from flakeproof_shared.model import why_no_model
from flakeproof_shared.model.prices import price_of
from flakeproof_shared.redaction import Redactor
from flakeproof_shared.settings import Settings
from flakeproof_shared.symptoms import category_of
from flakeproof_shared.vocabulary import Verdict

if TYPE_CHECKING:
    from flakeproof_classifier.opinions import Opinions
    from flakeproof_classifier.precedents import Precedents, Search

# These keep one bad run from holding up the verdicts behind it, or spending the day's budget.
QUESTIONS_PER_RUN = 10
SEARCHES_PER_RUN = 200
_OCCURRENCE = tuple(Occurrence.model_fields)


class Classifier:
    def __init__(
        self, settings: Settings, redactor: Redactor, precedents: "Precedents | None" = None
    ) -> None:
        self.precedents = precedents
        self._search: Search | None = None
        self.opinions: Opinions | None = None
        self._unasked = "no rule settles it, and no model was asked"
        if not (why := why_no_model(settings, "verdict")):
            from flakeproof_classifier import opinions

            self.opinions = opinions.Opinions(settings, redactor)
        elif not price_of(settings.model_for("verdict"), settings):
            self._unasked += f": {why}"  # A mistyped name would otherwise go unnoticed.
        self._questions = self._searches = 0

    def classify(self, run: RunScored) -> VerdictIssued:
        return self.classify_all([run])[0]

    def classify_all(self, runs: Sequence[RunScored]) -> list[VerdictIssued]:
        """They are of one repository."""
        if self.precedents:
            self.precedents.remember(runs)
            self._search = self.precedents.search(runs[0].repo)
        return list(map(self._issue, runs))

    def _issue(self, run: RunScored) -> VerdictIssued:
        self._questions = self._searches = 0
        failures = []
        for scored in run.failures:
            failure, decision = scored.failure, scored.finding
            if isinstance(decision, OpenQuestion):
                case = Case(
                    failure, decision, run.changed_files, run.commit_message, scored.runner_fault
                )
                decision = self._decide(run.repo, case)
            failures.append(
                FailureVerdict(
                    **vars(decision),
                    **{name: getattr(scored, name) for name in _OCCURRENCE},
                    test_id=failure.test_id,
                    name=failure.name,
                    message=failure.message,
                    signature=failure.signature,
                    passed_on_retry=failure.passed_on_retry,
                )
            )
        summary = {name: getattr(run, name) for name in RunSummary.model_fields}
        return VerdictIssued(repo=run.repo, failures=failures, **summary)

    def _decide(self, repo: str, case: Case) -> Decision:
        decision = by_rules(case)
        for step in (self._by_precedent, self._by_model):
            if decision.verdict == "unknown":
                so_far = case.question.model_copy(update={"evidence": decision.evidence})
                decision = step(repo, replace(case, question=so_far)) or decision
        return decision

    def _by_precedent(self, repo: str, case: Case) -> Decision | None:
        self._searches += 1
        if self._search is None or self._searches > SEARCHES_PER_RUN:
            return None
        alike = self._search.like(case.failure)
        if not alike:
            return None
        if len({each.verdict for each in alike}) > 1:
            return _after(case, "unknown", "rules", "similar failures have had different verdicts")
        name, verdict, by_person = alike[0].name, alike[0].verdict, alike[0].by_person
        said = (
            f"{'a person' if by_person else 'history'} called a similar failure of {name} {verdict}"
        )
        return _after(case, verdict if by_person else "unknown", "rules", said)

    def _by_model(self, repo: str, case: Case) -> Decision | None:
        if self.opinions is None or not case.failure.message:
            return _after(case, "unknown", "rules", self._unasked)
        opinion = self.opinions.recall(repo, case.failure)
        if opinion is None and self._questions < QUESTIONS_PER_RUN:
            self._questions += 1
            opinion = self.opinions.ask(repo, case.failure, case.question)
        if not isinstance(opinion, Opinion):
            why = opinion or f"the model is asked about {QUESTIONS_PER_RUN} failures a run at most"
            return _after(case, "unknown", "rules", why)
        said = f"the model said {opinion.verdict} ({opinion.confidence:.0%}): {opinion.reason}"
        verdict = opinion.verdict if opinion.confidence >= LEAST_CONFIDENCE else "unknown"
        return _after(case, verdict, "model", said, f"it cites: {opinion.quote}")


def _after(case: Case, verdict: Verdict, decided_by: str, *evidence: str) -> Decision:
    """Calling a failure a defect is always allowed. Excusing one needs history's leave."""
    if verdict in ("flaky", "environment") and not may_excuse(verdict, case):
        verdict, evidence = "unknown", (*evidence, "that is more than history allows")
    return Decision.model_validate(
        {
            "verdict": verdict,
            "category": category_of(verdict, case.failure.symptom),
            "evidence": [*case.question.evidence, *evidence],
            "decided_by": decided_by,
        }
    )
