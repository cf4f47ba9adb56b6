"""Reads a trace.zip: lines of JSON from the test runner, and from each browser context."""

import json
import lzma
import math
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

from flakeproof_healer.playwright.traces.dom import Snapshots
from flakeproof_healer.playwright.traces.network import Request
from flakeproof_shared.errors import BadInput
from flakeproof_shared.reports.json_fields import Fields
from flakeproof_shared.reports.report import without_colour

MOST_BYTES = 512 << 20
MOST_LINE_BYTES = 64 << 20
OLDEST_VERSION = 4
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
)


@dataclass
class Call:
    """A step of the test, or a call to the browser that a step made."""

    before: Fields
    after: Fields = field(default_factory=lambda: Fields({}))
    log: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.before.text("callId")

    @property
    def start(self) -> float:
        return self.before.number("startTime")

    @property
    def end(self) -> float:
        return self.after.number("endTime") or math.inf

    @property
    def method(self) -> str:
        return self.before.text("method")

    @property
    def params(self) -> Fields:
        return self.before["params"]

    @property
    def title(self) -> str:
        return self.before.text("title") or self.before.text("apiName") or self.method

    @property
    def error(self) -> str:
        error, result = self.after["error"], self.after["result"]
        if self.method == "expect" and "matches" in result.raw and not error.raw:
            # Older versions record a failed assertion as a result.
            is_not = bool(self.params.raw.get("isNot"))
            return "Expect failed" if result.raw["matches"] == is_not else ""
        return without_colour(error.text("message") or error["error"].text("message"))


class Trace:
    def __init__(self, file: IO[bytes]) -> None:
        """Raises BadInput."""
        self.title = ""
        self.test_id_attribute = "data-testid"
        self.steps: list[Call] = []
        """Empty in a trace that was recorded without Playwright's test runner."""
        self.calls: list[Call] = []
        self.errors: list[Fields] = []
        """Those that failed the test."""
        self.tells_outcome = False
        self.requests: list[Request] = []
        self.page_errors: list[tuple[float, str]] = []
        self.snapshots = Snapshots()
        self._room = MOST_BYTES
        try:
            self._zip = zipfile.ZipFile(file)
        except _DAMAGE:
            raise BadInput("not a zip file, or one that is cut short") from None
        names = [
            name
            for name in self._zip.namelist()
            if name.endswith((".trace", ".network")) and not name.startswith("__MACOSX/")
        ]
        folders = {name.rpartition("/")[0] for name in names}
        if len(folders) != 1:
            holds = "several traces" if folders else "no .trace file, so it is no Playwright trace"
            if not folders and any(name.endswith(".zip") for name in self._zip.namelist()):
                holds = "other zips; unpack it, and name the trace.zip of one test"
            raise BadInput(f"the zip holds {holds}")
        self._folder = folders.pop()
        for name in names:
            self._read(name)
        if not (self.steps or self.calls):
            raise BadInput("the trace holds no action")
        for calls in (self.steps, self.calls):
            calls.sort(key=lambda call: call.start)

    def attachment(self, step: Call, ending: str) -> bytes | None:
        for each in step.after.each("attachments"):
            path = each.text("file") or f"resources/{each.text('sha1')}"
            path = f"{self._folder}/{path}".removeprefix("/")
            if each.text("name").endswith(ending) and path in self._zip.namelist():
                return b"".join(self._lines(path))
        return None

    def _read(self, name: str) -> None:
        calls: dict[str, Call] = {}
        for line in filter(bytes.strip, self._lines(name)):
            try:
                event = Fields(json.loads(line))
            except (ValueError, RecursionError):
                if line.endswith(b"\n"):
                    raise BadInput("the trace holds a line that is not JSON") from None
                break  # The process was killed while it wrote.
            kind, call = event.text("type"), calls.get(event.text("callId"))
            if kind == "context-options":
                self._note_options(event)
            elif kind in ("before", "action"):
                call = calls[event.text("callId")] = Call(event)
                (self.steps if event.text("class") == "Test" else self.calls).append(call)
            elif kind == "log" and call:
                call.log.append(event.text("message").strip())
            elif kind == "error":
                self.errors.append(event)
            elif kind == "resource-snapshot":
                self.requests.append(Request.of(event["snapshot"]))
            elif kind == "frame-snapshot":
                self.snapshots.add(event["snapshot"], line)
            elif kind == "event" and event.text("method") == "pageError":
                error = event["params"]["error"]
                message = error["error"].text("message") or error["value"].text("s")
                self.page_errors.append((event.number("time"), message))
            if kind in ("after", "action") and call:
                call.after = event
                call.log += [line.strip() for line in event.texts("log")]

    def _note_options(self, event: Fields) -> None:
        if 0 < event.count("version") < OLDEST_VERSION:
            raise BadInput("the trace is from a Playwright older than 1.32")
        self.tells_outcome |= event.text("origin") == "testRunner"
        self.title = self.title or event.text("title")
        self.test_id_attribute = event.text("testIdAttributeName") or self.test_id_attribute

    def _lines(self, name: str) -> Iterator[bytes]:
        self._room -= self._zip.getinfo(name).file_size
        if self._room < 0:
            raise BadInput(f"the trace's events are larger than {MOST_BYTES >> 20} MiB")
        try:
            with self._zip.open(name) as member:
                while line := member.readline(MOST_LINE_BYTES):
                    if len(line) == MOST_LINE_BYTES:
                        raise BadInput(f"an event is larger than {MOST_LINE_BYTES >> 20} MiB")
                    yield line
        except _DAMAGE:
            raise BadInput("the zip is damaged or encrypted") from None
