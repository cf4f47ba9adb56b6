"""Starts NATS and the services on loopback, keeps them running, and stops them in order."""

import fcntl
import json
import os
import secrets
import socket
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any, NoReturn

from flakeproof.connection import CONNECTION_FILE, SECRETS_FILE
from flakeproof.stack import SERVICES
from flakeproof.stack.child import Child, stop_all
from flakeproof.stack.nats_server import configuration, find_nats_server
from flakeproof.stack.nats_users import ADMIN, CI, OPS, USERS
from flakeproof.terminal import progress
from flakeproof_shared.errors import BadInput
from flakeproof_shared.private_files import private_folder, read_private, write_private
from flakeproof_shared.secret_settings import SECRETS, WRITE_CREDENTIALS

HOST = "127.0.0.1"
_START_SECONDS, _QUIET_SECONDS = 120, 10
_STOP_SECONDS = 12


@dataclass
class Stack:
    data_dir: Path
    nats: Child
    services: list[Child]
    ports: dict[str, int]
    connection: dict[str, Any]

    def wait_until_ready(self) -> None:
        for service in self.services:
            _wait_for(service, partial(is_ready, self.ports[service.name]))
        targets = [
            {"targets": [f"{HOST}:{self.ports[name]}"], "labels": {"service": name}}
            for name in SERVICES
        ]
        write_private(self.data_dir / "targets.json", json.dumps(targets, indent=2))
        write_private(self.data_dir / CONNECTION_FILE, json.dumps(self.connection, indent=2))

    def keep_running(self, tell: Callable[[str], None]) -> NoReturn:
        while True:
            for child in (self.nats, *self.services):
                if news := child.tend():
                    tell(news)
            time.sleep(0.2)


@contextmanager
def started(data_dir: Path, api_port: int, environment: Mapping[str, str]) -> Iterator[Stack]:
    """The services are starting, not yet ready. `environment` carries their settings."""
    data_dir = private_folder(data_dir).resolve()
    with _sole_use_of(data_dir):
        (data_dir / CONNECTION_FILE).unlink(missing_ok=True)
        stack = _plan(data_dir, api_port, environment)
        try:
            stack.nats.start()
            _wait_for(stack.nats, lambda: _listens(stack.ports["nats"]))
            for service in stack.services:
                service.start()
            yield stack
        finally:
            (data_dir / CONNECTION_FILE).unlink(missing_ok=True)
            stop_all(stack.services, _STOP_SECONDS)
            stop_all([stack.nats], _STOP_SECONDS)


def is_ready(port: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=1)
    try:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()


def _plan(data_dir: Path, api_port: int, environment: Mapping[str, str]) -> Stack:
    nats_server = find_nats_server()
    kept = _keep(data_dir / SECRETS_FILE, api_port)
    ports: dict[str, int] = kept["ports"]
    token = environment.get("FLAKEPROOF_TOKEN") or kept["token"]
    key = environment.get("FLAKEPROOF_PLACEHOLDER_KEY") or kept["placeholder_key"]
    passwords = {user: kept[f"{user}_password"] for user in USERS}
    urls = {user: f"nats://{user}:{passwords[user]}@{HOST}:{ports['nats']}" for user in USERS}

    # Each process gets only the secrets that it needs. Settings ignore the case of a variable.
    def those(wanted: Callable[[str], bool]) -> dict[str, str]:
        return {name: value for name, value in environment.items() if wanted(name.upper())}

    anthropic = those(lambda name: name.startswith("ANTHROPIC_"))
    common = those(lambda name: name not in SECRETS.values() and not name.startswith("ANTHROPIC_"))
    extra = {
        "api": {"FLAKEPROOF_TOKEN": token},
        "classifier": anthropic,
        "healer": anthropic,
        "pii_gate": {"FLAKEPROOF_PLACEHOLDER_KEY": key},
        "dispatcher": those(lambda name: name in map(SECRETS.get, WRITE_CREDENTIALS)),
    }
    database = those(lambda name: name == SECRETS["database_url"])
    for name in set(SERVICES) - {"ingest", "pii_gate"}:
        extra[name] = extra.get(name, {}) | database
    logs, config = private_folder(data_dir / "logs"), data_dir / "nats.conf"
    write_private(config, configuration(ports["nats"], data_dir, passwords))
    # -P keeps the working directory, which may be any checkout, off the import path.
    serve = [sys.executable, "-P", "-m", "flakeproof", "serve", "--data-dir", str(data_dir)]
    services = [
        Child(
            name,
            [*serve, "--port", str(ports[name]), name],
            {**common, "FLAKEPROOF_NATS_URL": urls[name], **extra.get(name, {})},
            logs / f"{name}.log",
        )
        for name in SERVICES
    ]
    connection = {
        "url": f"http://{HOST}:{ports['api']}",
        "token": token,
        "nats_url": urls[ADMIN],
        "ci_nats_url": urls[CI],
        "ops_nats_url": urls[OPS],
        "database": "postgres" if any(database.values()) else "sqlite",
        "metrics": [f"http://{HOST}:{ports[name]}/metrics" for name in SERVICES],
    }
    nats = Child("nats", [nats_server, "--config", str(config)], common, logs / "nats.log")
    return Stack(data_dir, nats, services, ports, connection)


def _keep(path: Path, api_port: int) -> dict[str, Any]:
    """Secrets and ports stay the same from one start to the next, so clients keep working."""
    names = ("token", "placeholder_key", *(f"{user}_password" for user in USERS))
    kept: dict[str, Any] = {name: f"fp{secrets.token_hex(24)}" for name in names}
    if path.exists():
        kept.update(read_private(path))
    before = kept.get("ports", {})
    try:
        held = {"api": socket.create_server((HOST, api_port))}
    except (OSError, OverflowError):
        raise BadInput(f"port {api_port} is taken or not allowed; choose one with --port") from None
    for name in ("nats", *SERVICES[1:]):
        try:
            held[name] = socket.create_server((HOST, before.get(name, 0)))
        except OSError:
            held[name] = socket.create_server((HOST, 0))
    kept["ports"] = {name: listener.getsockname()[1] for name, listener in held.items()}
    for listener in held.values():
        listener.close()
    write_private(path, json.dumps(kept, indent=2))
    return kept


@contextmanager
def _sole_use_of(data_dir: Path) -> Iterator[None]:
    folder = os.open(data_dir, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"flakeproof is already running on {data_dir}") from None
        yield
    finally:
        os.close(folder)


def _listens(port: int) -> bool:
    with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
        return True
    return False


def _wait_for(child: Child, ready: Callable[[], bool]) -> None:
    began, told = time.monotonic(), ""
    while not ready():
        waited = time.monotonic() - began
        if child.exit_code is not None or waited > _START_SECONDS:
            raise BadInput(f"{child.name} did not start: {child.last_words()} (see {child.log})")
        if waited > _QUIET_SECONDS and not told and child.last_words().startswith("waiting"):
            progress(told := f"{child.name} is {child.last_words()}")
        time.sleep(0.05)
