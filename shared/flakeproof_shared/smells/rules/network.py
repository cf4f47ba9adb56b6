"""Real hosts and fixed ports."""

import ipaddress
import re
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_shared.smells import nodes
from flakeproof_shared.smells.checks import is_meant_to_fail
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.parts import Part
from flakeproof_shared.smells.precautions import Precaution
from flakeproof_shared.syntax import text, walk

_VERB = r"(get|post|put|patch|delete|head|options|request|stream)"
_REQUESTS = {
    "python": re.compile(
        rf"(requests|httpx|aiohttp|urllib3)\.(\w+\(\)\.)?({_VERB}|ws_connect)|"
        r"(.*\.)?(urlopen|urlretrieve|HTTPS?Connection)|websockets?\.(connect|create_connection)|"
        r"socket\.(create_connection|gethostbyname|getaddrinfo|socket\(\)\.connect(_ex)?)|"
        r"smtplib\.SMTP(_SSL)?|ftplib\.FTP|asyncio\.open_connection|pandas\.read_\w+"
    ),
    "java": re.compile(
        r"new (java\.net\.)?(Socket|Socket\(\)\.connect)|.*\.(openConnection|openStream)|"
        r".*\.(Jsoup\.connect|InetAddress\.get(All)?ByName)|.*\.(get|post)For(Object|Entity)|"
        rf"(.*\.)?(RestAssured|Unirest|given\(\).*|when\(\))\.{_VERB}|.*[tT]emplate(\(\))?\.exchange|"
        r".*([cC]lient\w*(\(\))?|build\(\))\.(send(Async)?|execute|newCall)"
    ),
    "javascript": re.compile(
        rf"((window|global|globalThis)\.)?fetch|(axios|got|ky|superagent|needle)(\.{_VERB})?|"
        rf"(https?|cy|undici|(page\.)?request|(request|supertest|axios\.create)\(\))\.{_VERB}|"
        r"new (WebSocket|EventSource)|"
        r"(net|tls)\.(connect|createConnection)|dns\.(promises\.)?(lookup|resolve\w*)"
    ),
}
_VISITS = re.compile(
    r"(?i).*(page\w*\.(goto|navigate)|driver(\(\))?\.get|navigate\(\)\.to|Selenide\.open)|cy\.visit|browser\.(get|url)"
)
_METHODS = re.compile(
    rf"{_VERB}|(?i:.*(connect|socket|open|url|byname).*)|goto|navigate|to|visit|getaddrinfo|SMTP.*|"
    r"FTP|read_\w+|.*For(Object|Entity)|exchange|send(Async)?|execute|newCall|fetch|axios|got|ky|"
    r"superagent|needle|EventSource|lookup|resolve\w*"
)
_MOCKED = re.compile(
    rb"\b(responses\.|aioresponses|respx|httpretty|pook|vcr|betamax|cassette|mocket|nock|msw)|"
    rb"(?i:(requests?|httpx?|fetch|axios)_?mock|mock_?(fetch|axios|adapter|agent|transport))|"
    rb"setupServer|setGlobalDispatcher|jasmine\.Ajax|[fF]akeServer|FakeXML|moxios|"
    rb"MockRestServiceServer|Hoverfly|\.route(FromHAR|_from_har)?\(|cy\.intercept|"
    rb"\.mount\(|transport=|\bfetch\s*=[^=]|@Mock\b|mock\(\w*(Client|Template|URL)|"
    rb"(patch|setattr|spyOn|stub\w*|mock|method)(\.object)?\(\s*[^\n]{0,80}"
    rb"(?i:request|http|url|socket|fetch|axios|session|got\b)"
)
_DIVERTED = re.compile(
    rb"\b(agent|lookup|createConnection|dispatcher|adapter|prox(y|ies))\s*[:=,}]"
)
_ADDRESS = re.compile(r"(?:(?:https?|wss?|ftp)://(?:[^/@]*@)?)?([\w.-]+)(?::(\d{1,5}))?(?:[/?#]|$)")
_BY_HOST = re.compile(r"(?i)connect|socket|byname|addrinfo|smtp|ftp|dns")
_NOWHERE = re.compile(r"(^|\.)(localhost|local|test|mock|invalid|example)$")
_ADDRESS_HOLDERS = re.compile(
    r"(.*\.|new )?(UR[LI]|Http(Get|Post|Put|Delete|Head)|Request|InetSocketAddress|baseUri|"
    r"(Async)?Client|ClientSession|axios\.create|request|supertest)\b.*"
)

_LISTENERS = re.compile(
    r"bind|listen|serve|run_app|run_simple|(start|create|make|run|launch)\w*[sS]erver|"
    r"([A-Z]\w*)?Server(Socket)?|DatagramSocket|WireMock(Rule|Extension)|TCPSite|"
    r"withFixedExposedPort|run|start|port|create|forPort"
)
_PORTS = range(1024, 65536)  # a smaller number is more often a backlog or a count
_VAGUE = {"run", "start", "port", "create", "forPort"}
_SERVERS = re.compile(r"(?i)server|app\b|uvicorn|wiremock|options\(\)")
_NO_REAL_SOCKET = re.compile(
    rb"(patch|spyOn|stub|mock)(\.object)?\([^\n]{0,80}(?i:socket|server|listen)"
)


