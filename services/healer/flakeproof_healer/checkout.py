"""The files of one commit, provided that the repository's own branches lead to it."""

import fcntl
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from flakeproof_shared.errors import BadInput, Stopped
from flakeproof_shared.identity import digest, is_commit_hash

GIT_SECONDS = 600
_BRANCHES = "+refs/heads/*:refs/heads/*"
_THEIR_HEAD = "refs/flakeproof/head"
_NO_FETCHING = {"GIT_ALLOW_PROTOCOL": "none"}
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.autoDetach=false")
# Outranks the repository's own .gitattributes, so that files come out as they were committed.
_ATTRIBUTES = "* -filter -text -ident -working-tree-encoding\n"
_CREDENTIAL_HELPER = (
    '!f() { printf "username=%s\\npassword=%s\\n" "$GIT_LOGIN_NAME" "$GIT_LOGIN_SECRET"; }; f'
)
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


class GitFailed(OSError):
    """Trying again may work. The text holds none of git's output, which can quote the address."""


@contextmanager
def checkout(url: str, commit: str, cache_dir: Path, stop: threading.Event) -> Iterator[Path]:
    """`url` is trusted and `commit` is not. Raises BadInput, GitFailed or Stopped."""
    if not is_commit_hash(commit):
        raise BadInput("the commit is not 7 to 64 hexadecimal digits")
    with _export(url, cache_dir, stop, [_BRANCHES], lambda git: git.reachable(commit)) as tree:
        yield tree


def checkout_revision(
    url: str, revision: str, cache_dir: Path, stop: threading.Event
) -> AbstractContextManager[Path]:
    """Any commit, branch or tag, for the person who names it. Keep its cache apart."""
    refs = [_BRANCHES, "+refs/tags/*:refs/tags/*", f"+HEAD:{_THEIR_HEAD}"]
    return _export(url, cache_dir, stop, refs, lambda git: git.resolve(revision))


def ask_git(tree: Path, *arguments: str) -> str:
    """A question about a working tree, whose own settings get to run nothing."""
    settings = [word for each in _SETTINGS for word in ("-c", each)]
    answer = subprocess.check_output(
        ["git", *settings, "-C", tree, *arguments],
        env={k: v for k, v in os.environ.items() if k not in _LOCATING} | _NO_FETCHING,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        timeout=GIT_SECONDS,
    )
    return os.fsdecode(answer)


@contextmanager
def _export(
    url: str, cache_dir: Path, stop: threading.Event, refs: list[str], find: Callable[["_Git"], str]
) -> Iterator[Path]:
    address, login = _without_login(url)
    cache = cache_dir.absolute() / digest(address)
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    git = _Git(cache, stop)
    with tempfile.TemporaryDirectory(prefix="flakeproof-") as folder:
        tree = Path(folder, "tree")
        tree.mkdir()
        with _locked(cache, stop):
            git.update(address, login, refs)
            git.export(find(git), tree)
        yield tree


class _Git:
    def __init__(self, cache: Path, stop: threading.Event) -> None:
        self._cache, self._stop = cache, stop

    def update(self, address: str, login: dict[str, str], refs: list[str]) -> None:
        self._run("init", "--bare", "--template=")
        (self._cache / "info").mkdir(exist_ok=True)
        (self._cache / "info/attributes").write_text(_ATTRIBUTES)
        options = ["--prune", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"]
        self._run("fetch", *options, "--", address, *refs, variables=login)

    def reachable(self, commit: str) -> str:
        """The whole id. Looked up among commits, as a branch may be named like one."""
        history = self._run("rev-list", "--branches")
        found = re.findall(f"^{commit.lower()}[0-9a-f]*$", history, re.MULTILINE)
        if len(found) != 1:
            problem = "is ambiguous" if found else "is not on any branch of the repository"
            raise BadInput(f"the commit {problem}")
        return str(found[0])

    def resolve(self, revision: str) -> str:
        name = re.sub("^HEAD(?![^~^])", _THEIR_HEAD, revision)
        try:
            return self._run("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")[:-1]
        except GitFailed:
            raise BadInput("the repository has no such commit, branch or tag") from None

    def export(self, commit: str, tree: Path) -> None:
        """The files get the commit's date, by which a build resolves their dependencies."""
        places = {"GIT_WORK_TREE": str(tree), "GIT_INDEX_FILE": str(tree.with_name("index"))}
        self._run("read-tree", "--reset", "-u", "--no-recurse-submodules", commit, variables=places)
        moment = int(self._run("log", "-1", "--no-show-signature", "--format=%ct", commit) or 0)
        for folder, _, names in os.walk(tree):
            for name in names:
                os.utime(Path(folder, name), (moment, moment), follow_symlinks=False)

    def _run(self, *arguments: str, variables: dict[str, str] | None = None) -> str:
        environment = {k: v for k, v in os.environ.items() if k not in _LOCATING} | {
            "GIT_DIR": str(self._cache),
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ASKPASS": "",
            "SSH_ASKPASS_REQUIRE": "never",
            "GCM_INTERACTIVE": "never",
            **(variables or {}),
        }
        settings = list(_SETTINGS)
        if "GIT_LOGIN_NAME" in environment:
            settings += ["credential.helper=", f"credential.helper={_CREDENTIAL_HELPER}"]
        deadline = time.monotonic() + GIT_SECONDS
        with subprocess.Popen(
            ["git", *(word for setting in settings for word in ("-c", setting)), *arguments],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # With no terminal, ssh cannot prompt either.
        ) as process:
            while not self._stop.is_set() and time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    output = process.communicate(timeout=0.1)[0]
                    if process.returncode:
                        raise GitFailed(f"git {arguments[0]} exited with {process.returncode}")
                    return output.decode(errors="replace")
            # Asked first, so that git removes its lock files.
            os.killpg(process.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=2)
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        if self._stop.is_set():
            raise Stopped
        raise GitFailed(f"git {arguments[0]} took more than {GIT_SECONDS} s")


def _without_login(url: str) -> tuple[str, dict[str, str]]:
    """Move a credential from the address, which any process can see, to the environment."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or parts.username is None:
        return url, {}
    login = {"GIT_LOGIN_NAME": parts.username, "GIT_LOGIN_SECRET": parts.password or ""}
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return address, {name: unquote(value) for name, value in login.items()}


@contextmanager
def _locked(cache: Path, stop: threading.Event) -> Iterator[None]:
    with (cache / "flakeproof.lock").open("w") as lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if stop.wait(0.1):
                raise Stopped
        yield
