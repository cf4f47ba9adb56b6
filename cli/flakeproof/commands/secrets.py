"""flakeproof secrets DIR [HOST...]"""

import argparse
import re
from pathlib import Path

from flakeproof.terminal import say
from flakeproof_shared.errors import BadInput

_LABEL = r"[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="empty, or from an earlier run")
    parser.add_argument(
        "hosts",
        metavar="HOST",
        nargs="*",
        help="a name or IPv4 address by which others reach the server (default: as before)",
    )


def run(args: argparse.Namespace) -> int:
    from flakeproof.deployment.folder import write_secrets

    for host in args.hosts:
        if len(host) > 253 or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", host):
            raise BadInput(f"{host} is not a host name or an IPv4 address")
    write_secrets(args.folder, args.hosts)
    say(f"Wrote {args.folder}. Keep it out of version control, and back it up.")
    return 0
