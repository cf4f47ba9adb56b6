"""The API, as the command line uses it."""

import os
import shutil
import time
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Self

import requests

from flakeproof.connection import TLS_FAILED, api_of
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.quarantine import QuarantineList
from flakeproof_shared.messages.runs import RunDetails
from flakeproof_shared.reports.bundle import DETAILS_FILE, is_report_name
from flakeproof_shared.settings import Settings

_TIMEOUTS = (5, 120)
_OF_A_LOG = {
    "run_id",
    "commit",
    "branch",
    "attempt",
    "job",
    "variant",
    "timestamp",
    "pull_request",
    "fork",
    "backfill",
}


class Unreachable(BadInput):
    """The server is down, or could not store it. Trying later may work."""


class Refused(BadInput):
    """The server will never take this body."""


@dataclass(frozen=True)
class Client:
    """Each send returns the upload's correlation id. Sending a run again changes nothing."""

    url: str
    token: str
    repo: str
    pauses: tuple[float, ...] = (0.5, 2)
    """Between tries."""
    authority: Path | None = None
    """Who signed the server's certificate, if no public authority did."""

    @classmethod
    def of(cls, settings: Settings, repo: str, to_review: bool = False) -> Self:
        return cls(*api_of(settings, to_review), repo, authority=settings.tls_ca)

    def send_reports(self, details: RunDetails, reports: Sequence[Path]) -> str:
        """As one zip, so that the run is judged whole."""
        with TemporaryFile() as body:
            pack(body, details, reports)
            return self.send_packed(body)

    def send_packed(self, body: IO[bytes]) -> str:
        return _field(self.request("reports", {}, body), "correlation_id")

    def send_log(self, details: RunDetails, log: Path) -> str:
        query = {key: value for key, value in details.as_headers().items() if key in _OF_A_LOG}
        with log.open("rb") as body:
            return _field(self.request("logs", query, body), "correlation_id")

    def quarantine(self) -> QuarantineList:
        return QuarantineList.parse(self.request("quarantine", {}).content)

    def request(
        self,
        route: str,
        query: Mapping[str, str | None],
        body: IO[bytes] | None = None,
        json: object = None,
    ) -> requests.Response:
        is_post = bool(body or json)
        for pause in (*self.pauses, 0):
            if body:
                body.seek(0)
            try:
                answer = requests.request(
                    "POST" if is_post else "GET",
                    f"{self.url}/api/v1/{route}",
                    params={"repo": self.repo or None, **query},
                    data=body,
                    json=json,
                    # Given as `auth`, the token is not displaced by an entry in ~/.netrc.
                    auth=self._signed,
                    timeout=_TIMEOUTS,
                    allow_redirects=False,
                    verify=str(self.authority) if self.authority else True,
                )
            except requests.exceptions.SSLError:
                problem = f"{self.url}: {TLS_FAILED}"
            except ValueError:
                raise BadInput(
                    "the URL is not an http(s) address, or the token is malformed"
                ) from None
            except requests.RequestException as error:
                problem = f"cannot reach {self.url} ({type(error).__name__})"
            else:
                if answer.status_code == (202 if is_post else 200):
                    return answer
                problem = f"the server answered {answer.status_code}: {_field(answer, 'detail')}"
                if answer.status_code < 500 and answer.status_code != 429:
                    raise (Refused if answer.status_code in (400, 413) else BadInput)(problem)
            time.sleep(pause)
        raise Unreachable(problem)

    def _signed(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request


def _field(answer: requests.Response, name: str) -> str:
    try:
        return str(answer.json()[name])
    except (ValueError, LookupError, TypeError):
        return answer.reason


def pack(body: IO[bytes], details: RunDetails, reports: Sequence[Path]) -> None:
    """The same files give the same bytes, from which an unnamed run takes its id."""
    root = Path(os.path.commonpath([report.absolute().parent for report in reports]))
    with zipfile.ZipFile(body, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(DETAILS_FILE, "w") as member:
            member.write(details.model_dump_json(exclude_unset=True).encode())
        for report in reports:
            name = os.fsencode(report.absolute().relative_to(root)).decode(errors="replace")
            name = name if is_report_name(report.name) else f"{name}.xml"
            # One that cannot be opened goes empty, and is then known to be missing.
            with archive.open(name, "w", force_zip64=True) as member:
                if os.access(report, os.R_OK):
                    with report.open("rb") as file:
                        shutil.copyfileobj(file, member)
