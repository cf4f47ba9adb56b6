"""flakeproof up"""

import argparse
import os
from contextlib import suppress

from flakeproof.connection import CONNECTION_FILE, add_data_dir_flag, sign_in_link
from flakeproof.stack import API_PORT
from flakeproof.stack.signals import interrupt_once
from flakeproof.stack.supervisor import started
from flakeproof.terminal import progress, say
from flakeproof_shared.errors import BadInput, DatabaseAway
from flakeproof_shared.settings import load_settings
from flakeproof_shared.settings.files import adopt_file


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port",
        type=int,
        default=API_PORT,
        help="the API's port; 0 picks one (default: %(default)s)",
    )
    add_data_dir_flag(parser)


def run(args: argparse.Namespace) -> int:
    adopt_file()
    settings = load_settings(data_dir=args.data_dir)
    if settings.tls_certificate or settings.tls_key:
        raise BadInput("`up` serves no HTTPS; tls_certificate and tls_key are for `serve`")
    interrupt_once()
    with suppress(KeyboardInterrupt), started(settings.data_dir, args.port, os.environ) as stack:
        progress("Starting NATS and the services…")
        stack.wait_until_ready()
        where = f" --data-dir {args.data_dir}" if args.data_dir else ""
        say(f"flakeproof is ready at {stack.connection['url']}")
        with suppress(DatabaseAway):  # The services outlast that; `token link` makes one later.
            say(f"  sign in (once)       {sign_in_link(settings, stack.connection['url'])}")
        say(f"  token and addresses  {stack.data_dir / CONNECTION_FILE}")
        say(f"  logs                 {stack.data_dir / 'logs'}")
        say(f"  send reports         flakeproof upload{where} --repo NAME PATH")
        say(f"  follow verdicts      flakeproof watch{where}")
        say(f"  review proposals     flakeproof review list{where}")
        say("Ctrl-C stops it.")
        stack.keep_running(progress)
    return 0
