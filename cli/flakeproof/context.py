"""Which repository and run a command is about: flags, then settings, then CI and git."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from flakeproof.ci.detect import detect
from flakeproof.run_folders import codeowners_in
from flakeproof_shared.messages.runs import RunDetails
from flakeproof_shared.settings import Settings, load_settings
from flakeproof_shared.subjects import as_repo, checked_repo


class Context(NamedTuple):
    settings: Settings
    repo: str
    detected: RunDetails
    flags: RunDetails
    in_ci: bool


def context_of(args: argparse.Namespace, outputs: Sequence[Path] = ()) -> Context:
    """`outputs` are the reports, which are no change to the code."""
    given = vars(args)
    settings = load_settings(data_dir=args.data_dir, url=given.get("url"), repo=args.repo)
    found = detect(os.environ, Path(), outputs)
    repo = checked_repo(settings.repo or found.repo or as_repo(Path.cwd().name or "_"))
    detected = RunDetails(codeowners=codeowners_in(Path())).overridden_by(found.details)
    return Context(settings, repo, detected, RunDetails.from_fields(given), bool(found.system))
