"""flakeproof doctor"""

import argparse
import asyncio
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import requests

from flakeproof.connection import (
    CONNECTION_FILE,
    TLS_FAILED,
    add_data_dir_flag,
    api_of,
    has_server,
    local_server,
    nats_of,
    require_servers_database,
)
from flakeproof.stack import SERVICES
from flakeproof.stack.nats_server import find_nats_server
from flakeproof.terminal import plain, print_json, say
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import Settings, load_settings

_COLOURS = {"ok": "green", "off": "yellow", "failed": "red"}


class _Off(Exception):
    """Something optional is not in use."""


def configure(parser: argparse.ArgumentParser) -> None:
    add_data_dir_flag(parser)
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    """Exit 1 if anything that these settings rely on does not work."""
    settings = load_settings(data_dir=args.data_dir)
    results = []
    for name, check in _CHECKS.items():
        try:
            state, detail = "ok", check(settings)
        except _Off as reason:
            state, detail = "off", str(reason)
        except (BadInput, OSError, subprocess.SubprocessError) as error:
            state, detail = "failed", str(error)
        results.append({"name": name, "state": state, "detail": detail})
        if not args.json:
            say(plain(state.ljust(6), _COLOURS[state]), name.ljust(12), detail)
    healthy = all(result["state"] != "failed" for result in results)
    if args.json:
        print_json({"ok": healthy, "checks": results})
    return 0 if healthy else 1


def _nats_server(settings: Settings) -> str:
    if settings.url or settings.nats_url:
        raise _Off("not needed: the settings name a server")
    path = find_nats_server()
    return (
        f"{subprocess.check_output([path, '--version'], text=True, timeout=10).strip()} at {path}"
    )


def _git(settings: Settings) -> str:
    if path := shutil.which("git"):
        return path
    raise (BadInput if settings.repositories else _Off)(
        "not installed; the healer and demo need it"
    )


def _docker(settings: Settings) -> str:
    from flakeproof_healer.sandbox.docker import unavailable

    images = {each.image or settings.base_image for each in settings.repositories.values()}
    for image in sorted(images) or [settings.base_image]:
        if reason := unavailable(image):
            needed = settings.repositories and settings.sandbox != "local"
            raise BadInput(reason) if needed else _Off(f"{reason}; the local sandbox still works")
    return "the engine answers and has the images"


def _builds(settings: Settings) -> str:
    from flakeproof_healer.environment.access import access_from

    access_from(settings)
    mirrors = ", ".join(settings.mirrors.model_dump(exclude_none=True)) or "none"
    network = settings.build_network or "default"
    return f"on {settings.base_image}, with the {network} network; mirrors: {mirrors} (not tried)"


def _redaction(settings: Settings) -> str:
    from flakeproof_pii_gate.redactor import redactor_for

    address = "probe@doctor.internal"
    if address in redactor_for(settings).redact([f"mail for {address}"])[0]:
        raise BadInput("a test address passed the gate")
    return "a test address was redacted"


def _model(settings: Settings) -> str:
    from flakeproof_shared.model import why_no_model

    if reason := why_no_model(settings, "verdict") or why_no_model(settings, "repair"):
        raise _Off(f"{reason}; history and rules decide alone")
    models = " and ".join(sorted({settings.model_for("verdict"), settings.model_for("repair")}))
    return f"{models}, up to ${settings.budgets.day:g} a day (key not tried)"


def _database(settings: Settings) -> str:
    try:
        require_servers_database(settings)
    except BadInput as error:
        raise _Off(str(error)) from None
    if not settings.database_url:
        raise _Off(f"no FLAKEPROOF_DATABASE_URL; state is in SQLite, in {settings.data_dir}")
    from sqlalchemy.exc import SQLAlchemyError

    from flakeproof_shared.database.postgres import Postgres

    # A service's role may reach no schema but its own, so no table is asked for.
    backend = Postgres(settings.secret("database_url"), "doctor")
    try:
        with backend.reading():
            return "PostgreSQL lets this user in"
    except SQLAlchemyError as error:
        raise BadInput(backend.outage(error) or "PostgreSQL refuses") from None


def _api(settings: Settings) -> str:
    if not has_server(settings):
        raise _Off("no server is running; `flakeproof up` starts one")
    url, token = api_of(settings)
    headers = {"Authorization": f"Bearer {token}"}
    if (status := _status(f"{url}/api/v1/token", headers, settings.tls_ca)) != 200:
        raise BadInput(f"{url} refuses the token" if status == 401 else f"{url}: {status}")
    return f"{url} accepts the token"


def _services(settings: Settings) -> str:
    if not _running_here(settings):
        raise _Off("none are running here")
    addresses = zip(SERVICES, local_server(settings, "")["metrics"], strict=True)
    down = [name for name, url in addresses if _status(url.replace("/metrics", "/readyz")) != 200]
    if down:
        raise BadInput(f"not ready: {', '.join(down)}; see {settings.data_dir / 'logs'}")
    return f"all {len(SERVICES)} are ready"


def _dead_letters(settings: Settings) -> str:
    from flakeproof_shared.runtime.queues import DEAD

    async def count() -> int:
        async with nats_of(settings) as client:
            return (await client.jetstream().stream_info(DEAD.stream)).state.messages

    if not settings.nats_url and not _running_here(settings):
        raise _Off("no NATS server to ask")
    if held := asyncio.run(count()):
        raise BadInput(f"{held} held; see `flakeproof dead-letters list`")
    return "none"


def _running_here(settings: Settings) -> bool:
    return (settings.data_dir / CONNECTION_FILE).exists()


def _status(url: str, headers: dict[str, str] | None = None, ca: Path | None = None) -> int | str:
    try:
        return requests.get(
            url,
            headers=headers,
            timeout=5,
            allow_redirects=False,
            verify=str(ca) if ca else True,
        ).status_code
    except requests.exceptions.SSLError:
        return TLS_FAILED
    except requests.RequestException:
        return "no answer"


_CHECKS: dict[str, Callable[[Settings], str]] = {
    "nats-server": _nats_server,
    "git": _git,
    "docker": _docker,
    "builds": _builds,
    "redaction": _redaction,
    "model": _model,
    "database": _database,
    "api": _api,
    "services": _services,
    "dead letters": _dead_letters,
}