def outside_requests(outline: Outline) -> Iterator[Node]:
    for call, host, _ in _requests(outline):
        only_parsed = "name" in call.method.lower() and host.replace(".", "").isdigit()
        if _is_outside(host) and not only_parsed:
            yield call.node


def fixed_ports(outline: Outline) -> Iterator[Node]:
    mocked = Precaution(outline, _NO_REAL_SOCKET)
    served = set()
    yield from (part.node for part in outline.of("annotation") if "DEFINED_PORT" in text(part.node))
    for call in outline.calling(_LISTENERS):
        if call.method in _VAGUE and not _SERVERS.search(_full_name(call, outline)):
            continue
        if call.method == "bind" and outline.language == "javascript":
            continue
        if call.function.name == "main" if call.function else not outline.tests:
            continue  # a program to run by hand
        port = _port(call.node, call, outline)
        # A server's class may take other numbers, and may not listen at all.
        given = nodes.arguments(call.node)
        if (
            call.method[0].isupper()
            and any(map(nodes.number, given[1:]))
            and not nodes.number(given[0])
        ):
            continue
        if port in _PORTS and not mocked.covers(call) and not is_meant_to_fail(call, outline):
            served.add(port)
            yield call.node
    for call, host, port in _requests(outline):
        # A browser test's server is started for the whole run, where the runner's settings say.
        in_browser = call.root == "cy" or _VISITS.fullmatch(call.name)
        local = host in ("localhost", "127.0.0.1") and port in _PORTS
        if local and port not in served and not in_browser:
            yield call.node


def _requests(outline: Outline) -> Iterator[tuple[Part, str, int]]:
    """Each call that really goes out, with its host and port."""
    mocked = Precaution(outline, _MOCKED)
    for call in outline.calling(_METHODS):
        if not _is_request(call, outline):
            continue
        by_host = _BY_HOST.search(f"{call.method} {call.root}")
        strings = (written for written in _strings(call, outline) if by_host or "://" in written)
        address = next(filter(None, map(_ADDRESS.match, strings)), None)
        if not address or mocked.covers(call) or outline.says(call, _DIVERTED):
            continue
        if not is_meant_to_fail(call, outline):
            port = int(address[2] or 0) or (_port(call.node, call, outline) if by_host else 0)
            yield call, address[1].lower(), port


def _is_request(call: Part, outline: Outline) -> bool:
    if outline.imports.get(call.root) == "msw":  # its `http.get` declares a mock
        return False
    names = call.name, _full_name(call, outline)
    return any(map(_REQUESTS[outline.language].fullmatch, names)) or bool(
        _VISITS.fullmatch(call.name)
    )


def _full_name(call: Part, outline: Outline) -> str:
    """`session.get` as `requests.Session().get`, where the file shows what `session` is."""
    owner = nodes.receiver(call.node)
    if not owner or owner.type in nodes.CALLS:
        return call.name
    made = outline.value(owner, call)
    for block in call.within("with"):
        for item in walk(block.node.named_children[0]):
            if text(nodes.field(item, "alias")) == text(owner):
                made = item.named_children[0]
    if made.type not in nodes.CALLS:
        return call.name
    root, dot, rest = nodes.dotted(made).partition(".")
    origin = outline.imports.get(root, root) if outline.language == "python" else root
    return f"{origin}{dot}{rest}().{call.method}"


def _strings(call: Part, outline: Outline) -> Iterator[str]:
    """Those that may be its address: given to it, or to a URL or request that it is given."""
    waiting = [call.node]
    for _ in range(40):
        if not waiting:
            return
        node = outline.value(waiting.pop(), call)
        if node == call.node or (node.type in nodes.CALLS and _holds_address(node)):
            waiting += filter(None, [nodes.receiver(node), *reversed(nodes.values(node)[:2])])
        elif node.type == "tuple":
            waiting += nodes.children(node)[:1]
        elif node.type == "object":
            pairs = [
                pair
                for pair in nodes.children(node)
                if text(nodes.field(pair, "key")) in ("url", "baseURL", "host", "hostname")
            ]
            waiting += filter(None, (nodes.field(pair, "value") for pair in pairs))
        elif written := outline.string(node, call):
            yield written


def _holds_address(call: Node) -> bool:
    return bool(_ADDRESS_HOLDERS.fullmatch(nodes.dotted(call).replace("HttpRequest", "Request")))


def _is_outside(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
        return address.is_global and not address.is_multicast
    except ValueError:
        return bool(re.search(r"\.[a-z]{2,}$", host)) and not _NOWHERE.search(host)


def _port(node: Node, user: Part, outline: Outline, depth: int = 3) -> int:
    """The first number given by position or as `port`, also inside an address."""
    for given in nodes.arguments(node) if node.type in nodes.CALLS else nodes.children(node):
        if given.type in ("keyword_argument", "pair"):
            if not re.search(r"(?i)port|addr", text(nodes.field(given, "name", "key"))):
                continue
            given = nodes.field(given, "value") or given
        elif node.type == "object" and text(given) != "port":
            continue
        if re.search(r"(?i)time|millis|size|limit", text(given)[:80]) and not nodes.children(given):
            continue
        value = outline.value(given, user)
        if (port := nodes.number(value)) is not None:
            return int(min(port, 1 << 16))
        address = value.type in ("tuple", "object") or "SocketAddress" in nodes.dotted(value)
        if address and depth and (port := _port(value, user, outline, depth - 1)):
            return port
    return 0
