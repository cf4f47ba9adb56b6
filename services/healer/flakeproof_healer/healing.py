"""From a test's name to a diagnosis, a proven patch, or the verdict on someone else's patch."""

import itertools
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, Protocol

from flakeproof_healer.budget import Budget, OutOfTime
from flakeproof_healer.diffs import apply_patch, unified_diff
from flakeproof_healer.proof import Proof, read_patch
from flakeproof_healer.repairing import Repairing
from flakeproof_healer.reproduction import NoFinding, Reproduction
from flakeproof_healer.root_cause import account
from flakeproof_healer.runner import Edits, Finding, Provocation, Runner
from flakeproof_healer.runners import open_runner
from flakeproof_healer.sandbox import Sandbox, SandboxError
from flakeproof_healer.sandbox.archive import Archive, pack
from flakeproof_healer.sandbox.workspace import open_workspace
from flakeproof_healer.slow_reproduction import SlowReproduction
from flakeproof_healer.strength import Disproved
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.baselines import Baseline
from flakeproof_shared.messages.repairs import Repair
from flakeproof_shared.messages.runs import PytestOrder
from flakeproof_shared.vocabulary import RepairOutcome

_MOST_PROOFS = 3


class Mending(Protocol):
    @property
    def model_seconds(self) -> float:
        """How long it may go on after the time limit."""

    def repair(self, case: "Case") -> Repair: ...

    def with_opinion(self, baseline: Baseline) -> Baseline:
        """A vision model's, if one may be asked."""


def heal(
    repo: Path,
    test: str,
    sandbox: Sandbox,
    *,
    seconds: float,
    progress: Callable[[str], None],
    stop: threading.Event,
    goal: Literal["diagnose", "heal"] | bytes = "heal",
    keep: Path | None = None,
    recorded: PytestOrder | None = None,
    mender: Mending | None = None,
) -> Repair:
    """Never touches `repo`. Raises BadInput for an unknown or ambiguous test, and Stopped.

    A `goal` of bytes is a patch to prove. `keep` gets the project's copy, with the last patch.
    Without a `mender`, only the recipes are tried. `failure` is not redacted.
    Lines of `reason` after the first quote the project's output, and are not redacted.
    """
    if not repo.is_dir():
        raise BadInput(f"{repo} is not a folder")
    extra = mender.model_seconds if mender else 0
    budget = Budget(seconds + extra, stop)
    case = None
    try:
        with pack({".": repo}, budget) as files, ExitStack() as stack:
            edits = apply_patch(goal, files) if isinstance(goal, bytes) else {}
            if keep:
                stack.callback(lambda: files.extract(keep, case.edits if case else {}))
            space = stack.enter_context(open_workspace(sandbox, files, budget))
            budget.allow(budget.left - extra)  # The sandbox keeps the longer limit.
            progress("Collecting the tests")
            runner, found = open_runner(test, space, files, sandbox.python, budget)
            case = Case(runner, files, found, budget, progress)
            diagnosis = case.diagnose(runner.recall(found, recorded) if recorded else None)
            if mender and diagnosis.baselines:
                seen = [mender.with_opinion(each) for each in diagnosis.baselines]
                return diagnosis.model_copy(update={"baselines": seen})
            if goal == "diagnose" or not case.found:
                return diagnosis
            if isinstance(goal, bytes):
                return case.verify(edits)
            return mender.repair(case) if mender else case.repair()
    except SandboxError as error:
        return Repair(outcome="error", reason=str(error), **(case.found if case else {}))
    except OutOfTime:
        reason = f"The time limit of {seconds:g} s (`repair_seconds`) ran out while"
        if not case:
            return Repair(outcome="error", reason=f"{reason} collecting the tests.")
        outcome: RepairOutcome = "diagnosed" if case.found else "not_reproduced"
        return Repair(outcome=outcome, reason=f"{reason} {case.step}.", **case.found)


