"""Short histories, written as one letter a run."""

from datetime import UTC, datetime, timedelta

from flakeproof_classifier.classifying import Classifier
from flakeproof_ingest.recording import bundle_of, record
from flakeproof_scorer.judge import Judge
from flakeproof_scorer.runs import JudgedRun
from flakeproof_shared.messages.runs import ResultsReported
from flakeproof_shared.settings import Settings

START = datetime(2026, 1, 1, tzinfo=UTC)
REFUSED = "ConnectionRefusedError: [Errno 111] Connection refused"
MESSAGES = {
    "F": "AssertionError: assert 'a' == 'b'",
    "G": "KeyError: 'price'",
    "N": REFUSED,
    "T": "TimeoutError: timed out after 30 s",
    "I": "ImportError: cannot import name 'Cart' from 'shop'",
}


class Builder:
    """`.` passes, a capital fails with that message, and a small letter passes on retry."""

    def __init__(self, step=timedelta(hours=1)):
        self.parts, self.step = [], step

    def run(self, outcomes, suite=40, **details):
        number = len(self.parts)
        results = []
        for name, letter in ({f"steady{n}": "." for n in range(suite)} | outcomes).items():
            if letter != ".":
                message = MESSAGES.get(letter.upper(), letter)
                results.append({"name": name, "outcome": "failed", "message": message})
            if letter == "." or (len(letter) == 1 and letter.islower()):
                results.append({"name": name, "outcome": "passed"})
        defaults = {
            "run_id": str(number),
            "commit": f"c{number}",
            "branch": "main",
            "timestamp": START + number * self.step,
        }
        event = ResultsReported(**defaults | details, results=results)
        self.parts.append(record("shop", bundle_of(event), ""))
        return self

    def runs(self, letters, tests=("t",), **details):
        for letter in letters:
            self.run(dict.fromkeys(tests, letter), **details)
        return self

    def judge(self, *feedback, **settings):
        judge = Judge("shop", Settings(**settings))
        for part in self.parts:
            judge.add(part)
        for message in feedback:
            judge.note(message)
        judge.update()
        return judge

    def standing(self, name="t"):
        standings = (each.standing for each in self.judge().assessments.values())
        return next(standing for standing in standings if standing.name == name)

    def failures(self, name="t", *feedback):
        judge, classifier = self.judge(*feedback), Classifier(Settings(), None)
        issued = (
            classifier.classify(JudgedRun(judge, run).scored()) for run in judge.timeline.run_ids()
        )
        return [failure for run in issued for failure in run.failures if failure.name == name]

    def verdicts(self, name="t", *feedback):
        return [failure.verdict for failure in self.failures(name, *feedback)]
