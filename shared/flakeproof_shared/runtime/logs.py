"""One JSON object a line, tied together by the id of the upload that caused it."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

CORRELATION_HEADER = "correlation_id"

correlation_id: ContextVar[str] = ContextVar("correlation_id", default="")
log = logging.getLogger("flakeproof")


def configure_logging(service: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter(service))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)


def log_each(event: str, correlation_ids: list[str]) -> None:
    """A line for each id, at the cost of one."""
    log.info(event, extra={"correlation_ids": correlation_ids})


def locate(error: BaseException) -> str:
    """An error's type and last frames. Its text is left out, since it may quote the input."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames[:-1] if "flakeproof_" in frame.filename]
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in ours[-3:] + frames[-1:]]
    return f"{type(error).__name__} at {' > '.join(places)}"


class _JsonFormatter(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self.service = service

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self.service,
            "event": record.getMessage(),
        }
        if record.exc_info and record.exc_info[1]:
            entry["error"] = locate(record.exc_info[1])
        start = json.dumps(entry).removesuffix("}")
        ids = getattr(record, "correlation_ids", [correlation_id.get()])
        return "\n".join(f'{start}, "correlation_id": "{each}"}}' for each in ids)
