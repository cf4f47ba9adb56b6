"""The reports and failed jobs' logs of finished runs on GitHub Actions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from tempfile import TemporaryFile
from typing import IO, Any, Literal

from flakeproof_dispatcher.clients.github import GitHub
from flakeproof_dispatcher.clients.http import Refused
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.runs import RunDetails
from flakeproof_shared.reports.bundle import read_upload

MOST_BYTES = 100 << 20
# For any other event, the commit that GitHub names need not be the one that was tested.
_EVENTS = ("push", "schedule", "workflow_dispatch", "pull_request", "merge_group")
_FAILED = ("failure", "timed_out")
_FILTERED_RUNS = 1000


@dataclass(frozen=True)
class Fetched:
    kind: Literal["report", "log"]
    details: RunDetails
    body: IO[bytes]
    """Open until the next one is asked for."""


@dataclass(frozen=True)
class Skipped:
    reason: str


def finished_runs(github: GitHub, since: float) -> Iterator[Any]:
    """Newest first. A filtered list ends at 1,000 runs, so it is asked for again from there."""
    span, seen = f">={_stamp(since)}", set[int]()
    while True:
        before = len(seen)
        runs = github.each("/actions/runs", "workflow_runs", status="completed", created=span)
        listed = 0
        for run in runs:
            listed, span = listed + 1, f"{_stamp(since)}..{run['created_at']}"
            if run["id"] not in seen:
                seen.add(run["id"])
                if run["event"] in _EVENTS and run["conclusion"] in ("success", *_FAILED):
                    yield run
        if listed < _FILTERED_RUNS or len(seen) == before:
            return


def fetch(
    github: GitHub, run: Any, artifacts: Sequence[str], backfill: bool, from_attempt: int = 1
) -> Iterator[Fetched | Skipped]:
    """Reports come first, so that a log is never judged as if no test had failed."""
    path, details = f"/actions/runs/{run['id']}", _details(run, backfill)
    is_clean = run["conclusion"] == "success" and run["run_attempt"] == 1
    jobs = [] if is_clean else list(github.each(f"{path}/jobs", "jobs", filter="all"))
    for artifact in github.each(f"{path}/artifacts", "artifacts") if artifacts else ():
        # An artifact names no attempt. It is of the last one that had begun when it was made.
        begun = (job["run_attempt"] for job in jobs if job["created_at"] <= artifact["created_at"])
        attempt, name = max(begun, default=1), artifact["name"]
        wanted = any(fnmatchcase(name.lower(), pattern.lower()) for pattern in artifacts)
        if wanted and attempt >= from_attempt:
            if artifact["expired"] or artifact["size_in_bytes"] > MOST_BYTES:
                yield Skipped(
                    "an artifact has expired" if artifact["expired"] else "an artifact is too large"
                )
                continue
            of_job = _of_job(details, name, attempt)
            yield from _download(
                github, f"/actions/artifacts/{artifact['id']}/zip", "report", of_job
            )
    for job in jobs:
        if job["conclusion"] in _FAILED and job["run_attempt"] >= from_attempt:
            of_job = _of_job(details, job["name"], job["run_attempt"])
            yield from _download(github, f"/actions/jobs/{job['id']}/logs", "log", of_job)


def _download(
    github: GitHub, path: str, kind: Literal["report", "log"], details: RunDetails
) -> Iterator[Fetched | Skipped]:
    with TemporaryFile() as body:
        try:
            github.remote.download(f"/repos/{github.slug}{path}", body, MOST_BYTES)
            is_of_use = bool(read_upload(body).reports if kind == "report" else body.read(1))
        except BadInput as error:
            if isinstance(error, Refused) and error.status in (401, 403):
                raise
            yield Skipped(f"a {kind} has expired, or is too large or damaged")
            return
        body.seek(0)
        yield Fetched(kind, details, body) if is_of_use else Skipped(f"a file holds no {kind}")


def _details(run: Any, backfill: bool) -> RunDetails:
    head = (run.get("head_repository") or {}).get("full_name")
    # The list also holds pull requests from this branch into other repositories.
    ours = run["repository"]["id"]
    pulls = [each for each in run.get("pull_requests") or [] if each["base"]["repo"]["id"] == ours]
    number = pulls[0]["number"] if pulls and run["event"] == "pull_request" else None
    branch = run["head_branch"] or f"detached/{run['head_sha'][:12]}"
    if run["event"] == "pull_request":  # GitHub lists none for a fork's, or once it is closed.
        branch = f"pull/{number or f'unknown/{branch}'}"
    fields = {
        "run_id": run["id"],
        "commit": run["head_sha"],
        "branch": branch,
        "pull_request": number,
        "timestamp": run["created_at"],
        "fork": head != run["repository"]["full_name"],
        "commit_message": ((run.get("head_commit") or {}).get("message") or "").partition("\n")[0],
        "backfill": backfill,
    }
    return RunDetails.from_fields(fields)


def _of_job(details: RunDetails, job: str, attempt: int) -> RunDetails:
    name = "".join(filter(str.isprintable, job))
    return details.overridden_by(RunDetails(job=name, attempt=attempt))


def _stamp(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%FT%TZ}"
