"""Where a repository's tests run, and how that environment is built."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

EcosystemName = Literal["python", "maven", "gradle", "javascript", "go", "rust", "c"]
DEBIAN_PACKAGE = r"^[a-z0-9][a-z0-9+.-]+$"

# No `@` and no query, so no password or token: a repository's own code can read these.
_Address = Annotated[str, Field(pattern=r"^https?://[\w.:/~%+\[\]-]+$")]
_Line = Annotated[str, Field(pattern=r"^[^\x00-\x1f]*$")]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Repository(_Table):
    """A repository that the server may heal."""

    url: str
    image: str | None = None
    python: str | None = None


class Mirrors(_Table):
    debian: _Address | None = None
    conda: _Address | None = None
    pypi: _Address | None = None
    npm: _Address | None = None
    maven: _Address | None = None
    go: _Address | None = None
    crates: _Address | None = None
    playwright: _Address | None = None


class OwnEnvironment(_Table):
    """What a repository says about itself, in its flakeproof.toml. It outranks every guess."""

    ecosystem: EcosystemName | None = None
    folder: _Line | None = None
    version: Annotated[str, Field(pattern=r"^[0-9]{1,3}(\.[0-9]{1,3})?$")] | None = None
    system: list[Annotated[str, Field(pattern=DEBIAN_PACKAGE)]] = []
    variables: dict[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], _Line] = {}
    install: list[_Line] = []
    test: _Line | None = None


class BuildSettings(BaseModel):
    repositories: dict[str, Repository] = {}
    sandbox: Literal["docker", "local"] | None = None
    base_image: str = "python:3.12-slim"
    build_network: str | None = None
    build_proxy: _Address | None = None
    ca_bundle: Path | None = None
    mirrors: Mirrors = Mirrors()
    build_seconds: float = Field(default=1800, gt=0)
    build_test_seconds: int = Field(default=600, ge=1)
    build_memory_megabytes: int = Field(default=4096, ge=64)
    build_disk_megabytes: int = Field(default=20_000, ge=1)
    build_model_attempts: int = Field(default=3, ge=0)
    build_model_steps: int = Field(default=40, ge=1)
    environments_kept: int = Field(default=30, ge=1)
    environment_days: float = Field(default=14, gt=0)
    environment: OwnEnvironment = OwnEnvironment()
    """Builds read it from the repository itself. It is here so that one file can hold both."""
