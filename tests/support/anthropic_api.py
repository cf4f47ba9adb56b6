"""A loopback stand-in for the Messages API. It shows our side of the protocol, and no more."""

import itertools
import json
import threading
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = object()
DRIP = object()
"""An answer that never ends, a byte at a time."""

_ids = itertools.count(1)


def _message(content, stop_reason, usage):
    thinking = {"type": "thinking", "thinking": "", "signature": f"signature-{next(_ids)}"}
    return 200, {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "stand-in",
        "content": [thinking, *content],
        "stop_reason": stop_reason,
        "stop_sequence": None,
        "usage": {"input_tokens": 1000, "output_tokens": 100, **usage},
    }


def answer(content, stop_reason="end_turn", **usage):
    text = content if isinstance(content, str) else json.dumps(content)
    return _message([{"type": "text", "text": text}], stop_reason, usage)


def calls(*tools, stop_reason="tool_use", **usage):
    """Each tool is a name and its arguments."""
    content = [
        {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": arguments}
        for name, arguments in tools
    ]
    return _message(content, stop_reason, usage)


def error(status, kind, retry_after=3600):
    body = {"type": "error", "error": {"type": kind, "message": "text of the provider"}}
    return status, body, {} if retry_after is None else {"Retry-After": str(retry_after)}


@cache
def _request_type():
    from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
    from pydantic import TypeAdapter

    return TypeAdapter(MessageCreateParamsNonStreaming)


def _whole(value):
    """pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    is_sequence = hasattr(value, "__iter__") and not isinstance(value, str)
    return [_whole(item) for item in value] if is_sequence else value


def _blocks(message, kind):
    content = message["content"]
    return [] if isinstance(content, str) else [b for b in content if b["type"] == kind]


def _check(request, histories):
    """The SDK's types, and the rules that the API's manual adds to them."""
    assert _whole(_request_type().validate_python(request)) == request, "an unknown field"
    messages, unanswered = request["messages"], []
    assert messages[0]["role"] == messages[-1]["role"] == "user"
    for number, message in enumerate(messages):
        assert message["content"], "an empty message"
        assert all(block["text"].strip() for block in _blocks(message, "text")), "an empty text"
        results = _blocks(message, "tool_result")
        assert [result["tool_use_id"] for result in results] == unanswered, "a call has no result"
        assert not results or message["content"][: len(results)] == results, "results come first"
        unanswered = [call["id"] for call in _blocks(message, "tool_use")]
        if message["role"] == "assistant":
            assert message["content"][-1]["type"] != "thinking", "a turn ends in thought"
            (thinking,) = _blocks(message, "thinking")
            before = request.get("system"), request.get("tools"), messages[: number + 1]
            assert before in histories[thinking["signature"]], "an earlier turn was edited"


@contextmanager
def anthropic_api():
    """Fill `.script` with the next replies, and set `.reply` for all later ones; read `.requests`.

    A reply may be a function of the request. A request that the API would refuse gets a 400, and
    fails the test as the stand-in closes.
    """
    closing, histories, refused = threading.Event(), {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append(request)
            reply = self.reply_to(request)
            if reply is HANG:
                closing.wait()
                return
            status, body, *headers = (200, " " * 10_000) if reply is DRIP else reply
            data = json.dumps(body).encode()
            self.send_response(status)
            common = {"Content-Type": "application/json", "Content-Length": str(len(data))}
            for name, value in dict(*headers, **common).items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(ConnectionError):
                while reply is DRIP and not closing.wait(0.05):
                    self.wfile.write(b" ")
                self.wfile.write(data)

        def reply_to(self, request):
            if self.path != "/v1/messages" or self.headers["Authorization"] != "Bearer key":
                return error(401, "authentication_error")
            try:
                _check(request, histories)
            except (AssertionError, ValueError, KeyError) as fault:
                refused.append(fault)
                return error(400, "invalid_request_error")
            reply = server.script.pop(0) if server.script else server.reply
            reply = reply(request) if callable(reply) else reply
            with suppress(TypeError, LookupError):
                said = [block for block in reply[1]["content"] if block.get("text", ".").strip()]
                turns = [*request["messages"], {"role": "assistant", "content": said}]
                history = request.get("system"), request.get("tools"), turns
                histories.setdefault(reply[1]["content"][0]["signature"], []).append(history)
            return reply

        def log_message(self, *_):
            pass

    _request_type()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script, server.reply = [], [], error(500, "api_error")
        server.variables = {
            "ANTHROPIC_API_KEY": "key",
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            closing.set()
            server.shutdown()
    assert not refused, refused


@contextmanager
def model_in_reach(monkeypatch, data_dir):
    """The stand-in, with this process and its children pointed at it and at a new ledger."""
    with anthropic_api() as api:
        for name, value in {**api.variables, "FLAKEPROOF_DATA_DIR": str(data_dir)}.items():
            monkeypatch.setenv(name, value)
        yield api
