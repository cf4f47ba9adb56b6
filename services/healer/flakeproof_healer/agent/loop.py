"""The model reads, submits a patch, and hears why the proof rejected it, until one holds."""

from dataclasses import replace
from pathlib import Path

from flakeproof_healer.agent import records
from flakeproof_healer.agent.limits import MOST_FILES, MOST_LINES, objections
from flakeproof_healer.agent.project import Refused
from flakeproof_healer.agent.records import Attempt
from flakeproof_healer.agent.tools import TOOLS, Desk, Reading, SubmitEdits
from flakeproof_healer.diffs import unified_diff
from flakeproof_healer.root_cause import whole_lines
from flakeproof_healer.runner import Edits
from flakeproof_healer.sandbox import SandboxError
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.repairs import Repair
from flakeproof_shared.model import Unusable
from flakeproof_shared.model.client import Conversation, Job, Quoted, ToolCall
from flakeproof_shared.redaction import Redacted, Redactor

MOST_OUTPUT = 12_000
MOST_CALLS = 8
CALL_SECONDS: float = 300

_INSTRUCTIONS = """\
You repair one flaky test. It has been reproduced, and you are given what the experiments showed. \
Read what you need with the tools, several at a time if you can, then call submit_edits with the \
smallest patch that removes the cause. Write it in the project's own style.

Your patch is built and run in a sandbox. It is accepted only if the test then passes under what \
made it fail, alone, twice in a row and in the whole suite, if every assertion still runs, and if \
the tests still catch the faults that are seeded into the product. A person reviews it afterwards.

These are rejected: removing, loosening or guarding an assertion; skips, retries, sleeps, longer \
time limits, fixed seeds and a fixed order of tests; mocking the code under test; changing \
configuration, CI or the test runner's hooks; new files; and new subprocesses, dynamic code or \
network calls. Change the product only if the fault is there, and never so that it treats a test \
or its values specially.

If no sound patch exists, answer without a tool call, and say what a person should change."""


class GaveUp(Exception):
    """The text says how the model's work ended without a patch."""


