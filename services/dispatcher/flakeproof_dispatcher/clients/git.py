"""A bare copy of one repository, in which a fix is committed with no working tree."""

import os
import re
import subprocess
from base64 import b64decode, b64encode
from hashlib import sha256
from pathlib import Path

from flakeproof_dispatcher.clients.http import InDoubt, Refused
from flakeproof_shared.identity import is_commit_hash
from flakeproof_shared.messages.actions import Content
from flakeproof_shared.private_files import private_folder

BRANCH_PREFIX = "flakeproof/"
_SECONDS = 600
_KEPT = re.compile(r"PATH|HOME|SSL_CERT_\w+|GIT_SSL_CA\w+|(?i:https_proxy|no_proxy)")
# A pushed branch's pipeline runs with the repository's secrets, before anyone has merged it.
_GUARDED = re.compile(
    r"(?:^|/)(?:\.(?:github|gitea|gitlab|circleci|buildkite|teamcity)/"
    r"|(?:\.gitlab-ci|\.travis|\.drone|\.?azure-pipelines[^/]*|bitbucket-pipelines)\.ya?ml$"
    r"|(?:\.gitmodules|\.gitattributes|(?-i:CODEOWNERS|Jenkinsfile(?:\.\w+)?))$)",
    re.IGNORECASE,
)
_PLAIN_MODES = ("000000", "100644", "100755")


class Git:
    def __init__(self, folder: Path, url: str, token: str) -> None:
        """The token travels in git's environment, which other users cannot read."""
        self._folder, self._url = private_folder(folder).absolute(), url
        login = b64encode(f"x-access-token:{token}".encode()).decode()
        settings = {
            f"http.{url}.extraHeader": f"Authorization: Basic {login}",
            "http.followRedirects": "false",
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": "60",
            "credential.helper": "",
            "core.hooksPath": os.devnull,
            "gc.autoDetach": "false",
            "user.name": "flakeproof",
            "user.email": "flakeproof@flakeproof.invalid",
        }
        self._environment = {
            **{name: value for name, value in os.environ.items() if _KEPT.fullmatch(name)},
            "GIT_DIR": str(self._folder),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_CONFIG_COUNT": str(len(settings)),
        }
        for number, (key, value) in enumerate(settings.items()):
            self._environment[f"GIT_CONFIG_KEY_{number}"] = key
            self._environment[f"GIT_CONFIG_VALUE_{number}"] = value

    def fetch(self, branch: str) -> str:
        """Returns the commit at its tip."""
        self._must("init", "--bare", "--template=")
        # Only one process works here at a time, so any lock is that of one that was killed.
        for lock in [*self._folder.glob("*.lock"), *self._folder.glob("refs/**/*.lock")]:
            lock.unlink()
        self._must("fetch", "--no-tags", "--", self._url, f"+refs/heads/{branch}:refs/heads/base")
        return self._must("rev-parse", "refs/heads/base")

    def in_history(self, commit: str, tip: str) -> str | None:
        """The commit's whole id, if the tip descends from it."""
        if not is_commit_hash(commit):
            return None
        whole = self._run("rev-parse", "--verify", f"{commit}^{{commit}}")
        found = whole and self._run("merge-base", "--is-ancestor", _line(whole), tip) is not None
        return _line(whole) if whole and found else None

    def commit(self, parent: str, content: Content, message: str, seconds: int) -> str:
        """The same arguments give the same commit."""
        self._must("read-tree", parent)
        patch = (content.patch or "").encode()
        if patch and self._run("apply", "--cached", "--whitespace=nowarn", data=patch) is None:
            raise Refused("the patch does not apply to the commit at which it was proven")
        for baseline in content.baselines:
            old = self._run("cat-file", "blob", f"{parent}:{baseline.path}")
            if old is None or sha256(old).hexdigest() != baseline.replaces:
                raise Refused("the baseline to replace is not that file in git; is it in LFS?")
            blob = self._must("hash-object", "-w", "--stdin", data=b64decode(baseline.after or ""))
            self._must("update-index", "--cacheinfo", f"100644,{blob},{baseline.path}")
        self._environment |= dict.fromkeys(
            ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{seconds} +0000"
        )
        tree = self._must("write-tree")
        self._check_paths(parent, tree)
        return self._must("commit-tree", tree, "-p", parent, data=message.encode())

    def changed(self, before: str, after: str) -> set[str]:
        listed = self._must("diff-tree", "-r", "-z", "--name-only", "--no-renames", before, after)
        return set(filter(None, listed.split("\0")))

    def tip_of(self, branch: str) -> str | None:
        """On the remote."""
        return self._must("ls-remote", "--", self._url, _ref(branch)).partition("\t")[0] or None

    def move(self, branch: str, old: str, new: str) -> None:
        """Only if the remote's branch is at `old`. An empty `old` creates it; `new`, deletes it."""
        ref = _ref(branch)
        lease = f"--force-with-lease={ref}:{old}"
        self._must("push", "--porcelain", lease, "--", self._url, f"{new}:{ref}")

    def _check_paths(self, before: str, after: str) -> None:
        """By what git made of the patch, which is not always what its headers seem to say."""
        listed = self._must("diff-tree", "-r", "-z", "--no-renames", before, after).split("\0")
        for change, path in zip(listed[::2], listed[1::2], strict=False):
            if any(mode not in _PLAIN_MODES for mode in change.removeprefix(":").split()[:2]):
                raise Refused("it changes a symbolic link or a submodule, which is never pushed")
            if _GUARDED.search(path):
                raise Refused("it changes the settings of CI or of git, which are never pushed")

    def _must(self, *words: str, data: bytes = b"") -> str:
        output = self._run(*words, data=data)
        if output is None:
            raise InDoubt(f"git {words[0]} failed")
        return _line(output)

    def _run(self, *words: str, data: bytes = b"") -> bytes | None:
        """None if it fails. What git says of that is dropped: it can quote the server."""
        try:
            done = subprocess.run(
                ["git", *words],
                env=self._environment,
                cwd=self._folder,
                input=data,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise InDoubt(f"git {words[0]} took more than {_SECONDS} s") from None
        if words[0] == "push" and b"[remote rejected]" in done.stdout:
            raise Refused("the remote rejected the push; a rule may protect that branch name")
        return None if done.returncode else done.stdout


def _ref(branch: str) -> str:
    if not branch.startswith(BRANCH_PREFIX):
        raise Refused(f"only branches under {BRANCH_PREFIX} are written")
    return f"refs/heads/{branch}"


def _line(output: bytes) -> str:
    return output.decode(errors="replace").removesuffix("\n")
