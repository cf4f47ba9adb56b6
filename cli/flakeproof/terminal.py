"""Printing. Text from reports and logs stays text: no markup, and no control codes."""

import json
import os
import sys
from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.text import Text

from flakeproof_shared.control_codes import defused

T = TypeVar("T")

STYLES = {
    "defect": "bold red",
    "broken": "bold red",
    "flaky": "bold yellow",
    "environment": "bold blue",
    "unknown": "bold magenta",
    "suspect": "bold magenta",
    "healthy": "bold green",
    "fixed": "bold green",
}


class _Commentary(Console):
    def on_broken_pipe(self) -> None:
        """That nobody reads it is no reason to stop, or to change the exit code."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = _Commentary(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def plain(text: str, style: str = "") -> Text:
    return Text(defused(text), style)


def word(text: str, width: int = 0) -> Text:
    """A verdict, status or outcome in its colour."""
    return Text(text.ljust(width), STYLES.get(text, "bold"))


def say(*parts: str | Text) -> None:
    out.print(*(plain(part) if isinstance(part, str) else part for part in parts))


def progress(text: str) -> None:
    err.print(plain(text, "dim"))


def tracked(items: Iterable[T], doing: str, total: int) -> Iterable[T]:
    """With a progress bar, on a terminal."""
    from rich.progress import track

    return track(items, doing, total, console=err, transient=True) if err.is_terminal else items


def complain(text: str) -> None:
    err.print(plain(f"flakeproof: {text}", "red"))


def print_json(value: object) -> None:
    """One line of JSON."""
    sys.stdout.write(json.dumps(value) + "\n")
    sys.stdout.flush()
