"""flakeproof serve NAME"""

import argparse
import asyncio
import logging
import os
import signal
import socket
from importlib import import_module
from typing import NoReturn

import uvloop

from flakeproof.connection import add_data_dir_flag
from flakeproof.stack import API_PORT, SERVICES
from flakeproof_shared.errors import BadInput
from flakeproof_shared.runtime.logs import configure_logging
from flakeproof_shared.runtime.tls import https
from flakeproof_shared.settings import Settings, load_settings
from flakeproof_shared.settings.files import adopt_file


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", choices=SERVICES, help=", ".join(SERVICES))
    parser.add_argument("--host", default="127.0.0.1", help="where health and metrics are served")
    parser.add_argument(
        "--port", type=int, help=f"default: {API_PORT} for api, and the next ones for the others"
    )
    add_data_dir_flag(parser)


def run(args: argparse.Namespace) -> int:
    adopt_file()
    settings = load_settings(data_dir=args.data_dir)
    settings.secret("nats_url")
    https(settings)
    port = API_PORT + SERVICES.index(args.name) if args.port is None else args.port
    try:
        listener = socket.create_server((args.host, port))
    except (OSError, OverflowError) as error:
        raise BadInput(f"cannot listen on {args.host}:{port}: {error}") from None
    os.umask(0o077)
    configure_logging(args.name)
    uvloop.run(_serve(args.name, settings, listener))


async def _serve(name: str, settings: Settings, listener: socket.socket) -> NoReturn:
    ending = asyncio.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, ending.set)
    from flakeproof_shared.runtime.process import serve

    clean = await serve(
        name, import_module(f"flakeproof_{name}.app").build, settings, listener, ending
    )
    logging.shutdown()
    # A job that outlasted the grace period was handed back; do not wait for its thread.
    os._exit(0 if clean else 1)
