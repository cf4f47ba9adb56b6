"""Where pull requests, tickets and notifications go."""

from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, model_validator

GITHUB_REPO = r"^[A-Za-z0-9][\w.-]*/\.?[\w-][\w.-]*$"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def checked_url(url: str) -> str:
    parts = urlsplit(url)
    if not parts.hostname or parts.username is not None:
        raise ValueError("an address needs a host, and holds no credentials")
    if parts.scheme != "https" and not (parts.scheme == "http" and is_loopback(url)):
        raise ValueError("an address must begin with https://, unless it is on loopback")
    return url


_Url = Annotated[str, AfterValidator(checked_url)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Destinations(_Table):
    """Where one repository's actions go."""

    github: str | None = Field(default=None, pattern=GITHUB_REPO)
    """Its `owner/name` there."""
    tickets: Literal["github", "jira"] | None = None
    jira_project: str | None = Field(default=None, pattern=r"^[A-Z][A-Z0-9_]*$")
    jira_issue_type: str = "Bug"
    comments: bool = True
    fetch: bool = False
    """Fetch the logs and reports of finished runs from GitHub Actions."""
    artifacts: list[str] = ["*test*", "*junit*", "*report*", "*result*"]
    reruns: int = Field(default=2, ge=0, le=10)
    reruns_per_day: int = Field(default=20, ge=0)
    rerun_webhook: _Url | None = None
    local_proofs: bool = False
    """Open pull requests from proofs in the local sandbox too."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.github and (self.fetch or self.tickets == "github"):
            raise ValueError("`github` must name the repository")
        if self.tickets == "jira" and not self.jira_project:
            raise ValueError("tickets in Jira need `jira_project`")
        return self


class Route(_Table):
    """Who is told, of what."""

    owners: list[str] = []
    """As CODEOWNERS names them. With none, it gets what no other route takes."""
    repos: list[str] = []
    slack: str | None = Field(default=None, pattern=r"^[CGD][A-Z0-9]{2,}$")
    """A channel's id."""
    webhook: _Url | None = None
    escalations: bool = False
    """Also tell it of every review that has waited too long."""


class DispatchSettings(BaseModel):
    dispatch: dict[str, Destinations] = {}
    notify: dict[str, Route] = {}
    github_url: _Url = "https://api.github.com"
    jira_url: _Url | None = None
    jira_user: str | None = None
    slack_url: _Url = "https://slack.com/api"
    incident_query: str | None = None
    """JQL for the issues that the incident index holds."""
    root_cause_field: str | None = None
    settle_seconds: float = Field(default=60, ge=0)
    audit_days: float = Field(default=400, ge=60)
    escalate_hours: float = Field(default=24, gt=0)
    digest_hour: int = Field(default=2, ge=0, le=23)

    github_token: SecretStr | None = None
    jira_token: SecretStr | None = None
    slack_token: SecretStr | None = None
    webhook_secret: SecretStr | None = None

    def destinations(self, repo: str) -> Destinations:
        return self.dispatch.get(repo) or Destinations()
