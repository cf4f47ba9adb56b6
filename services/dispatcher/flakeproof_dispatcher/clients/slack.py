"""Slack's Web API, with a bot's token."""

from html import escape
from typing import Any

from flakeproof_dispatcher.clients.http import InDoubt, Later, Refused, Remote
from flakeproof_shared.documents import Block, address, as_title, printable, shortened
from flakeproof_shared.settings import Settings

_MOST_BLOCKS = 50
_PASSING = {"ratelimited", "rate_limited", "service_unavailable", "request_timeout"}
_UNSURE = {"internal_error", "fatal_error"}
_KNOWN = {
    *("channel_not_found", "not_in_channel", "is_archived", "message_not_found"),
    *("invalid_auth", "not_authed", "token_revoked", "token_expired", "missing_scope"),
}


class Slack:
    def __init__(self, settings: Settings) -> None:
        headers = {"Authorization": f"Bearer {settings.secret('slack_token').strip()}"}
        self._remote = Remote("Slack", settings.slack_url, headers)

    def post(self, channel: str, title: str, blocks: list[Block], mark: str, edit: str) -> str:
        """Returns the message's `ts`. Give one as `edit` to replace that message."""
        message = {
            "channel": channel,
            # Shown where blocks are not, such as on a phone's lock screen.
            "text": escape(as_title(title), quote=False),
            "blocks": [*map(_block, [Block(style="heading", text=title), *blocks][:_MOST_BLOCKS])],
            "metadata": {"event_type": "flakeproof_action", "event_payload": {"id": mark}},
            "parse": "none",
        }
        if edit:
            return str(self._call("POST", "chat.update", message | {"ts": edit})["ts"])
        quiet = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
        return str(self._call("POST", "chat.postMessage", message | quiet)["ts"])

    def find(self, channel: str, mark: str, since: float) -> str | None:
        query = {"channel": channel, "oldest": int(since), "include_all_metadata": True}
        while True:
            page = self._call("GET", "conversations.history", None, query | {"limit": 200})
            for message in page["messages"]:
                if message.get("metadata", {}).get("event_payload") == {"id": mark}:
                    return str(message["ts"])
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return None
            query["cursor"] = cursor

    def _call(self, verb: str, method: str, body: object, query: Any = None) -> Any:
        answer = self._remote.call(verb, f"/{method}", body, query).body
        if answer["ok"]:
            return answer
        error = answer.get("error")
        if error in _PASSING | _UNSURE:
            raise (Later if error in _PASSING else InDoubt)(f"Slack answered {error}")
        raise Refused(f"Slack answered {error if error in _KNOWN else 'with an error'}")


def _block(block: Block) -> dict[str, Any]:
    """Slack parses nothing in the text of a rich text element."""
    text = shortened(printable(block.text), 2000)
    text = {"item": "• ", "step": "• "}.get(block.style, "") + text
    element: dict[str, Any] = {"type": "text", "text": text}
    if link := address(block):
        element |= {"type": "link", "url": link}
    if block.style == "heading":
        element["style"] = {"bold": True}
    kind = "rich_text_preformatted" if block.style == "code" else "rich_text_section"
    return {"type": "rich_text", "elements": [{"type": kind, "elements": [element]}]}
