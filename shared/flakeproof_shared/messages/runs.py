"""What CI reports, and the typed run that ingest makes of it."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import IO, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from flakeproof_shared import subjects
from flakeproof_shared.errors import BadInput, describe
from flakeproof_shared.identity import ID_BYTES
from flakeproof_shared.messages.base import Digest, Message, Opaque, Record
from flakeproof_shared.symptoms import Symptom

MAX_EVENT_BYTES = 64 << 20
_LIMITS = {
    **dict.fromkeys(("run_id", "commit", "branch", "pull_request", "job", "variant"), 1000),
    "changed_files": 100_000,
    "codeowners": 3 << 20,
}
# Python writes bytes that were not UTF-8 as half a surrogate pair, which strict JSON refuses.
_ESCAPE = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)

Outcome = Literal["passed", "failed", "skipped"]
Label = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]*$")]
Moment = Annotated[datetime, AfterValidator(lambda at: at if at.tzinfo else at.replace(tzinfo=UTC))]


def _as_list(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return json.loads(value) if value.startswith("[") else re.split(r"\s*[,\n]\s*", value.strip())


def _whole_ids(roster: bytes) -> bytes:
    if len(roster) % ID_BYTES:
        raise ValueError("it ends within an id")
    return roster


class PytestOrder(Record):
    """How pytest ran the tests, for the healer to run them so again."""

    workers: list[list[str]]
    """The node ids that each process ran, in order."""
    seeds: dict[str, str]


class RunDetails(Record):
    """Where a run comes from: the keys of run.json, of a report's headers and of an upload."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    run_id: Label = ""
    """Shared by every shard, job and rerun of one CI run."""
    commit: Label = ""
    branch: Annotated[Label, AfterValidator(lambda name: name.removeprefix("refs/heads/"))] = ""
    pull_request: Label = ""
    timestamp: Moment | None = None
    """When the run started; UTC unless it says otherwise."""
    attempt: int = Field(default=1, ge=0, le=10_000)
    """Counts up when CI reruns the same run."""
    job: Label = ""
    variant: Label = ""
    """What else decides a result: the operating system, the language version, the browser."""
    changed_files: Annotated[list[str], BeforeValidator(_as_list)] = []
    """In a header or a query, a JSON array or paths between commas."""
    commit_message: str = ""
    fork: bool = False
    """The code came from a fork, whose results are judged but are no evidence for others."""
    backfill: bool = False
    """Past history, sent late. It is judged, and leads to no ticket, rerun or notification."""
    codeowners: str = ""
    """The text of the repository's CODEOWNERS file."""
    order: PytestOrder | None = None

    @model_validator(mode="before")
    @classmethod
    def _null_is_missing(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data

    def _within_limits(self) -> Self:
        """Checked only as details come in, since redaction may lengthen them later."""
        for name, value in self:
            # These two are kept in indexes, whose entries are limited in bytes.
            size = value.encode(errors="replace") if name in ("run_id", "branch") else value
            if name in _LIMITS and len(size) > _LIMITS[name]:
                raise BadInput(f"{name} is longer than the limit of {_LIMITS[name]}")
        return self

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """Read headers, query parameters or flags. `Run-Id` and `run_id` are the same key."""
        named = {key.lower().replace("-", "_"): value for key, value in fields.items()}
        given = {key: named[key] for key in cls.model_fields if named.get(key) not in (None, "")}
        try:
            return cls.model_validate(given)._within_limits()
        except ValidationError as error:
            raise BadInput(f"bad run details: {describe(error)}") from None

    @classmethod
    def read(cls, stream: IO[bytes]) -> Self:
        """Read JSON, in UTF-8 or as PowerShell saves it."""
        data = stream.read(MAX_EVENT_BYTES + 1)
        if len(data) > MAX_EVENT_BYTES:
            raise BadInput(f"the JSON is larger than the limit of {MAX_EVENT_BYTES >> 20} MiB")
        text = data.decode(json.detect_encoding(data), errors="replace")
        return cls.parse(_ESCAPE.sub(lambda found: found[1] or "\ufffd", text))._within_limits()

    def as_headers(self) -> dict[str, str]:
        """What `from_fields` reads back. A header is one line, so a text loses its breaks."""
        given = self.model_dump(mode="json", exclude_unset=True, exclude={"codeowners", "order"})
        return {
            key: " ".join(value.splitlines()) if isinstance(value, str) else json.dumps(value)
            for key, value in given.items()
        }

    def overridden_by(self, other: "RunDetails") -> Self:
        return self.model_copy(update={key: getattr(other, key) for key in other.model_fields_set})


class Result(Record):
    name: str = Field(min_length=1)
    """The test's whole name. A name that comes again is a retry, and the last one is final."""
    outcome: Outcome
    message: str | None = None
    trace: str | None = None


class ResultsReported(RunDetails):
    """CI ran these tests. A run may come whole, or a few tests at a time under one `run_id`."""

    run_id: Label = Field(min_length=1)
    results: list[Result]

    @model_validator(mode="before")
    @classmethod
    def _one_test(cls, data: Any) -> Any:
        if isinstance(data, dict) and "results" not in data and "name" in data:
            return {**data, "results": [data]}
        return data


class Failure(Record):
    """A test that failed at least once in a run."""

    test_id: Digest
    name: str
    message: str
    trace: str
    failed_attempts: int
    passed_on_retry: bool
    signature: Digest
    """The message and frames, without ids, ports, times, paths and line numbers."""
    shape: Digest
    """The signature with its words in any order, and most numbers masked."""
    error: Digest
    """The masked message alone, which tests that fail for one reason share."""
    symptom: Symptom
    owners: list[str] = []
    changed_file: str | None = None
    """A file that the commit changed, and that the trace names."""
    file: str = ""
    line: int | None = None
    attachments: list[str] = []
    repeated: bool = False
    """Its attempts were read from its name coming again, which could also be two tests."""


class RunRecorded(Message):
    """Ingest read one upload or event: a whole run, or a part of one."""

    PREFIX = subjects.RUNS
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    part_id: Digest
    """The same for the same results, however often they are sent."""
    details: RunDetails
    roster: Annotated[bytes, AfterValidator(_whole_ids), Opaque]
    """The ids of every test that ran, sorted and joined. Those not among `failures` passed."""
    seconds: list[float] = []
    """How long each of them took, or 0 if the report does not say."""
    skipped: int
    failures: list[Failure]
    unreadable: list[str]
    """Reports that belong to the run and could not be read, each with the reason."""

    @property
    def test_ids(self) -> list[str]:
        return self.roster.hex(" ", ID_BYTES).split()
