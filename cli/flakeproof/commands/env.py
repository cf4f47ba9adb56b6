"""flakeproof env: build a repository's test environment."""

import argparse
import re
import shlex
import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import get_args

from flakeproof import terminal
from flakeproof.connection import add_data_dir_flag
from flakeproof.heal.running import interruptible
from flakeproof.sandboxes import build_helper
from flakeproof_healer.budget import Budget
from flakeproof_healer.checkout import GitFailed, checkout_revision
from flakeproof_healer.environment.building import Environment, build_environment
from flakeproof_healer.environment.engine import open_engine
from flakeproof_healer.environment.store import Store
from flakeproof_healer.sandbox import SandboxError
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import Settings, load_settings
from flakeproof_shared.settings.building import EcosystemName

_ADDRESS = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")
# A password with a slash in it makes a bad address, which the error would show.
_LOGIN = re.compile(r"(?<=://)([^/:]*:(?!\d+/).*|[^/]*)@")


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    build = actions.add_parser("build", help="make an image in which the tests run")
    which = build.add_mutually_exclusive_group(required=True)
    which.add_argument("repo", nargs="?", metavar="REPO", help="a folder or a git URL")
    which.add_argument("--batch", type=Path, metavar="FILE", help="one `REPO [COMMIT]` a line")
    build.add_argument("--commit", help="a commit, branch or tag (default: the folder as it is)")
    build.add_argument("--base-image", metavar="IMAGE", help="Debian, or an image made from it")
    build.add_argument("--ecosystem", choices=get_args(EcosystemName), help="if it has several")
    build.add_argument("--no-model", action="store_true", help="use rules only")
    build.add_argument("--fresh", action="store_true", help="build from clean, reusing no install")
    build.add_argument(
        "--keep", action="store_true", help="leave the build context, and failed attempts' layers"
    )
    prune = actions.add_parser("prune", help="remove the images and logs that are old")
    prune.add_argument("--all", action="store_true", help="remove them all")
    for action in (build, prune):
        add_data_dir_flag(action)
        action.add_argument("--json", action="store_true", help="print each result as JSON")


def run(args: argparse.Namespace) -> int:
    """Exit 1 if the tests of any repository did not run."""
    settings = load_settings(data_dir=args.data_dir, base_image=getattr(args, "base_image", None))
    try:
        with interruptible() as stop:
            return (_build if args.action == "build" else _prune)(args, settings, stop)
    except SandboxError as error:
        raise BadInput(str(error)) from None


def _prune(args: argparse.Namespace, settings: Settings, stop: threading.Event) -> int:
    budget = Budget(settings.build_seconds, stop)
    with open_engine(settings, budget) as engine:
        removed = Store(settings, budget).prune(engine, args.all)
    if args.json:
        terminal.print_json({"removed": removed})
    else:
        terminal.say("\n".join(f"removed {name}" for name in removed) or "Nothing to remove.")
    return 0


def _build(args: argparse.Namespace, settings: Settings, stop: threading.Event) -> int:
    if args.batch and args.commit:
        raise BadInput("with --batch, commits go in the file")
    failures = 0
    for repo, commit in _batch(args.batch) if args.batch else [(args.repo, args.commit)]:
        is_address = bool(_ADDRESS.match(repo))
        shown = _LOGIN.sub("", repo)
        source = repo if is_address else str(Path(repo).expanduser().resolve())
        terminal.progress(f"Building the environment of {shown}")
        try:
            with _tree(source, is_address, commit, settings, stop) as tree:
                result = build_environment(
                    tree,
                    shown if is_address else source,
                    settings,
                    progress=terminal.progress,
                    stop=stop,
                    is_commit=is_address or bool(commit),
                    ecosystem=args.ecosystem,
                    helper=None if args.no_model else build_helper(Path(shown), settings, stop),
                    keep=args.keep,
                    fresh=args.fresh,
                )
        except (BadInput, GitFailed, SandboxError) as error:
            if not args.batch:
                raise BadInput(f"{shown}: {error}") from None
            result = Environment(False, step="preparing", reason=str(error))
        result = _redacted(result, settings)
        if args.json:
            terminal.print_json({"repo": shown, "commit": commit, **asdict(result)})
        else:
            _show(shown, result)
        failures += not result.built
    return 1 if failures else 0


def _tree(
    source: str, is_address: bool, commit: str | None, settings: Settings, stop: threading.Event
) -> AbstractContextManager[Path]:
    if not is_address and not Path(source).is_dir():
        raise BadInput("it is neither a folder nor a git URL")
    if not is_address and not commit:
        return nullcontext(Path(source))
    return checkout_revision(source, commit or "HEAD", settings.data_dir / "git-builds", stop)


def _batch(path: Path) -> list[tuple[str, str | None]]:
    jobs = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        try:
            words = [] if line.lstrip().startswith("#") else shlex.split(line)
        except ValueError as error:
            raise BadInput(f"{path}, line {number}: {error}") from None
        if len(words) > 2 or "\0" in line:
            raise BadInput(f"{path}, line {number}: expected `REPO [COMMIT]`, in UTF-8")
        jobs += [(words[0], words[1] if words[1:] else None)] if words else []
    if not jobs:
        raise BadInput(f"{path} names no repository")
    return jobs


def _redacted(result: Environment, settings: Settings) -> Environment:
    sentence, _, quoted = (result.reason or "").partition("\n")
    if not quoted:
        return result
    from flakeproof_pii_gate.redactor import redactor_for

    return replace(result, reason=f"{sentence}\n{redactor_for(settings).redact([quoted])[0]}")


def _show(repo: str, result: Environment) -> None:
    verdict = ("built", "bold green") if result.built else ("not built", "bold red")
    terminal.say(terminal.plain(*verdict), repo)
    counts = f"{result.passed} passed, {result.failed} failed, {result.skipped} skipped"
    facts = {
        "stopped at": result.step,
        "reason": result.reason,
        "tests": result.tests and counts + ("" if result.complete else ", then time ran out"),
        "ecosystem": " ".join(filter(None, [result.ecosystem, result.version])),
        "repairs": "; ".join(result.repairs),
        "image": result.image,
        "run": result.image and f"docker run --rm --network none {result.image}",
        "command": result.test_command,
        "Dockerfile": result.dockerfile,
        "logs": result.logs,
        "took": f"{result.seconds:g} s{', from the cache' if result.cached else ''}",
    }
    for label, fact in facts.items():
        if fact:
            terminal.say(terminal.plain(f"  {label:<10}", "dim"), fact.replace("\n", "\n    "))
