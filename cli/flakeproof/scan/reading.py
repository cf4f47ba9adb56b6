"""Reads the runs of a history, on every core."""

import os
import signal
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache, partial
from uuid import UUID, uuid4

from flakeproof.run_folders import RunFiles
from flakeproof.terminal import tracked
from flakeproof_classifier.job_logs import read_log
from flakeproof_ingest.recording import names_in, record
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.feedback import RunnerFaulted
from flakeproof_shared.messages.runs import RunDetails, RunRecorded

REPO = "local"

_RUNS_PER_WORKER = 50


@dataclass
class Reading:
    part: RunRecorded | None = None
    faults: list[RunnerFaulted] = field(default_factory=list)
    unreadable: list[tuple[str, str]] = field(default_factory=list)
    """Each file, and why."""
    hints: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    """By id, if asked for. Most that an earlier reading gave are left out."""


def read_runs(runs: list[RunFiles], codeowners: str, with_names: bool = False) -> Iterator[Reading]:
    read = partial(_read, codeowners=codeowners, naming=uuid4() if with_names else None)
    workers = min(os.cpu_count() or 1, len(runs) // _RUNS_PER_WORKER, 8)
    if workers < 2:
        yield from tracked(map(read, runs), "Reading", len(runs))
        return
    deaf_to_ctrl_c = (signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(workers, initializer=signal.signal, initargs=deaf_to_ctrl_c)
    try:
        yield from tracked(pool.map(read, runs, chunksize=8), "Reading", len(runs))
    finally:
        pool.shutdown(cancel_futures=True)


@lru_cache(maxsize=1)
def _named(naming: UUID) -> set[str]:
    """The tests that this process has named so far, in one pass over a history."""
    return set()


def _read(files: RunFiles, codeowners: str, naming: UUID | None) -> Reading:
    try:
        bundle = files.read()
    except (BadInput, OSError) as error:
        return Reading(unreadable=[(str(files.path), str(error))])
    reading = Reading(unreadable=list(bundle.unreadable), hints=bundle.hints)
    if not bundle.reports and not (bundle.unreadable and files.described):
        return reading
    bundle.details = RunDetails(codeowners=codeowners).overridden_by(bundle.details)
    part = reading.part = record(REPO, bundle, str(files.path))
    if naming:
        reading.names = names_in(bundle, _named(naming))
        _named(naming).update(reading.names)
    for path in files.logs if part.failures else ():
        try:
            with path.open("rb") as log:
                said = list(read_log(REPO, part.details, log, datetime.now(UTC)))
        except (BadInput, OSError) as error:
            reading.unreadable.append((str(path), str(error)))
        else:
            reading.faults += [each for each in said if isinstance(each, RunnerFaulted)]
    return reading
