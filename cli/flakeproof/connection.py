"""How a command finds the server: from the settings, or from what `up` left in its data folder."""

import argparse
import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from ssl import SSLError
from typing import TYPE_CHECKING, Any

from flakeproof_shared.errors import BadInput
from flakeproof_shared.private_files import read_private
from flakeproof_shared.runtime.tls import nats_tls
from flakeproof_shared.settings import Settings

if TYPE_CHECKING:
    from nats.aio.client import Client

    from flakeproof_api.access.tokens import Tokens

CONNECTION_FILE = "connection.json"
SECRETS_FILE = "secrets.json"
TLS_FAILED = "TLS failed; a private authority's certificate goes in FLAKEPROOF_TLS_CA"


def add_data_dir_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir", type=Path, help="the server's data (default: ~/.local/state/flakeproof)"
    )


def add_repo_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repo", help="the repository's name (default: from CI or git)")


def has_server(settings: Settings) -> bool:
    return bool(settings.url) or (settings.data_dir / CONNECTION_FILE).exists()


def api_of(settings: Settings, to_review: bool = False) -> tuple[str, str]:
    """The API's address and a token. The local server's tokens go to no other address."""
    if settings.url and (settings.token or not (settings.data_dir / CONNECTION_FILE).exists()):
        return settings.url.rstrip("/"), settings.secret("token")
    local = local_server(settings, "FLAKEPROOF_URL and FLAKEPROOF_TOKEN")
    url = (settings.url or local["url"]).rstrip("/")
    if settings.token or url != local["url"]:
        return url, settings.secret("token")
    if to_review:
        return url, tokens_of(settings).lend()
    return url, local["token"]


def sign_in_link(settings: Settings, url: str, name: str | None = None) -> str:
    from flakeproof_api.access.tokens import OWNER

    return f"{url.rstrip('/')}/sign-in?code={tokens_of(settings).link(name or OWNER)}"


def tokens_of(settings: Settings) -> "Tokens":
    from flakeproof_api.access.tokens import Tokens

    require_servers_database(settings)
    return Tokens(settings)


def require_servers_database(settings: Settings) -> None:
    """Or a command would seem to work, on files that the local server never reads."""
    path = settings.data_dir / CONNECTION_FILE
    is_on_postgres = path.exists() and read_private(path).get("database") == "postgres"
    if is_on_postgres and not settings.database_url:
        raise BadInput("the server's state is in PostgreSQL; set FLAKEPROOF_DATABASE_URL here too")


def local_server(settings: Settings, instead: str) -> dict[str, Any]:
    path = settings.data_dir / CONNECTION_FILE
    if not path.exists():
        raise BadInput(f"no server in {settings.data_dir}: run `flakeproof up`, or set {instead}")
    return read_private(path)


@asynccontextmanager
async def nats_of(settings: Settings) -> AsyncIterator["Client"]:
    """Gives up at once on a server that is not there, but outlasts a restart."""
    import nats

    if settings.nats_url:
        url = settings.secret("nats_url")
    else:
        url = local_server(settings, "FLAKEPROOF_NATS_URL")["nats_url"]
    errors: list[Exception] = []

    async def note(error: Exception) -> None:
        errors[:] = [error]

    try:
        async with asyncio.timeout(3):
            client = await nats.connect(
                url.split(","),
                error_cb=note,
                max_reconnect_attempts=-1,
                tls=nats_tls(settings, url),
            )
    except (TimeoutError, ValueError, nats.errors.Error) as error:
        cause = [*errors, error][0]
        reason = TLS_FAILED if isinstance(cause, SSLError) else str(cause) or "no answer"
        raise BadInput(f"cannot reach NATS: {reason}") from None
    try:
        yield client
    except nats.errors.Error as error:
        if any("permissions violation" in str(each) for each in errors):
            raise BadInput("the user in FLAKEPROOF_NATS_URL may not do this; `admin` may") from None
        raise BadInput(f"{error}; has a flakeproof service run on this server?") from None
    finally:
        await client.close()
