"""What the tools may touch. The person who starts the server chooses it, never the agent."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import anyio

from flakeproof.querying import Reader
from flakeproof_shared.errors import BadInput
from flakeproof_shared.secret_settings import SECRETS
from flakeproof_shared.settings import Settings

Answer = dict[str, Any]

_COMPLAINT = "flakeproof: "
_CLEAN_UP_SECONDS = 30


@dataclass(frozen=True)
class Workplace:
    settings: Settings
    repo: str
    folders: list[Path]
    sandbox_flags: list[str]
    allows_model_code: bool

    @property
    def is_local(self) -> bool:
        return "--sandbox=local" in self.sandbox_flags

    def reader(self) -> Reader:
        """Made for each call, so that the server may start later than the agent."""
        return Reader.of(self.settings, self.repo)

    def path(self, given: str) -> str:
        try:
            path = Path(given).resolve()
        except (ValueError, RuntimeError):
            raise BadInput("that is not a path") from None
        if not any(path.is_relative_to(folder) for folder in self.folders):
            raise BadInput(f"{given} is outside the project; `flakeproof mcp --allow DIR` adds one")
        return str(path)

    def source(self, path: str | None, text: str | None) -> tuple[str, str]:
        """The argument and the standard input of a command that reads a file or a text."""
        if (path is None) == (text is None):
            raise BadInput("give either `path` or `text`")
        return ("-", text or "") if path is None else (self.path(path), "")

    async def command(self, words: list[str], *values: str, stdin: str = "") -> Answer:
        """The JSON of one of our commands. A process of its own keeps its output apart."""
        # -P keeps the working directory, which may be any checkout, off the import path.
        line = [sys.executable, "-P", "-m", "flakeproof", *words, "--json", "--", *values]
        if any("\0" in value for value in values):
            raise BadInput("a name cannot hold a NUL character")
        env = {**os.environ, **self._variables(), "NO_COLOR": "1"}
        with TemporaryFile() as given, TemporaryFile() as out, TemporaryFile() as err:
            given.write(stdin.encode(errors="replace"))
            given.seek(0)
            process = await anyio.open_process(line, stdin=given, stdout=out, stderr=err, env=env)
            try:
                code = await process.wait()
            finally:
                if process.returncode is None:
                    # The call was cancelled. A repair removes its sandbox on SIGTERM.
                    process.terminate()
                    with anyio.move_on_after(_CLEAN_UP_SECONDS, shield=True):
                        await process.wait()
            out.seek(0)
            err.seek(0)
            printed, complaints = out.read(), err.read().decode(errors="replace")
        if code not in (0, 1) or not printed:
            _, said, reason = f"\n{complaints}".partition(f"\n{_COMPLAINT}")
            raise BadInput(
                reason.strip() if said else f"`flakeproof {words[0]}` exited with {code}"
            )
        return dict(json.loads(printed))

    def _variables(self) -> dict[str, str]:
        """The settings as they were at the start, since the agent may edit flakeproof.toml.

        Even a pattern of its own would let it spell out a secret, by what `check_pii` finds.
        """
        given = self.settings.model_dump(mode="json", exclude=set(SECRETS), exclude_defaults=True)
        return {"FLAKEPROOF_CONFIG": os.devnull} | {
            f"FLAKEPROOF_{name.upper()}": value if isinstance(value, str) else json.dumps(value)
            for name, value in {**given, "data_dir": str(self.settings.data_dir)}.items()
        }
