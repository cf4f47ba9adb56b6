"""The server as a CI job needs it: never waited on for long, and never a reason to lose a run."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from flakeproof.uploading import Client, Refused, Unreachable, pack
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.quarantine import QuarantineEntry, QuarantineList
from flakeproof_shared.messages.runs import RunDetails
from flakeproof_shared.private_files import private_folder, write_private
from flakeproof_shared.times import DAY

LIST_SECONDS = 2
CACHED_SECONDS = DAY
_SPOOLED_SECONDS = 7 * DAY
_MOST_SPOOLED = 200


class Server:
    def __init__(self, client: Client, data_dir: Path) -> None:
        self.client = client
        spool = private_folder(private_folder(data_dir) / "spool")
        self.folder = private_folder(spool / digest(client.url, client.repo))
        self._cache = self.folder / "quarantine.json"

    def catch_up(self) -> None:
        """While the tests run: keep the list at hand, and send what earlier runs could not."""
        with suppress(BadInput, OSError):
            self._fetch_list()
            self.send_spooled()

    def send_spooled(self) -> None:
        for spooled in sorted(self.folder.glob("*.zip")):
            with suppress(FileNotFoundError):  # Another job on this machine has sent it.
                self._send(spooled)

    def quarantine(self, note: Callable[[str], None]) -> list[QuarantineEntry]:
        trouble = _within(LIST_SECONDS, self._fetch_list)
        if trouble:
            age = time.time() - self._cache.stat().st_mtime if self._cache.exists() else None
            if age is None or age > CACHED_SECONDS or not isinstance(trouble, Unreachable):
                note(f"no quarantine list: {trouble}")
                return []
            note(f"using the quarantine list of {age / 60:.0f} minutes ago: {trouble}")
        return QuarantineList.parse(self._cache.read_bytes()).entries

    def upload(self, details: RunDetails, reports: Sequence[Path], deadline: float) -> str:
        """Say what became of it. It stays on disk until the server has stored it."""
        waiting = sorted(self.folder.glob("*.zip"), reverse=True)
        for at, old in enumerate(waiting, 1):
            if at >= _MOST_SPOOLED or time.time() - int(old.stem[:19]) / 1e9 > _SPOOLED_SECONDS:
                old.unlink(missing_ok=True)
        draft = self.folder / f"{time.time_ns()}-{uuid4().hex}.draft"
        draft.touch(mode=0o600)
        with draft.open("wb") as body:
            pack(body, details, reports)
        spooled = draft.replace(draft.with_suffix(".zip"))
        trouble = _within(max(deadline - time.monotonic(), 0.3), lambda: self._send(spooled))
        if trouble is None or isinstance(trouble, FileNotFoundError):
            return f"uploaded to {self.client.repo}"
        return f"not uploaded: {trouble}" + "; it will be sent with a later run" * spooled.exists()

    def _send(self, spooled: Path) -> None:
        try:
            with spooled.open("rb") as body:
                self.client.send_packed(body)
        except Refused:
            spooled.unlink(missing_ok=True)
            raise
        spooled.unlink(missing_ok=True)

    def _fetch_list(self) -> None:
        write_private(self._cache, self.client.quarantine().model_dump_json())


def _within(seconds: float, call: Callable[[], None]) -> Exception | None:
    """What went wrong. A socket's time-out would not bound a slow drip, or a look-up."""
    outcome: list[Exception | None] = [Unreachable("the server did not answer in time")]

    def attempt() -> None:
        try:
            call()
            outcome[0] = None
        except (BadInput, OSError) as error:
            outcome[0] = error

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(seconds)
    return outcome[0]
