"""Times, as seconds since 1970, and the order of runs that have none."""

import re
from datetime import UTC, datetime

DAY = 86_400

_LAST_MOMENT = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_DIGITS = re.compile(r"\d+")


def moment(time: float) -> datetime:
    """A report may give any year, and an expiry adds to that."""
    return datetime.fromtimestamp(min(time, _LAST_MOMENT), UTC)


def counting_order(run_id: str) -> str:
    """A key by which `run-9` comes before `run-10`."""
    return _DIGITS.sub(lambda number: number[0].zfill(20), run_id)
