"""Runs the healer in this process, with progress on the terminal."""

import argparse
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flakeproof import terminal
from flakeproof.sandboxes import add_sandbox_flags, sandbox_from
from flakeproof_healer.sandbox import Sandbox
from flakeproof_shared.errors import BadInput, Stopped
from flakeproof_shared.messages.repairs import Repair
from flakeproof_shared.model import why_no_model
from flakeproof_shared.settings import Settings, load_settings
from flakeproof_shared.subjects import as_repo, checked_repo

if TYPE_CHECKING:
    from flakeproof_healer.healing import Mending

_OWN_IMPORTS_SECONDS = 0.2


def add_test_flags(parser: argparse.ArgumentParser, nargs: str | None = None) -> None:
    parser.add_argument(
        "test", metavar="TEST", nargs=nargs, help="a node id, a report's name, or its end"
    )
    add_sandbox_flags(parser)
    parser.add_argument("--keep", action="store_true", help="leave the copy, with the last patch")
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="save the root cause as redacted Markdown"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_model_code_flag(parser: argparse.ArgumentParser) -> None:
    # Not a setting: the project's own flakeproof.toml must not be able to switch it on.
    parser.add_argument(
        "--allow-model-code",
        action="store_true",
        help="run a model's patches in the local sandbox, with your rights",
    )


def name_of(repo: Path, settings: Settings) -> str:
    """What the project's budget and memory are kept under."""
    return checked_repo(settings.repo or as_repo(repo.resolve().name or "_"))


@contextmanager
def interruptible() -> Iterator[threading.Event]:
    """A signal sets the event, and ends the command once the work has cleaned up."""
    stop = threading.Event()
    received = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        stop.set()

    handlers = {n: signal.signal(n, interrupt) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    except Stopped:
        pass
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        sys.exit(128 + received[0])


def heal_in_view(
    test: str, sandbox: Sandbox, settings: Settings, args: argparse.Namespace, goal: Any = "heal"
) -> Repair:
    from flakeproof_healer.healing import heal

    keep = Path(tempfile.mkdtemp(prefix="flakeproof-kept-")) if vars(args).get("keep") else None
    if keep:
        terminal.progress(f"The workspace will be left in {keep}")
    with interruptible() as stop:
        mender = _mender(sandbox, settings, args, stop) if goal == "heal" else None
        repair = heal(
            args.repo,
            test,
            sandbox,
            seconds=settings.repair_seconds,
            progress=terminal.progress,
            stop=stop,
            goal=goal,
            keep=keep,
            mender=mender,
        )
    if repair.attempts:
        folder = vars(args).get("out") or settings.data_dir / "attempts"
        terminal.progress(f"The model's attempts are recorded in {folder}/{repair.id}")
    return repair


def investigate(
    args: argparse.Namespace, goal: str | bytes, settings: Settings | None = None
) -> Repair:
    settings = settings or load_settings()
    sandbox = sandbox_from(args, settings)
    threading.Thread(target=_load_ahead, args=(goal, settings)).start()
    repair = heal_in_view(args.test, sandbox, settings, args, goal)
    if args.report:
        from flakeproof_healer.root_cause import finish, markdown
        from flakeproof_pii_gate.redactor import redactor_for
        from flakeproof_shared.redaction import Redacted

        finished = finish(
            repair, "local", sandbox.name, name=repair.test or args.test, baselines=[]
        )
        args.report.write_text(markdown(Redacted(finished, redactor_for(settings))), "utf-8")
    return repair


def _load_ahead(goal: str | bytes, settings: Settings) -> None:
    """What the last step will need, while this process only waits for the tests."""
    time.sleep(_OWN_IMPORTS_SECONDS)
    with suppress(BadInput):  # It is raised again where it matters.
        if goal == "diagnose":
            from flakeproof_pii_gate.redactor import redactor_for

            redactor_for(settings).redact(["assert total == 1"])
        else:
            import_module("libcst")


def apply(repair: Repair, repo: Path) -> bool:
    from flakeproof_healer.diffs import git_apply

    if repair.outcome != "fixed" or not repair.patch:
        return False
    git_apply(repair.patch.encode(), repo)
    terminal.progress(f"Applied the patch to {repo}")
    return True


def _mender(
    sandbox: Sandbox, settings: Settings, args: argparse.Namespace, stop: threading.Event
) -> "Mending":
    from flakeproof_healer.without_model import RecipesAlone, why_no_agent

    given = vars(args)
    why = why_no_agent(settings, sandbox.name, args.allow_model_code)
    if why and given.get("model_only"):
        raise BadInput(f"the model cannot be asked: {why}")
    # Recipes write the same patch again, so memory alone is seldom worth its start-up time.
    if why and why_no_model(settings, "vision") and not given.get("memory", True):
        return RecipesAlone(why)

    from flakeproof_healer.mending import Mender, Workshop
    from flakeproof_pii_gate.images import Images
    from flakeproof_pii_gate.redactor import redactor_for

    redactor = redactor_for(settings)
    try:
        shop = Workshop(settings, redactor, stop, images=Images(redactor))
    except OSError as error:
        return RecipesAlone(f"the data folder is unusable ({error.strerror})")
    return Mender(
        shop,
        name_of(args.repo, settings),
        sandbox.name,
        allow_model_code=args.allow_model_code,
        use_memory=given.get("memory") is not False and not given.get("model_only"),
        use_recipes=not given.get("model_only"),
        records=given.get("out"),
    )
