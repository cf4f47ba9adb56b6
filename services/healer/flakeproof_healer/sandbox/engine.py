"""Tells a repair that failed from one that Docker's absence cut short."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from uuid import uuid4

import docker

from flakeproof_healer.sandbox.docker import TROUBLE
from flakeproof_shared.errors import Away


@dataclass(frozen=True)
class Watch:
    client: docker.DockerClient
    listener: threading.Thread
    """Ends with its connection, so it notices a restart that is over by now."""

    def raise_if_interrupted(self) -> None:
        with suppress(*TROUBLE):
            if self.client.ping() and self.listener.is_alive():
                return
        raise Away("the Docker engine went away during a repair")


@contextmanager
def watched_engine() -> Iterator[Watch]:
    """Raises `Away` if no engine answers."""
    with ExitStack() as stack:
        try:
            client = stack.enter_context(closing(docker.from_env(timeout=30)))
            silence = client.events(filters={"label": uuid4().hex})
        except TROUBLE:
            raise Away("no Docker engine answers") from None

        def listen() -> None:
            with suppress(Exception):
                list(silence)

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        try:
            yield Watch(client, listener)
        finally:
            with suppress(Exception):  # It cannot be closed over SSH, nor twice.
                silence.close()
