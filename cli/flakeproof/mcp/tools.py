"""The tools. Their docstrings are what the agent reads."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from anyio.to_thread import run_sync
from pydantic import Field

from flakeproof.mcp.workplace import Answer, Workplace
from flakeproof_api.views import DatedIncident, Result, TestDetail
from flakeproof_shared.errors import BadInput
from flakeproof_shared.reports.bundle import DETAILS_FILE

Test = Annotated[
    str,
    Field(min_length=1, max_length=1000, description="A test's name, node id, or the end of it"),
]
File = Annotated[str | None, Field(description="A file in the project")]
Text = Annotated[str | None, Field(description="The text itself, in place of `path`")]

_MEANINGS = {
    "flaky": "It fails at random in the known ways. A failure in any other way may be real.",
    "broken": "It fails consistently on the default branch. That is a defect, not a flake.",
    "suspect": "It has failed, and the evidence is still open. Treat a failure as real.",
    "healthy": "It is not known to flake. Treat a failure as real.",
}


class Tools:
    def __init__(self, place: Workplace) -> None:
        self._place = place

    async def test_history(
        self, test: Test, limit: Annotated[int, Field(ge=1, le=500)] = 30
    ) -> Answer:
        """A test's latest results in CI, newest first, with each failure's verdict."""
        reader = self._place.reader()
        found = await run_sync(reader.test, test)
        results = await run_sync(reader.all, Result, f"tests/{found.test_id}/history", limit)
        return {**_standing(found), "results": [each.model_dump(mode="json") for each in results]}

    async def is_flaky(self, test: Test) -> Answer:
        """Whether CI's history shows a test to be flaky: the evidence, the ways in which it is
        known to fail, and its root cause. Compare your failure with those ways."""
        found = await run_sync(self._place.reader().test, test)
        cause = {"outcome", "cause", "reason", "related_test", "state", "changed_at", "reproduce"}
        return {
            "flaky": found.status == "flaky",
            "meaning": _MEANINGS[found.status],
            **_standing(found),
            "evidence": found.standing.evidence if found.standing else [],
            "quarantined": bool(found.quarantine and found.quarantine.state == "active"),
            "known_failures": [
                {"times": each.failures, **each.latest.model_dump(include={"verdict", "message"})}
                for each in found.signatures
            ],
            "root_cause": found.root_cause and found.root_cause.model_dump(include=cause),
        }

    async def search_incidents(
        self, words: Annotated[str, Field(min_length=1, max_length=300)]
    ) -> Answer:
        """Incidents by their words: outages and breaks that CI has seen, which must hold all of the
        words, and past incidents with their root causes from the tracker's local index."""
        answer: Answer = {"from_ci": [], "from_tracker": [], "not_searched": []}
        try:
            reader = self._place.reader()
            found = await run_sync(lambda: reader.all(DatedIncident, "incidents", 10, q=words))
            answer["from_ci"] = [
                each.model_dump(mode="json", exclude={"test_ids"}) for each in found
            ]
        except BadInput as error:
            answer["not_searched"].append(f"CI: {error}")
        try:
            past = await self._place.command(["incidents", "search"], words)
            answer["from_tracker"] = past["incidents"]
        except BadInput as error:
            answer["not_searched"].append(f"the tracker: {error}")
        if len(answer["not_searched"]) == 2:
            raise BadInput("; ".join(answer["not_searched"]))
        return answer

    async def triage_log(self, path: File = None, text: Text = None) -> Answer:
        """Judge a failed CI job's log: a defect, a flake or the environment, and what to do."""
        file, stdin = self._place.source(path, text)
        if path and Path(file).is_dir():
            raise BadInput("name one log, not a folder")
        return await self._place.command(["triage"], file, stdin=stdin)

    async def read_trace(self, path: Annotated[str, Field(description="A trace.zip")]) -> Answer:
        """Explain why a Playwright test failed, from its trace."""
        return await self._place.command(["trace"], self._place.path(path))

    async def check_pii(self, path: File = None, text: Text = None) -> Answer:
        """Check a file, a folder or a text for secrets and personal data. It is safe to share
        only if `clean` and `complete` are both true."""
        file, given = self._place.source(path, text)
        with TemporaryDirectory() as folder:
            if path is None:
                file = str(Path(folder, "text.txt"))
                Path(file).write_text(given, "utf-8", errors="replace")
            return await self._place.command(["check-pii"], file)

    async def diagnose(self, test: Test) -> Answer:
        """Reproduce a flaky test in a copy of the project, and explain it. It may take minutes."""
        return await self._in_sandbox("diagnose", test)

    async def heal(self, test: Test) -> Answer:
        """Reproduce, patch and prove a flaky test in a copy of the project. Apply `patch` yourself,
        and only if `outcome` is `fixed`. It may take minutes."""
        return await self._in_sandbox("heal", test)

    async def verify_fix(
        self,
        test: Test,
        patch: Annotated[str, Field(description="A unified diff that is not applied yet")],
    ) -> Answer:
        """Prove your own fix for a flaky test: it must fail before the patch and pass after it,
        under the same provocation. A patch that hides the flake or weakens a test is rejected."""
        if self._place.is_local and not self._place.allows_model_code:
            raise BadInput(
                "your patch would run with the user's rights; they can start `flakeproof mcp` "
                "with --sandbox docker, or with --allow-model-code"
            )
        return await self._in_sandbox("verify", "-", test, stdin=patch)

    async def draft_bug_report(
        self,
        path: File = None,
        text: Text = None,
        submit: Annotated[bool, Field(description="Put it in the review queue")] = False,
    ) -> Answer:
        """Turn a log, a test report or rough notes into a redacted ticket. Even with `submit`,
        nothing reaches a tracker until a person approves it."""
        file, stdin = self._place.source(path, text)
        # A report is read with the nearest run.json above it.
        beside = (folder / DETAILS_FILE for folder in Path(file).parents if path)
        if details := next(filter(Path.is_file, beside), None):
            self._place.path(str(details))
        ticket = await self._place.command(["bug-report"], file, stdin=stdin)
        draft = {"title": ticket["title"], "blocks": ticket.pop("blocks")}
        if submit:
            await run_sync(self._place.reader().client.request, "drafts", {}, None, draft)
        return {**ticket, "waits_for_review": submit}

    async def _in_sandbox(self, command: str, *values: str, stdin: str = "") -> Answer:
        words = [command, *self._place.sandbox_flags]
        words += ["--allow-model-code"] * (command == "heal" and self._place.allows_model_code)
        answer = await self._place.command(words, *values, stdin=stdin)
        # Text redaction cannot read an image, so none leaves this way.
        for baseline in answer.get("baselines", []):
            baseline |= dict.fromkeys(("before", "after", "difference"))
        return {name: value for name, value in answer.items() if value not in (None, [])}


def _standing(test: TestDetail) -> Answer:
    return test.model_dump(include={"test_id", "name", "status", "flake_probability"})
