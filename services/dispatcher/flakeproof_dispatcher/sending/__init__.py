"""Carrying out an approved action, once."""

from dataclasses import dataclass

from flakeproof_dispatcher.actions import Action
from flakeproof_dispatcher.desk import Desk
from flakeproof_shared.documents import markdown
from flakeproof_shared.messages.actions import State

CLOCK_SKEW = 900
"""How far another machine's clock may be behind ours."""


@dataclass(frozen=True)
class Outcome:
    remote: str = ""
    url: str | None = None
    state: State = "done"
    note: str = ""


class Sender:
    """Any method may raise Refused or Later, which mean that nothing was done, or InDoubt."""

    def __init__(self, desk: Desk, action: Action) -> None:
        self.desk, self.action, self.content = desk, action, action.content
        self.mark = f"flakeproof-action-{action.action_id}"
        """Goes with what is sent, so that it can be found again. No one can guess it."""

    def cursor(self) -> str:
        """Whatever `find` will need to know of the time before `send`."""
        return ""

    def send(self) -> Outcome:
        raise NotImplementedError

    def find(self) -> Outcome | None:
        """What a `send` that was cut short brought about, read where nothing lags."""
        return None

    def clean_up(self) -> None:
        """Remove what such a `send` left half done."""

    def markdown(self) -> str:
        return f"{markdown(self.content.blocks)}\n<!-- {self.mark} -->"
