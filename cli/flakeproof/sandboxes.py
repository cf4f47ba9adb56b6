"""Where a command runs a project's tests."""

import argparse
import os
import shutil
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from flakeproof import terminal
from flakeproof_healer.sandbox import Sandbox
from flakeproof_shared.errors import BadInput
from flakeproof_shared.redaction import Redactor
from flakeproof_shared.settings import Settings

if TYPE_CHECKING:
    from flakeproof_healer.environment.building import Helper
    from flakeproof_shared.model.client import ModelClient


def add_sandbox_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repo", type=Path, default=Path(), metavar="DIR", help="the project (default: here)"
    )
    parser.add_argument(
        "--sandbox",
        choices=["docker", "local"],
        help="where the tests run (default: docker with --image, otherwise local)",
    )
    parser.add_argument("--python", metavar="EXE", help="the project's interpreter, for local")
    parser.add_argument("--image", help="for docker, an image to use in place of building one")


def sandbox_from(args: argparse.Namespace, settings: Settings) -> Sandbox:
    """Also says which it is. The project's virtualenv is looked for in `args.repo`."""
    kind = args.sandbox or settings.sandbox or ("docker" if args.image else "local")
    if kind == "docker":
        from flakeproof_healer.sandbox.docker import DockerSandbox

        if args.python:
            raise BadInput("--python is for --sandbox local")
        if not args.image:
            return _built(args.repo, vars(args).get("test") or "", settings)
        terminal.progress(f"Sandbox: docker, with the image {args.image}")
        return DockerSandbox(args.image)

    from flakeproof_healer.sandbox.local import LocalSandbox

    if args.image:
        raise BadInput("--image is for --sandbox docker")
    if args.python and not shutil.which(args.python):
        raise BadInput(f"--python {args.python} is not a program")
    sandbox = LocalSandbox(args.python or _project_python(args.repo))
    terminal.progress(f"Sandbox: local, with {sandbox.python}")
    return sandbox


def build_helper(repo: Path, settings: Settings, stop: threading.Event) -> "Helper | None":
    """The model that may go on where rules have not built an environment."""
    from flakeproof.heal.running import name_of
    from flakeproof_healer.environment.building import model_helper

    def connect() -> tuple["ModelClient", Redactor]:
        from flakeproof_pii_gate.redactor import redactor_for
        from flakeproof_shared.model.client import ModelClient

        return ModelClient(settings, stop), redactor_for(settings)

    return model_helper(settings, name_of(repo, settings), connect)


def _built(repo: Path, test: str, settings: Settings) -> Sandbox:
    from flakeproof.heal.running import interruptible
    from flakeproof_healer.environment.sandboxes import built_sandbox

    terminal.progress("Sandbox: docker, with an image built for the project")
    with interruptible() as stop:
        source, helper = str(repo.resolve()), build_helper(repo, settings, stop)
        return built_sandbox(repo, source, test, settings, terminal.progress, stop, helper)


def _project_python(repo: Path) -> str | None:
    environments = [repo / ".venv", repo / "venv"]
    if active := os.environ.get("VIRTUAL_ENV"):
        environments.append(Path(active))
    found = (shutil.which(folder / "bin/python") for folder in environments)
    return next((str(python) for python in found if python), None)
