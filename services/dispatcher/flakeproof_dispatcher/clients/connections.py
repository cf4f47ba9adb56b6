"""One client for each service, so that all who call it share what is known of its rate limit."""

from functools import cached_property

from flakeproof_dispatcher.clients.github import GitHub, github_remote
from flakeproof_dispatcher.clients.http import Remote
from flakeproof_dispatcher.clients.jira import Jira
from flakeproof_dispatcher.clients.slack import Slack
from flakeproof_shared.settings import Settings


class Connections:
    """Asking for a client whose credential is not set raises BadInput."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._webhooks: dict[str, Remote] = {}

    def github(self, slug: str) -> GitHub:
        return GitHub(self._github, slug)

    def webhook(self, url: str) -> Remote:
        return self._webhooks.setdefault(url, Remote("the webhook", url, {}))

    @cached_property
    def jira(self) -> Jira:
        return Jira(self.settings)

    @cached_property
    def slack(self) -> Slack:
        return Slack(self.settings)

    @cached_property
    def _github(self) -> Remote:
        return github_remote(self.settings)
