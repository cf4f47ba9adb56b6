"""Who is told of what, by CODEOWNERS."""

from collections.abc import Collection, Iterator

from flakeproof_dispatcher.actions import Wish
from flakeproof_dispatcher.desk import Desk
from flakeproof_shared.documents import Block, as_title
from flakeproof_shared.messages.actions import Content, Via

Channel = tuple[Via, str]
"""A Slack channel by its id, or a webhook by its route's name."""


def channels(
    desk: Desk, repo: str, owners: Collection[str], escalation: bool = False
) -> list[Channel]:
    settings, wanted = desk.settings, {owner.lower() for owner in owners}
    if desk.actions.permission("notification") == "forbidden":
        return []
    routes = {n: each for n, each in settings.notify.items() if repo in (each.repos or [repo])}
    chosen = [n for n, each in routes.items() if wanted & {owner.lower() for owner in each.owners}]
    chosen = chosen or [n for n, each in routes.items() if not each.owners and not each.escalations]
    chosen += [name for name, each in routes.items() if escalation and each.escalations]

    def of(name: str) -> Iterator[Channel]:
        if (channel := routes[name].slack) and settings.slack_token:
            yield "slack", channel
        if routes[name].webhook and settings.webhook_secret:
            yield "webhook", name

    return list(dict.fromkeys(channel for name in chosen for channel in of(name)))


def key_of(topic: str) -> str:
    """How the keys of its messages begin."""
    return f"notice {topic} "


def notice(
    repo: str, topic: str, channel: Channel, title: str, body: list[Block], settles: bool = False
) -> Wish:
    """A topic's first word is the event's type, for a webhook."""
    content = Content(
        via=channel[0],
        target=channel[1],
        title=as_title(f"{repo}: {title}"),
        blocks=body,
        details={"event": topic.partition(" ")[0]},
    )
    return Wish(repo, key_of(topic) + " ".join(channel), "notification", content, settles=settles)
