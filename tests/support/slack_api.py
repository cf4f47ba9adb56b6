"""Slack's Web API, from its reference, and a receiver of Standard Webhooks."""

import hashlib
import hmac
import time
from base64 import b64decode, b64encode

from tests.support.stand_in import StandIn, route

TOKEN = "stand-in-slack-credential"
WEBHOOK_SECRET = f"whsec_{b64encode(b'a key of twenty-four bytes').decode()}"


class SlackApi(StandIn):
    """Errors come with the status 200, apart from a rate limit's."""

    def __init__(self):
        super().__init__()
        self.messages, self.hooks = [], []

    def in_channel(self, channel):
        return [each for each in self.messages if each["channel"] == channel]

    def refusal(self, request):
        if (
            request.path.startswith("/api/")
            and request.headers["Authorization"] != f"Bearer {TOKEN}"
        ):
            return 200, {"ok": False, "error": "invalid_auth"}
        return None

    @route("POST", r"/api/chat\.(postMessage|update)")
    def write(self, request, method):
        given = request.json
        if not given["channel"].startswith("C"):
            return 200, {"ok": False, "error": "channel_not_found"}
        texts = [e for block in given["blocks"] for e in block["elements"][0]["elements"]]
        if len(given["blocks"]) > 50 or not all(each["text"] for each in texts):
            return 200, {"ok": False, "error": "invalid_blocks"}
        if method == "postMessage":
            self.messages.append(given := given | {"ts": f"{time.time():.6f}"})
        elif old := [e for e in self.in_channel(given["channel"]) if e["ts"] == given["ts"]]:
            old[0].update(given)
        else:
            return 200, {"ok": False, "error": "message_not_found"}
        return 200, {"ok": True, "channel": given["channel"], "ts": given["ts"]}

    @route("GET", r"/api/conversations\.history")
    def history(self, request):
        query = request.query
        found = [e for e in self.in_channel(query["channel"])[::-1] if e["ts"] > query["oldest"]]
        if query.get("include_all_metadata") != "true":
            found = [each | {"metadata": {}} for each in found]
        at = int(query.get("cursor", 0))
        cursor = {"next_cursor": str(at + 1) if at + 1 < len(found) else ""}
        return 200, {"ok": True, "messages": found[at : at + 1], "response_metadata": cursor}

    @route("POST", "/hook")
    def hook(self, request):
        name, at = request.headers["webhook-id"], request.headers["webhook-timestamp"]
        key = b64decode(WEBHOOK_SECRET.removeprefix("whsec_"))
        mac = hmac.new(key, b".".join([name.encode(), at.encode(), request.data]), hashlib.sha256)
        is_signed = request.headers["webhook-signature"] == f"v1,{b64encode(mac.digest()).decode()}"
        if not is_signed or abs(time.time() - int(at)) > 300:
            return 401, b""
        self.hooks.append(request.json)
        return 200, b"thanks"
