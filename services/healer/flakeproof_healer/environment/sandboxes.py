"""The sandbox for a repository. Its image is built when none is named."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from flakeproof_healer.budget import Budget
from flakeproof_healer.environment.building import Helper, build_environment, model_helper
from flakeproof_healer.mending import Workshop
from flakeproof_healer.sandbox import Connection, Sandbox, SandboxError
from flakeproof_healer.sandbox.docker import DockerSandbox
from flakeproof_healer.sandbox.local import LocalSandbox
from flakeproof_shared.settings import Settings


@dataclass
class _Unbuilt:
    """Makes a failed build the repair's error, like any other trouble with its sandbox."""

    reason: str
    name: str = DockerSandbox.name
    python: str = DockerSandbox.python

    def start(self, program: str, budget: Budget) -> AbstractContextManager[Connection]:
        raise SandboxError(self.reason)


def configured_sandbox(repo: str, tree: Path, test: str, shop: Workshop) -> Sandbox:
    """For the server, and one of its `repositories`, checked out in `tree`."""
    settings = shop.settings
    source = settings.repositories[repo]
    if settings.sandbox == "local":
        return LocalSandbox(source.python)
    if source.image:
        return DockerSandbox(source.image)
    helper = model_helper(settings, repo, lambda: (shop.client, shop.redactor))
    # Progress would quote the repository's files, which a log must not.
    return built_sandbox(
        tree, repo, test, settings, lambda _: None, shop.stop, helper, is_commit=True
    )


def built_sandbox(
    tree: Path,
    source: str,
    test: str,
    settings: Settings,
    progress: Callable[[str], None],
    stop: threading.Event,
    helper: Helper | None,
    is_commit: bool = False,
) -> Sandbox:
    try:
        result = build_environment(
            tree,
            source,
            settings,
            progress=progress,
            stop=stop,
            is_commit=is_commit,
            test=test,
            helper=helper,
            always_observe=False,
        )
    except SandboxError as error:
        return _Unbuilt(str(error))
    # Even where most tests fail, the one to repair may run. The healer will see.
    if result.image:
        return DockerSandbox(result.image)
    return _Unbuilt(f"No test environment could be built. {result.reason}\nAt: {result.step}")
