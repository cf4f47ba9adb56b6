"""Where a run comes from. In doubt, it is new code, and off the default branch."""

import hashlib
import platform
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from flakeproof.ci.build import Build, Variables
from flakeproof.ci.git import Checkout, Commit
from flakeproof.ci.systems import SYSTEMS
from flakeproof_shared.messages.runs import RunDetails
from flakeproof_shared.subjects import as_repo

MAX_CHANGED_FILES = 5000
_MAX_ATTEMPT = 10_000
_LABEL_CHARS = 1000
_MESSAGE_CHARS = 10_000


@dataclass(frozen=True)
class Detected:
    system: str | None
    repo: str | None
    _build: Build | None
    _git: Checkout

    def details(self, outputs: Iterable[Path] = ()) -> RunDetails:
        """What is known now. `outputs`, such as the tests' reports, are no change to the code."""
        if self._build:
            return _details(_in_ci(self._build, self._git))
        return _details(_outside_ci(self._git, outputs)) if self._git.root else RunDetails()


def detect(environ: Mapping[str, str], checkout: Path) -> Detected:
    git, variables = Checkout(checkout, environ), Variables(environ)
    for system, read in SYSTEMS.items():
        if build := read(variables):
            return Detected(system, _repo(build.repo or git.repo()), build, git)
    return Detected(None, _repo(git.repo()) if git.root else None, None, git)


def _in_ci(build: Build, git: Checkout) -> dict[str, Any]:
    build = replace(build, commit=_sha(build.commit), previous=_sha(build.previous))
    head, request = git.head, build.pull_request
    if head.sha == build.unrelated_commit != build.commit:
        head = Commit()
    commit, branch = head.sha or build.commit, _branch(build, git)
    expected = _is_expected(head, build)
    if not expected:
        # The job checked out something else. It is the same code only while both stay the same.
        branch += f"@{build.commit[:12]}"
    queued = re.match(r"gh-readonly-queue/.+/pr-(\d+)-", branch)
    return {
        "run_id": build.run_id,
        "attempt": build.attempt and min(build.attempt, _MAX_ATTEMPT),
        "job": build.job,
        "variant": build.variant or _machine(),
        "commit": commit,
        "branch": branch,
        "pull_request": request.number if request else queued and queued[1],
        "fork": request.fork if request else build.fork or None,
        "commit_message": _message(head, build, git),
        "changed_files": _changed(head, build, git) if head.sha and expected else None,
    }


def _outside_ci(git: Checkout, outputs: Iterable[Path]) -> dict[str, Any]:
    head, branch, edits = git.head, git.branch(), git.uncommitted(outputs)
    if edits is None or edits or not head.sha:
        # With no commit, no other run counts as the same code.
        branch = f"uncommitted/{branch or 'unknown'}"
        return {"branch": branch, "variant": _machine(), "changed_files": edits}
    return {
        "commit": head.sha,
        "branch": branch or _detached(head.sha),
        "variant": _machine(),
        "commit_message": head.message,
        "changed_files": _changed(head, Build(), git),
    }


def _branch(build: Build, git: Checkout) -> str:
    if request := build.pull_request:
        return f"{'merge-queue' if request.queued else 'pull'}/{request.number or 'unknown'}"
    if build.tag:
        return f"tags/{build.tag}"
    named = re.sub(r"^refs/(heads/(?!refs/))?", "", build.ref)
    return named or git.branch() or _detached(git.head.sha or build.commit)


def _detached(commit: str) -> str:
    return f"detached/{commit[:12] or 'unknown'}"


def _is_expected(head: Commit, build: Build) -> bool:
    """Whether the checkout is what the system means to test, or a merge of its pull request."""
    if not head.sha or not build.commit or head.sha == build.commit:
        return True
    request = build.pull_request
    return bool(request and {head.sha, *head.parents} & {build.commit, request.tip})


def _message(head: Commit, build: Build, git: Checkout) -> str:
    request = build.pull_request
    # The merge that a system makes of a pull request says nothing of the change.
    written = git.commit(request.tip).message if request and request.tip in head.parents else ""
    return written or head.message or build.message


def _changed(head: Commit, build: Build, git: Checkout) -> list[str]:
    request = build.pull_request
    if request is None:
        before = [build.previous] if build.previous not in ("", head.sha) else head.parents
        return git.changed(f"{before[0]}..{head.sha}") if before else []
    if head.parents[1:] == (request.tip,):
        return git.changed(f"{head.parents[0]}..{head.sha}")
    return git.changed(f"{request.base}...{head.sha}") if request.base else []


def _sha(text: str) -> str:
    """Systems write `HEAD`, or a row of zeros, for a commit that they do not know."""
    return text.lower() if re.fullmatch(r"(?!0+$)[0-9a-fA-F]{4,64}", text) else ""


def _machine() -> str:
    return f"{platform.system()} {platform.machine()}"


def _repo(name: str) -> str | None:
    return as_repo(name) or None


def _details(found: dict[str, Any]) -> RunDetails:
    fields = {
        key: _label(value) if isinstance(value, str) else value for key, value in found.items()
    }
    message = found.get("commit_message", "")[:_MESSAGE_CHARS]
    fields["commit_message"] = message.encode(errors="replace").decode().strip()
    fields["changed_files"] = (found["changed_files"] or [])[:MAX_CHANGED_FILES] or None
    return RunDetails.from_fields(fields)


def _label(text: str) -> str:
    """One short line. Names that differ only past the limit still differ."""
    text = re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "\ufffd", text)
    if len(text) <= _LABEL_CHARS:
        return text
    return f"{text[:200].rpartition(' ')[0]} {hashlib.sha256(text.encode()).hexdigest()[:12]}"
