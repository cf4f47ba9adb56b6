"""Which repository and run a command is about: flags, then settings, then CI and git."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from flakeproof.ci.detect import Detected, detect
from flakeproof.run_folders import codeowners_in
from flakeproof_shared.messages.runs import RunDetails
from flakeproof_shared.settings import Settings, load_settings
from flakeproof_shared.subjects import as_repo, checked_repo


class Context(NamedTuple):
    settings: Settings
    repo: str
    flags: RunDetails
    found: Detected

    def detected(self, reports: Sequence[Path] = ()) -> RunDetails:
        owners = RunDetails(codeowners=codeowners_in(Path()))
        return owners.overridden_by(self.found.details(reports))


def context_of(args: argparse.Namespace) -> Context:
    given = vars(args)
    settings = load_settings(data_dir=args.data_dir, url=given.get("url"), repo=args.repo)
    found = detect(os.environ, Path())
    repo = checked_repo(settings.repo or found.repo or as_repo(Path.cwd().name or "_"))
    return Context(settings, repo, RunDetails.from_fields(given), found)
