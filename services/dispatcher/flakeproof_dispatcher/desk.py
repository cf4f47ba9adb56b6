"""What planning and sending work with."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Protocol

from flakeproof_dispatcher.actions import Actions
from flakeproof_dispatcher.clients.connections import Connections
from flakeproof_dispatcher.clients.github import web_address
from flakeproof_dispatcher.facts import Facts
from flakeproof_dispatcher.incidents.index import Index
from flakeproof_dispatcher.records import Records
from flakeproof_shared.database import open_database
from flakeproof_shared.documents import Block
from flakeproof_shared.messages.base import Message
from flakeproof_shared.redaction import Redactor
from flakeproof_shared.settings import Settings


class Pipeline(Redactor, Protocol):
    """The other services."""

    def publish(self, message: Message) -> None: ...
    def forward(self, subject: str, body: IO[bytes], headers: Mapping[str, str]) -> None: ...


class Desk:
    def __init__(
        self, settings: Settings, pipeline: Pipeline, clock: Callable[[], float] = time.time
    ) -> None:
        self.settings, self.pipeline, self.clock = settings, pipeline, clock
        migrations = Path(__file__).parent / "migrations"
        self.records = Records(open_database(settings, "dispatcher", migrations))
        self.facts = Facts(self.records, settings.default_branches)
        self.actions = Actions(self.records, settings, pipeline, clock)
        self.index = Index(settings)
        self.connections = Connections(settings)

    def on_github(self, repo: str) -> str | None:
        """Its name there, if the dispatcher has a token."""
        return self.settings.destinations(repo).github if self.settings.github_token else None

    def run_link(self, repo: str, run_id: str) -> Block:
        slug, link = self.settings.destinations(repo).github, None
        if slug and run_id.isdecimal():
            link = f"{web_address(self.settings, slug)}/actions/runs/{run_id}"
        return Block(style="item", text=f"Run {run_id}", link=link)
