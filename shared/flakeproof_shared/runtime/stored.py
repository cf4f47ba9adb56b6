"""Reading and removing a stream's messages without a consumer."""

import json

from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError

_ALREADY_GONE = (10043, 10057)


def is_cluster(js: JetStreamContext) -> bool:
    return "cluster" in js._nc._server_info


def is_fragile(js: JetStreamContext) -> bool:
    """A restarted server of an early cluster replays its log wrongly, and loses messages.

    It takes any purge for one of the whole stream, and miscounts after a dropped duplicate.
    """
    version = js._nc.connected_server_version
    return is_cluster(js) and (version.major, version.minor, version.patch) < (2, 10, 22)


async def next_stored(
    js: JetStreamContext, stream: str, start: int, subject: str = ">"
) -> api.RawStreamMsg | None:
    """The first message on the subject whose sequence is at least `start`."""
    try:
        return await js.get_msg(stream, max(start, 1), subject, next=True)
    except NotFoundError:
        return None


async def remove(js: JetStreamContext, stream: str, sequence: int) -> None:
    """The client's `delete_msg` has the server overwrite the message on disk first."""
    request = json.dumps({"seq": sequence, "no_erase": True}).encode()
    try:
        await js._api_request(f"$JS.API.STREAM.MSG.DELETE.{stream}", request)
    except APIError as error:
        if error.err_code not in _ALREADY_GONE:
            raise


async def remove_all(
    js: JetStreamContext, stream: str, subject: str | None = None, before: int | None = None
) -> None:
    if not is_fragile(js):
        await js.purge_stream(stream, seq=before, subject=subject)
        return
    sequence = 0
    while found := await next_stored(js, stream, sequence + 1, subject or ">"):
        if (sequence := found.seq or 0) >= (before or sequence + 1):
            return
        await remove(js, stream, sequence)
