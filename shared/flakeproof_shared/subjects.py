"""NATS subjects. Each is a prefix from here, then the repository's name as one token."""

import re

from flakeproof_shared.errors import BadInput

INCOMING = "flakeproof.in"
RESULTS = "flakeproof.in.results"
REPORT = "flakeproof.in.report"
LOG = "flakeproof.in.log"
CORRECTIONS = "flakeproof.feedback.correction"
FIXES = "flakeproof.feedback.fix"
QUARANTINES = "flakeproof.feedback.quarantine"
RUNNER_FAULTS = "flakeproof.feedback.runner"
QUESTIONS = "flakeproof.feedback.question"
DEPENDENCIES = "flakeproof.feedback.dependency"
PROOFS = "flakeproof.feedback.proof"
PULLS = "flakeproof.feedback.pull"
HINTS = "flakeproof.feedback.hint"
REVIEWS = "flakeproof.feedback.review"
LISTINGS = "flakeproof.feedback.listing"
DRAFTS = "flakeproof.feedback.draft"
RESERVE = "flakeproof.internal.reserve"
LOGS = "flakeproof.internal.log"
RUNS = "flakeproof.internal.run"
SCORED = "flakeproof.internal.scored"
REPAIRS = "flakeproof.internal.repair"
ORDERS = "flakeproof.internal.order"
KEPT = "flakeproof.internal.kept"
NAMES = "flakeproof.internal.names"
OUTBOUND = "flakeproof.internal.outbound"
PUBLIC = "flakeproof.public"
DEAD = "flakeproof.dead"
CLAIMS = "flakeproof.claim"
HEALTH = "flakeproof.health"
REDACT = "flakeproof.redact"
INSPECT = "flakeproof.inspect"

REPO_NAME = r"^[A-Za-z0-9_][A-Za-z0-9_./-]{0,199}$"


def for_repo(prefix: str, repo: str) -> str:
    # A dot would start a new token. No name holds a tilde, so the swap can be undone.
    return f"{prefix}.{checked_repo(repo).replace('.', '~')}"


def repo_of(subject: str) -> str:
    return checked_repo(subject.rpartition(".")[2].replace("~", "."))


def checked_repo(repo: str) -> str:
    if not re.fullmatch(REPO_NAME, repo):
        raise BadInput("a repository's name is up to 200 letters, digits and . _ - /")
    return repo


def as_repo(name: str) -> str:
    """The nearest name of a repository to that of a folder or a remote."""
    return re.sub(r"^\W|[^\w./-]", "_", name[:200], flags=re.ASCII)