class Agent:
    def __init__(self, desk: Desk, job: Job, redactor: Redactor, folder: Path) -> None:
        self._desk, self._case, self._job = desk, desk.case, job
        self._redactor, self._folder = redactor, folder
        self._policy = job.client.settings.agent
        self._talk = Conversation(job, _INSTRUCTIONS, TOOLS)
        self._parts: list[Redacted[Quoted]] = []
        self._results: dict[str, Redacted[Quoted]] = {}
        self._rejected: dict[str, str] = {}
        self._was_idle = False
        self.attempts: list[Attempt] = []
        self.has_answered = False
        self.words = ""
        """The model's last account of the cause, unredacted."""

    def run(self, recipes: str) -> Repair:
        """`recipes` is how they ended. Raises GaveUp, NoAnswer, and what the sandbox raises."""
        self._parts = self._briefing(recipes)
        for number in range(1, self._policy.attempts + 1):
            self.attempts.append(attempt := Attempt(number))
            start, before = len(self._talk.messages), self._job.usage()
            try:
                if repair := self._attempt(attempt):
                    return repair
            except Exception as error:
                log = f"{attempt.log}\n{error}".strip()
                attempt.log = self._desk.project.without_masked_values(log)
                raise
            finally:
                usage = {name: sum - before[name] for name, sum in self._job.usage().items()}
                usage["model"] = self._job.account.model
                said = self._talk.messages[start:]
                records.save(self._folder, attempt, said, usage, self._redactor)
        raise GaveUp(f"its attempts are used up. The last: {self.attempts[-1].log}")

    def _attempt(self, attempt: Attempt) -> Repair | None:
        while attempt.turns < self._policy.turns and not attempt.log:
            attempt.turns += 1
            self._case.begin(f"asking the model (attempt {attempt.number}, turn {attempt.turns})")
            for number, call in enumerate(self._ask(attempt.turns == self._policy.turns)):
                try:
                    if attempt.log or number >= MOST_CALLS:
                        raise Refused(f"A turn has up to {MOST_CALLS} calls, and ends at a patch.")
                    if isinstance(call.tool, Reading):
                        result = self._shown(call.tool.run(self._desk))
                    elif not isinstance(call.tool, SubmitEdits):
                        raise Refused(call.tool)
                    elif repair := self._submit(call.tool, attempt):
                        return repair
                    else:
                        result = self._shown(attempt.log, "The patch is rejected, and undone.")
                except Refused as error:
                    result = self._shown("", str(error))
                self._results[call.id] = result
        attempt.log = attempt.log or f"No patch came in {attempt.turns} turns."
        return None

    def _ask(self, is_last: bool) -> list[ToolCall]:
        """A turn without a call gets one reminder."""
        if is_last:
            self._parts.append(self._shown("", "This is the attempt's last turn: submit a patch."))
        parts, results, self._parts, self._results = self._parts, self._results, [], {}
        self._case.budget.check()
        seconds = min(CALL_SECONDS, self._case.budget.left)
        try:
            reply = self._talk.send(*parts, results=results, seconds=seconds)
            self.has_answered = True
            calls, why = list(reply.calls), "the model saw no sound patch"
            self.words = self.words if calls else reply.text or self.words
            reminder = "Call submit_edits, or give your advice again if you have no patch."
        except Unusable as error:
            self.has_answered = True
            if error.is_final:
                raise
            calls, why, reminder = [], str(error), f"Your answer was lost: {error}. Be briefer."
        if not calls and self._was_idle:
            raise GaveUp(why)
        if not calls:
            self._parts.append(self._shown("", reminder))
        self._was_idle = not calls
        return calls

    def _submit(self, submission: SubmitEdits, attempt: Attempt) -> Repair | None:
        project = self._desk.project
        texts = project.edited(submission.edits)
        edits = {name: project.unmasked(name, text) for name, text in texts.items()}
        self.words = submission.reason
        attempt.patch = unified_diff(
            {name: project.masked(name).encode() for name in texts},
            {name: text.encode(errors="replace") for name, text in texts.items()},
        )
        if attempt.patch in self._rejected:
            attempt.log = f"The same patch came before. {self._rejected[attempt.patch]}"
        elif found := list(dict.fromkeys(objections(self._case, edits))):
            attempt.log = f"It {'; it '.join(found[:5])}."
        elif repair := self._proven(edits, attempt):
            attempt.log = "\n".join(repair.proof)
            return repair
        attempt.log = project.without_masked_values(attempt.log)
        self._rejected.setdefault(attempt.patch, attempt.log)
        return None

    def _proven(self, edits: Edits, attempt: Attempt) -> Repair | None:
        case = self._case
        try:
            repair = case.verify(edits)
            if repair.outcome == "fixed":
                return repair
            attempt.log = repair.reason
            trial = case.runner.trial(case.finding.failing, edits)
            if not trial.messages:  # A file that does not load shows only in the whole suite.
                trial = case.runner.trial(replace(case.finding.failing, load_all=True), edits)
            log = "\n".join(f"{name}:\n{said}" for name, said in trial.messages.items() if said)
        except SandboxError as error:
            case.runner.trial(case.finding.passing, {})  # Raises if the sandbox itself is lost.
            attempt.log, log = attempt.log or "With it, the tests cannot be run.", str(error)
        self._desk.attempt_log = attempt.log = f"{attempt.log}\n{log}".strip()
        return None

    def _briefing(self, recipes: str) -> list[Redacted[Quoted]]:
        case, policy = self._case, self._policy
        limits = (
            f"You have {policy.attempts} attempts of {policy.turns} turns. A patch may change "
            f"{MOST_LINES} lines in {MOST_FILES} files. This is the diagnosis."
        )
        facts = [f"Test: {case.found['test']}", f"Cause: {case.found['cause']}"]
        facts += [*case.found["evidence"], f"The standard fixes ended so: {recipes}"]
        tests = filter(None, [case.found["test"], case.found["related_test"]])
        sources = dict.fromkeys(self._desk.test_source(test, MOST_OUTPUT) for test in tests)
        hidden = self._desk.project.without_masked_values  # It now knows those of the tests.
        return [
            self._shown(hidden("\n".join(facts)), limits),
            self._shown(hidden(case.failure), "The failure."),
            *(self._shown(source, "The source of a test.") for source in sources if source),
        ]

    def _shown(self, text: str, note: str = "") -> Redacted[Quoted]:
        """Redacted before it is cut, as half a secret would pass the gate."""
        try:
            [clean] = self._redactor.redact([whole_lines(text, 8 * MOST_OUTPUT)])
        except BadInput:
            clean, note = "", "The text could not be redacted, and is withheld."
        if len(clean) > MOST_OUTPUT:
            clean = clean[:MOST_OUTPUT].rpartition("\n")[0] or clean[:MOST_OUTPUT]
            note = f"{note} Only the start is shown."
        return Redacted(Quoted(text=clean, note=note), self._redactor)
