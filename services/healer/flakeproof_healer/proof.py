"""Proves a patch in new processes, from each test's own result."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from flakeproof_healer.reproduction import settle
from flakeproof_healer.runner import Edits, Explanation, Finding, Provocation, Review, Runner, Trial
from flakeproof_healer.search import repeats
from flakeproof_healer.strength import Disproved, lost_checks, still_caught
from flakeproof_healer.sweeps import mixture

_MIXTURES = 3


def trials_needed(rate: float) -> int:
    """So many passes in a row have a chance under 5%, if failures still come at this rate."""
    return 1 if rate >= 1 else math.ceil(math.log(0.05) / math.log(1 - rate))


def read_patch(runner: Runner, finding: Finding, explanation: Explanation, edits: Edits) -> Review:
    """Raises Disproved for what can be seen without running anything."""
    review = runner.review(finding, edits)
    if review.weakenings:
        raise Disproved(f"it {'; it '.join(review.weakenings[:5])}")
    if explanation.product_fault and not review.changes_product:
        raise Disproved(f"it only changes tests, but {explanation.product_fault}")
    return review


class Proof:
    def __init__(
        self, runner: Runner, findings: Sequence[Finding], edits: Edits, stuck: Collection[str]
    ) -> None:
        """The first finding was seen to fail in a new process."""
        self._runner, self._findings, self._edits, self._stuck = runner, findings, edits, stuck
        self._first = findings[0]
        self._test = self._first.failing.test
        self.faults = (0, 0)
        """How many were seeded, and how many of those the patched tests catch."""
        self._altered_before: set[str] = set()
        self._altered_after: set[str] = set()

    def run(self, explanation: Explanation) -> list[str]:
        """Return what each check showed, or raise Disproved."""
        passing, reference = self._reference()
        proof = [line for found in self._findings for line in self._cured(found, reference)]
        if explanation.product_fault:
            self._product_is_mended(explanation.product_fault)
        proof += self._alone(passing, reference)
        proof += self._under_other_conditions(passing)
        proof += self._suite_is_no_worse()
        if harmed := self._altered_after - self._altered_before:
            raise Disproved(f"only with it do the tests write to, or remove, {min(harmed)}")
        counts = sum(len(checks) for checks in reference.checks.values())
        proof.append(
            f"Every assertion that ran before still runs, as often ({counts} in this test's run)."
        )
        return [*proof, *self._faults(passing, explanation)]

    def _fresh(self, run: Provocation, edits: Edits, watch: Collection[str] = ()) -> Trial:
        trial = self._runner.fresh(run, edits, watch)
        (self._altered_after if edits else self._altered_before).update(trial.altered)
        return trial

    def _reference(self) -> tuple[Provocation, Trial]:
        """A run in which the old test passes, and so shows all its assertions."""
        passing = self._first.passing
        tries = 3 * trials_needed(1 - self._first.failures / (self._first.runs + 1))
        for number in range(tries):
            run = replace(passing, load_all=bool(number % 2) and not passing.imports)
            if number > 1:
                run = replace(run, settings={**self._runner.pinned, **run.settings})
            trial = self._fresh(run, {}, run.order)
            if trial.outcomes.get(self._test) == "passed":
                return run, trial
        raise Disproved("the old test did not pass in a new process, so nothing can be compared")

    def _passes(self, run: Provocation, *references: tuple[Provocation, Trial]) -> None:
        """With the patch, and with every assertion that ran in the references."""
        trial = self._fresh(run, self._edits, run.order)
        outcome = trial.outcomes.get(run.test)
        if outcome != "passed":
            did = {"failed": "fails", "skipped": "is skipped", None: "does not run"}[outcome]
            raise Disproved(f"with it, {run.test} {did} {run}")
        for old_run, before in references:
            self._same_checks(old_run, before, trial, fixtures=old_run.order == run.order)

    def _fork_passes(self, run: Provocation) -> bool:
        return self._runner.trial(run, self._edits).outcomes.get(run.test) == "passed"

    def _same_checks(self, run: Provocation, before: Trial, after: Trial, fixtures: bool) -> None:
        lost = [pair for pair in lost_checks(before, after) if fixtures or pair[0]]
        for _ in range(2 if lost else 0):
            # How often an assertion runs may vary without the patch too.
            again = self._fresh(run, {}, before.checks)
            lost = [
                (t, c)
                for t, c in lost
                if t in again.checks and again.checks[t][c] == before.checks[t][c]
            ]
        if lost:
            test, check = lost[0]
            raise Disproved(f"{test or 'a fixture'} no longer runs `{check}` as often as it did")

    def _cured(self, found: Finding, reference: Trial) -> Iterator[str]:
        failing: Provocation | None = found.failing
        if found is not self._first:
            failing = settle(self._runner, found.failing, "failed")
        references = [(self._first.passing, reference)]
        if not failing:  # Only a part of the patch brought this failure about.
            self._passes(found.failing, *references)
            return
        before = self._fresh(failing, {}, failing.order)
        failures, runs = found.failures, found.runs
        if before.outcomes.get(self._test) != "failed" and runs == 1:
            seen = [self._fresh(failing, {}).outcomes.get(self._test) for _ in range(8)]
            failures, runs = 1 + seen.count("failed"), 10
        self._passes(failing, *references, (failing, before))
        yield f"The test fails {failing} without the patch, and passes with it."
        condition = found.condition
        if failures < runs:
            needed = trials_needed(failures / runs)
            for number in range(needed):
                # New values: a patch may have been fitted to the ones that were tried.
                drawn = {condition: 10_000 + number} if condition and condition.is_chance else {}
                run = replace(failing, settings={**failing.settings, **drawn})
                # A seed is set after the imports, so a fork shows all that a new process would.
                if condition is not self._runner.seed or number < 3 or not self._fork_passes(run):
                    self._passes(run, *references)
            yield (
                f"It failed {failures} of {runs} trials before, and passes all of {needed} new "
                "ones: with 95% confidence, its failure rate is now below "
                f"{math.ceil(100 * (1 - 0.05 ** (1 / needed)))}%."
            )
        if condition and not condition.is_chance and len(condition.values) > 1:
            for value in condition.values:
                self._passes(
                    replace(failing, settings={**failing.settings, condition: value}), *references
                )
            yield f"It passes with all {len(condition.values)} values tried for {condition.name}."

    def _product_is_mended(self, fault: str) -> None:
        """A token change to the product must not let a change to the tests hide its fault."""
        if self._runner.is_slow:  # Such a runner's review takes trials.
            return
        product = {
            path: content
            for path, content in self._edits.items()
            if self._runner.review(self._first, {path: content}).changes_product
        }
        if product == self._edits:
            return
        if self._fresh(self._first.failing, product).outcomes.get(self._test) != "passed":
            raise Disproved(f"it only works through its changes to tests, but {fault}")

    def _alone(self, passing: Provocation, reference: Trial) -> Iterator[str]:
        alone = replace(passing, order=[self._test], imports=())
        for run in [passing, *([alone] if alone != passing else [])]:
            self._passes(run, (passing, reference))
        twice = replace(alone, order=[self._test] * 2)
        try:
            self._passes(twice, (passing, reference))
            yield "With the patch, the test passes alone, and twice in one process."
        except Disproved:
            # Many a test of a whole application needs a new server, which is another matter.
            is_aside = self._runner.is_slow and self._first.cause != "non_idempotent"
            if not is_aside or self._fresh(twice, {}).outcomes.get(self._test) != "failed":
                raise
            yield "With the patch, the test passes alone. Run twice, it fails with and without it."
        for name in self._related():
            run = replace(alone, order=[name])
            outcome = self._fresh(run, self._edits).outcomes.get(name)
            # A polluter may be an expected failure, or broken in its own right.
            if outcome != "passed" and self._fresh(run, {}).outcomes.get(name) != outcome:
                raise Disproved(f"{name} does not pass alone")
            verdict = "passes" if outcome == "passed" else "is no worse"
            yield f"Alone, {name} {verdict} with the patch."

    def _related(self) -> list[str]:
        runs = [run for found in self._findings for run in (found.failing, found.passing)]
        return list(dict.fromkeys(name for run in runs for name in run.order if name != self._test))

    def _under_other_conditions(self, passing: Provocation) -> Iterator[str]:
        failing, conditions = self._first.failing, self._runner.conditions
        gentle = [condition for condition in conditions if not condition.is_rough]
        if gentle:
            for number in range(_MIXTURES):
                self._passes(replace(failing, settings=mixture(gentle, number)))
            yield f"It passes under {_MIXTURES} mixtures of: {', '.join(c.name for c in gentle)}."
        seeded = [replace(failing, settings={self._runner.seed: n}) for n in range(100)]
        if not self._runner.is_slow and self._runner.trial(seeded[0], self._edits).drew:
            for number in repeats(len(seeded)):
                if not self._fork_passes(seeded[number]):
                    self._passes(seeded[number])
        rough = [condition for condition in conditions if condition.is_rough]
        if not rough:
            return
        run = replace(passing, settings={**passing.settings, **mixture(rough, 0)})
        names = ", ".join(condition.name for condition in rough)
        if self._fresh(run, self._edits).outcomes.get(self._test) == "passed":
            yield f"It passes under a mixture of: {names}."
        elif all(self._fresh(run, {}).outcomes.get(self._test) == "passed" for _ in range(2)):
            self._passes(run)
        else:
            yield f"With and without the patch, it fails under a mixture of: {names}."

    def _suite_is_no_worse(self) -> Iterator[str]:
        runner = self._runner
        tests = runner.tests({})
        affected = runner.affected(self._edits)
        order = [name for name in affected if name not in self._stuck]
        watch = [name for name in order if runner.file_of(name) in self._edits]
        if not set(self._edits) <= set(map(runner.file_of, tests)):
            watch = order
        suite = Provocation(order, load_all=True, settings=runner.pinned)
        while (
            before := self._fresh(suite, {}, watch)
        ).stuck in order and before.stuck != self._test:
            order.remove(before.stuck)
        after = self._fresh(suite, self._edits, watch)
        # Names made from the time or by chance differ between any two runs.
        steady = set(tests) & set(before.collected)
        if len(after.collected) != len(before.collected) or not steady <= set(after.collected):
            raise Disproved("it changes which tests are collected")
        if after.outcomes.get(self._test) != "passed":
            raise Disproved("the test does not pass in a run of the whole suite")

        worse = suspects = _worse(before, after)
        for _ in range(2):
            if worse:
                again = _worse(self._fresh(suite, {}), self._fresh(suite, self._edits))
                worse = [name for name in worse if name in again]
        if worse:
            raise Disproved(f"{worse[0]} newly fails or is skipped")
        for name in suspects:
            before.checks.pop(name, None)
        self._same_checks(suite, before, after, fixtures=True)

        passed = [list(trial.outcomes.values()).count("passed") for trial in (before, after)]
        yield f"The same {len(after.collected)} tests are collected."
        yield f"No test newly fails or is skipped: {passed[0]} pass before and {passed[1]} after."
        if suspects:
            yield f"Other tests whose outcome varies from run to run: {len(suspects)}."
        if len(affected) < len(tests):
            others = len(tests) - len(affected)
            yield f"Tests not run, as they are in other projects or use no patched file: {others}."
        if left_out := len(affected) - len(set(order) & steady):
            yield f"Tests left out, as they hang, crash or change their name: {left_out}."

    def _faults(self, passing: Provocation, explanation: Explanation) -> Iterator[str]:
        own = list(self._runner.faults(passing))
        counts = [still_caught(own, self._edits), still_caught(explanation.faults(), self._edits)]
        for name in self._related()[:5]:
            faults = list(self._runner.faults(replace(passing, order=[name], imports=())))
            counts.append(still_caught(faults, self._edits))
        seeded, caught = map(sum, zip(*counts, strict=True))
        self.faults = seeded, caught
        if seeded:
            yield f"Of {seeded} seeded faults, the new tests catch {caught}, and the old no others."
        else:
            yield "No fault could be seeded: the test runs no assertion or function of the project."


def _worse(before: Trial, after: Trial) -> list[str]:
    return [
        name
        for name, outcome in before.outcomes.items()
        if after.outcomes.get(name) not in ("passed", outcome)
    ]
