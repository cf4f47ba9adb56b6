"""flakeproof mcp: serve a coding agent, over standard input and output."""

import argparse
from pathlib import Path

from flakeproof.connection import add_data_dir_flag, add_repo_flag
from flakeproof.context import context_of
from flakeproof.heal.running import add_model_code_flag
from flakeproof_shared.errors import BadInput


def configure(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag(
        "--allow",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="a folder whose files the agent may name, besides the working directory",
    )
    flag("--sandbox", choices=["docker", "local"], help="where tests run, as for `heal`")
    flag("--python", metavar="EXE", help="the project's interpreter, for local")
    flag("--image", help="for docker, an image to use in place of building one")
    add_model_code_flag(parser)
    add_repo_flag(parser)
    add_data_dir_flag(parser)


def run(args: argparse.Namespace) -> int:
    from flakeproof.mcp.server import server_for
    from flakeproof.mcp.workplace import Workplace

    settings, repo, *_ = context_of(args)
    if missing := [folder for folder in args.allow if not folder.is_dir()]:
        raise BadInput(f"--allow {missing[0]} is not a folder")
    if Path.home().resolve().is_relative_to(Path.cwd()):
        # Some clients start their servers in the root or the home folder.
        raise BadInput(f"the agent could name any file in {Path.cwd()}; start in the project")
    kind = args.sandbox or settings.sandbox or ("docker" if args.image else "local")
    given = {"sandbox": kind, "python": args.python, "image": args.image}
    sandbox = [f"--{name}={value}" for name, value in given.items() if value]
    folders = [folder.resolve() for folder in (Path(), *args.allow)]
    server_for(Workplace(settings, repo, folders, sandbox, args.allow_model_code)).run()
    return 0
