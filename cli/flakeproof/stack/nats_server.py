"""The local nats-server: where it is, and its configuration."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from flakeproof.stack.nats_users import accounts
from flakeproof_shared.errors import BadInput


def find_nats_server() -> str:
    # Debian puts it in /usr/sbin, which is not on an ordinary user's PATH.
    path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"])
    if found := shutil.which("nats-server", path=path):
        return found
    raise BadInput(
        "nats-server is not installed: `sudo apt-get install nats-server`, "
        "or `brew install nats-server`"
    )


def configuration(port: int, store: Path, passwords: Mapping[str, str]) -> str:
    """NATS reads JSON as its own format."""
    config = {
        "listen": f"127.0.0.1:{port}",
        "max_payload": 8 << 20,
        # Streams have their own limits. Left alone, NATS refuses limits that add up to more
        # than the disk has free.
        "jetstream": {"store_dir": str(store), "max_file_store": 1 << 50},
        "accounts": accounts(passwords),
    }
    return json.dumps(config, indent=2, ensure_ascii=False)
