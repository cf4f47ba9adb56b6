"""Where a repository's tests run, and how that environment is built."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Repository(BaseModel):
    """A repository that the server may heal."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    url: str
    image: str | None = None
    python: str | None = None


class BuildSettings(BaseModel):
    repositories: dict[str, Repository] = {}
    sandbox: Literal["docker", "local"] | None = None
    base_image: str = "python:3.12-slim"
