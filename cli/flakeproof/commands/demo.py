"""flakeproof demo"""

import argparse
import asyncio
import json
import os
import shutil
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic_core import to_jsonable_python

from flakeproof import rows
from flakeproof.announcements import show
from flakeproof.connection import sign_in_link
from flakeproof.demo.news import News, all_news
from flakeproof.demo.shop_ci import builds
from flakeproof.heal.showing import show_repair
from flakeproof.stack.signals import interrupt_once
from flakeproof.stack.supervisor import Stack, started
from flakeproof.terminal import complain, plain, print_json, progress, say
from flakeproof.uploading import Client
from flakeproof_healer.sandbox.docker import unavailable
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import Settings, load_settings

_SECONDS = 180


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sandbox",
        choices=["docker", "local"],
        help="default: docker if the engine has the base image, else local",
    )
    parser.add_argument(
        "--keep", action="store_true", help="then serve the dashboard on its data, until Ctrl-C"
    )
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    if not shutil.which("git"):
        raise BadInput("the demo needs git")
    image = load_settings().base_image
    sandbox = args.sandbox or "docker"
    if not args.sandbox and (reason := unavailable(image)):
        progress(f"Repairing in the local sandbox: {reason}")
        sandbox = "local"
    interrupt_once()
    with (
        TemporaryDirectory(prefix="flakeproof-demo-") as folder,
        _stack(Path(folder), sandbox, image) as stack,
    ):
        news = _play(Path(folder), stack)
        if args.json:
            print_json(to_jsonable_python(news))
        else:
            _tell(news)
        is_fixed = any(repair.outcome == "fixed" for repair in news.repairs)
        if not is_fixed:
            complain("the flaky test was not fixed; `flakeproof doctor` checks the set-up")
        if args.keep:
            with suppress(KeyboardInterrupt):
                tell = progress if args.json else say
                local = Settings.model_construct(data_dir=stack.data_dir)
                tell(f"\nThe dashboard: {sign_in_link(local, stack.connection['url'])}")
                tell(f"For commands, add --data-dir {stack.data_dir}. Ctrl-C stops it all.")
                stack.keep_running(progress)
    return 0 if is_fixed else 1


def _stack(folder: Path, sandbox: str, image: str) -> AbstractContextManager[Stack]:
    checkout = folder / "shop"
    # The user's own settings and API key have no part in this.
    environment = {
        **{k: v for k, v in os.environ.items() if not k.startswith(("FLAKEPROOF_", "ANTHROPIC_"))},
        "FLAKEPROOF_CONFIG": os.devnull,
        "FLAKEPROOF_SANDBOX": sandbox,
        "FLAKEPROOF_REPOSITORIES": json.dumps({"shop": {"url": str(checkout), "image": image}}),
    }
    return started(folder / "data", 0, environment)


def _play(folder: Path, stack: Stack) -> News:
    progress("Starting NATS and the services. Meanwhile, a small shop's CI runs pytest:")
    history = []
    for build in builds(folder / "shop", folder):
        rerun = build.details.attempt > 1
        what = "  rerun" if rerun else f"{build.details.commit[:7]} {build.commit.subject}"
        progress(f"  run {build.details.run_id}  {what:<32}{build.summary}")
        history.append(build)
    stack.wait_until_ready()
    progress(f"Sending {len(history)} reports through the pipeline…")
    client = Client(stack.connection["url"], stack.connection["token"], "shop")
    for build in history:
        client.send_reports(build.details, [build.report])
    local = Settings.model_construct(data_dir=stack.data_dir)
    try:
        return asyncio.run(all_news(local, _SECONDS))
    except TimeoutError:
        raise BadInput(f"the pipeline did not finish in {_SECONDS} s") from None


def _tell(news: News) -> None:
    _heading("Verdicts, as ops receive them on flakeproof.public.verdict.shop")
    for verdict in news.verdicts.values():
        show(verdict)
    _heading("Tests that are not healthy")
    for test in news.tests.values():
        if test.status != "healthy":
            rows.show(rows.of_test(test))
    _heading("Incidents")
    for incident in news.incidents.values():
        rows.show(rows.of_incident(incident))
    for repair in news.repairs:
        _heading(f"Repair of {repair.name}, in the {repair.sandbox} sandbox")
        show_repair(repair)
    say("\nOn your own reports: flakeproof scan PATH. As a server: flakeproof up.")


def _heading(text: str) -> None:
    say(plain(f"\n{text}", "bold underline"))