class Case:
    """One test. `repair` and `verify` follow a `diagnose` that has found something."""

    def __init__(
        self,
        runner: Runner,
        files: Archive,
        test: str,
        budget: Budget,
        progress: Callable[[str], None],
    ) -> None:
        self.runner, self.files, self.budget, self._progress = runner, files, budget, progress
        search = SlowReproduction if runner.is_slow else Reproduction
        self._search = search(runner, test, budget, self.begin)
        self.step = ""
        self.found: dict[str, Any] = {}
        """The fields of the repair that are known so far."""
        self.edits: Edits = {}
        """The last patch that was put to the proof."""
        self.changes_product = False
        self.faults = (0, 0)
        """How many faults that proof seeded, and how many were caught."""
        self.failure = ""
        """What the test says when it fails, unredacted."""

    def diagnose(self, recorded: Provocation | None = None) -> Repair:
        try:
            found = self._search.find(recorded)
        except NoFinding as nothing:
            if nothing.outcome == "always_fails" and (baselines := self.runner.baselines()):
                reason = (
                    f"A screenshot differs in the same way in every run. {baselines[0].reason} "
                    "A new baseline is proposed, which only a person can approve."
                )
                return Repair(outcome="diagnosed", reason=reason, baselines=list(baselines))
            return Repair(outcome=nothing.outcome, reason=str(nothing))
        diagnosis = self._explain(found)
        luck = self._search.as_luck(found, is_explained=bool(self._explanation.state))
        return self._explain(luck) if luck else diagnosis

    def _explain(self, found: Finding) -> Repair:
        self.finding = found
        command = self.runner.command(found.failing)
        self.found = {"cause": found.cause, "related_test": found.related, "reproduce": command}
        self._summary = f"The test fails {found.failing}"
        if found.cause == "brittle":
            self._summary += f", and passes {found.passing}"
        if found.failures < found.runs:
            self._summary += f" ({found.failures} of {found.runs} trials failed)"
        self.begin(f"finding why the test fails {found.failing}")
        self._explanation = explanation = self.runner.explain(found, {})
        self.failure = self.runner.failure(found.failing)
        self.found |= {
            "cause": explanation.cause,
            **account(explanation.cause, found, explanation, self.failure),
            "state": explanation.state,
            "changed_at": explanation.changed_at,
            "product_fault": explanation.product_fault,
        }
        if explanation.product_fault:
            return self._end(
                "diagnosed", f"the fault is in the product: {explanation.product_fault}"
            )
        if not explanation.state:
            return self._end("diagnosed", "the state behind that was not found")
        return self._end("diagnosed", f"that is down to {explanation.state}")

    def repair(self) -> Repair:
        if fault := self._explanation.product_fault:
            return self._end("diagnosed", f"no test is patched, because {fault}")
        self.begin("writing a patch")
        repairing = Repairing(self.runner, self._search, self.finding, self.begin)
        rejection = None
        for edits, findings in itertools.islice(repairing.patches(self._explanation), _MOST_PROOFS):
            try:
                return self._prove(findings, edits)
            except Disproved as error:
                rejection = rejection or f"a patch was rejected because {error}"
        return self._end("diagnosed", rejection or repairing.obstacle)

    def verify(self, edits: Edits) -> Repair:
        try:
            review = read_patch(self.runner, self.finding, self._explanation, edits)
            if review.mitigations:
                return self._end(
                    "mitigated", f"the patch only hides that: it {review.mitigations[0]}"
                )
            if self.finding.failing.test not in self.runner.tests(edits):
                raise Disproved("the test is no longer collected")
            self.begin("looking for what still makes the test fail")
            if trouble := self._search.remaining(edits, self.finding):
                when = "in some runs" if trouble.cause == "unknown" else trouble.failing
                raise Disproved(f"with it, the test does not pass {when}")
            return self._prove([self.finding], edits)
        except Disproved as error:
            return self._end("diagnosed", f"the patch is rejected because {error}")

    def _prove(self, findings: Sequence[Finding], edits: Edits) -> Repair:
        self.begin("proving the patch")
        self.edits = edits
        review = read_patch(self.runner, self.finding, self._explanation, edits)
        self.changes_product, tried = review.changes_product, self._search.tried
        proving = Proof(self.runner, findings, edits, self._search.stuck)
        proof = [
            f"No assertion in the patched files is removed or weaker ({review.assertions} in all).",
            *proving.run(self._explanation),
            f"With the patch, the test passes {tried}.",
        ]
        self.faults = proving.faults
        originals = {path: self.files.read(path) for path in edits}
        result = {"patch": unified_diff(originals, edits), "proof": proof}
        if review.mitigations:
            hidden = f"the patch only hides that: it {review.mitigations[0]}"
            return self._end("mitigated", hidden, **result)
        return self._end("fixed", "with the patch it does not", **result)

    def begin(self, step: str) -> None:
        self.step = step
        self._progress(step[0].upper() + step[1:])

    def _end(self, outcome: RepairOutcome, detail: str, **more: Any) -> Repair:
        return Repair(outcome=outcome, reason=f"{self._summary}; {detail}.", **self.found, **more)
