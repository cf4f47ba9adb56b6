"""The errors that callers are expected to tell apart."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class Taken(Exception):
    """Another worker is at the same job. The message should come again later."""


class BadInput(Exception):
    """The input can never work, so trying again is pointless.

    A command exits 2 and a service dead-letters the message. The text reaches logs, so it names
    the cause without quoting a report or an event.
    """


class Stopped(Exception):
    """The process is shutting down; the job was left unfinished and should run again."""


class Away(Stopped):
    """Something that the job needs is away. A service waits for it, for as long as that takes."""


class DatabaseAway(Away):
    """The database cannot serve just now. That is no fault of the job, which should run again.

    The transaction in hand was rolled back, or committed if only the answer was lost. The text
    holds no part of the database's address.
    """


def describe(error: "ValidationError") -> str:
    """Name the first fields that are wrong, without their values."""
    problems = [
        ": ".join(filter(None, [".".join(map(_field, problem["loc"])), problem["msg"]]))
        for problem in error.errors(include_input=False, include_url=False)[:3]
    ]
    return "; ".join(problems)


def _field(step: str | int) -> str:
    """A step may be a key of the sender's own, which is text like any other."""
    return str(step) if re.fullmatch(r"[a-z_]{1,30}|\d{1,9}", str(step)) else "*"
