"""A job's log, as the pipeline reports it and as evidence on that job's failed tests."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from typing import IO, BinaryIO, cast

from flakeproof_shared.messages.feedback import RunnerFaulted
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.runs import RunDetails


def read_log(
    repo: str, details: RunDetails, log: IO[bytes], at: datetime
) -> Iterator[LogJudged | RunnerFaulted]:
    """The text in both is raw."""
    from flakeproof_classifier.logs.triage import triage

    finding = triage(cast(BinaryIO, log))
    job = details.model_dump(include={"run_id", "attempt", "job", "variant"})
    run = details.model_dump(include={"commit", "branch", "pull_request", "fork", "backfill"})
    yield LogJudged(repo=repo, started=details.timestamp or at, **run, **job, **asdict(finding))
    if finding.verdict == "environment":
        yield RunnerFaulted(repo=repo, fault=finding.evidence[0], at=at, **job)
