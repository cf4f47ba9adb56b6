"""A model's attempts at an environment that rules could not repair."""

import difflib
from collections import Counter
from collections.abc import Iterator

from flakeproof_healer.agent import records
from flakeproof_healer.environment import actions
from flakeproof_healer.environment.actions import Draft
from flakeproof_healer.environment.attempt import Attempt, Bench
from flakeproof_shared.messages.base import Record
from flakeproof_shared.model import Unavailable, Unusable
from flakeproof_shared.model.client import Conversation, Job, Quoted
from flakeproof_shared.redaction import Redacted, Redactor

_INSTRUCTIONS = """\
You set up a Docker image in which a repository's tests run with no network. Rules have tried and \
failed; you get their Dockerfile, up to the step that failed, and the error.

Each change that succeeds becomes a line of the Dockerfile, and one that fails is undone. Commands \
run in the project's folder as an ordinary user. You cannot change the test command, and a command \
that leaves any file of the repository changed, or adds a test, is undone. Make the real tests \
work: never skip, replace or imitate them or their runner.

Call run_tests when you think that they will run. Only their report ends the work. If nothing can \
help, call give_up. Your steps are few, so read the error first and do not repeat yourself."""
_MOST_CHARS = 6_000
_MOST_REPEATS = 2
_MOST_NAMES = 200


class Assistant:
    def __init__(self, bench: Bench, job: Job, redactor: Redactor) -> None:
        self._bench, self._job, self._redactor = bench, job, redactor
        self._settings = job.client.settings
        self._lessons: list[str] = []

    def attempts(self, failed: Attempt) -> Iterator[Attempt]:
        """Each starts from the rules' Dockerfile again, knowing how the earlier ones went."""
        bench = self._bench
        for number in range(1, self._settings.build_model_attempts + 1):
            bench.progress(f"Asking the model, attempt {number}")
            draft = Draft(bench, failed)
            if not draft.image:
                return  # Not even the toolchain could be installed.
            talk = Conversation(self._job, _INSTRUCTIONS, actions.TOOLS, max_tokens=4096)
            self._lessons.append(f"Attempt {number}:")
            record, start = records.Attempt(number), len(self._lessons)
            try:
                self._work(talk, draft, failed, record)
            except Unavailable as error:
                bench.progress(f"The model is not asked again: {error}")
                return
            finally:
                texts = (str(bench.dockerfile(each.choices)) for each in (failed, draft))
                old, new = (text.splitlines(keepends=True) for text in texts)
                record.patch = "".join(difflib.unified_diff(old, new, "Dockerfile", "Dockerfile"))
                record.log = "\n".join(self._lessons[start:])
                usage = self._job.usage()
                records.save(bench.logs / "model", record, talk.messages, usage, self._redactor)
            if draft.tested and draft.tested.works:
                bench.progress("Replaying the Dockerfile from clean")
                bench.is_fresh = True
                replayed = bench.attempt(draft.choices, (*failed.repairs, "a model's steps"))
                yield replayed
                if replayed.works:
                    return
                self._lessons.append(f"Built again from clean, it failed: {replayed.reason}")

    def _work(
        self, talk: Conversation, draft: Draft, failed: Attempt, record: records.Attempt
    ) -> None:
        parts, results = self._opening(draft, failed), dict[str, Redacted[Record]]()
        seen, most = Counter[str](), self._settings.build_model_steps
        while record.turns < most:
            seconds = min(300, self._bench.engine.seconds_left())
            try:
                reply = talk.send(*parts, results=results, seconds=seconds)
            except Unusable as error:
                self._lessons.append(f"It ended because {error}.")
                return
            parts, results = [], {}
            if not reply.calls:
                record.turns += 1
                parts = [self._quoted("", "Only a passing run_tests ends the work. Call a tool.")]
            for call in reply.calls[: most - record.turns]:
                record.turns += 1
                if isinstance(call.tool, actions.GiveUp):
                    self._lessons.append(f"It gave up: {call.tool.lesson[:1000]}")
                    return
                # The same call is no loop if the image has changed since.
                seen[action := f"{call.tool!r} on {draft.image}"] += 1
                if seen[action] > _MOST_REPEATS:
                    self._lessons.append(f"It was stopped for repeating {call.tool!r}.")
                    return
                if seen[action] > 1:
                    note, output = "You have done just this before. Try something else.", ""
                elif isinstance(call.tool, actions.Action):
                    note, output = call.tool.take(draft)
                    self._lessons.append(f"{call.tool!r}: {note} {_ending(output, 300)}")
                else:
                    note, output = str(call.tool), ""
                if draft.tested and draft.tested.works:
                    return
                results[call.id] = self._quoted(output, note)
        self._lessons.append("It ran out of steps.")

    def _opening(self, draft: Draft, failed: Attempt) -> list[Redacted[Record]]:
        names = sorted(self._bench.ecosystem.project.names, key=lambda name: name.count("/"))
        parts = [
            self._quoted("\n".join(names[:_MOST_NAMES]), "The project's first files:"),
            self._quoted(str(self._bench.dockerfile(draft.choices)), "The Dockerfile so far:"),
            self._quoted(failed.step, "What failed:"),
            self._quoted(failed.output, failed.problem),
        ]
        if earlier := "\n".join(self._lessons[:-1]):
            parts.append(self._quoted(earlier, "Earlier attempts, all undone:", 4 * _MOST_CHARS))
        return parts

    def _quoted(self, text: str, note: str, most: int = _MOST_CHARS) -> Redacted[Record]:
        # Redacted before it is cut, or the end of a private key would pass without its start.
        [clean] = self._redactor.redact([_ending(text, 100_000)])
        return Redacted(Quoted(text=_ending(clean, most), note=note), self._redactor)


def _ending(text: str, most: int) -> str:
    """Whole lines only: half a secret would escape redaction."""
    text = text.encode(errors="replace").decode().strip()
    return text if len(text) <= most else "[cut]\n" + text[-most:].partition("\n")[2]
