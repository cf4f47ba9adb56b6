"""Which outside service a failure could not use, going by its text."""

import re
from functools import lru_cache
from typing import NamedTuple

from flakeproof_shared.messages.runs import Failure


class _Product(NamedTuple):
    kind: str
    name: str
    ports: tuple[int, ...]
    words: str


_PRODUCTS = [
    _Product("database", "PostgreSQL", (5432,), r"postgres|psycopg|asyncpg|psqlexception|npgsql"),
    _Product("database", "MySQL", (3306,), r"mysql|mariadb"),
    _Product("database", "MongoDB", (27017,), r"mongo"),
    _Product("database", "SQL Server", (1433,), r"sqlserver|mssql"),
    _Product("database", "Oracle", (1521,), r"\bora-\d{5}|oracle\.jdbc"),
    _Product("database", "Cassandra", (9042,), r"cassandra"),
    _Product("database", "Elasticsearch", (9200,), r"(?:elastic|open)search"),
    _Product("cache", "Redis", (6379,), r"redis(?!t)|jedis"),
    _Product("cache", "Memcached", (11211,), r"memcache"),
    _Product("queue", "Kafka", (9092,), r"kafka|nobrokersavailable"),
    _Product("queue", "RabbitMQ", (5671, 5672), r"rabbitmq|amqp|\bpika\b"),
    _Product("queue", "NATS", (4222,), r"\bnats\b"),
    _Product("queue", "ActiveMQ", (61616,), r"activemq"),
    _Product("queue", "SQS", (), r"\bsqs\b"),
    _Product("host", "Docker", (2375, 2376), r"docker daemon|valid docker environment"),
    _Product(
        "registry",
        "registry",
        (),
        r"\bregistry\b|\bpypi\b|artifactory|\bnexus\b|npm err|transfer artifact"
        r"|pull(?:ing)? (?:image|access|rate)|/simple/|containerfetch",
    ),
]
_WORDS = [(product, re.compile(product.words)) for product in _PRODUCTS]
_BY_PORT = {str(port): product for product in _PRODUCTS for port in product.ports}
# The gate may have put a placeholder where an address was.
_HOST = r"(?P<host><[a-z_]+:[0-9a-f]{8}>|\[[0-9a-f:]{2,40}\]|(?<![\w.-])[a-z0-9][\w.-]{0,200})"
_PORT = r"(?P<port>\d{2,5})\b"
# A password may hold @ or /, and no part of it must be taken for the host.
_LOGIN = r"(?:(?:[^\s/:]{0,200}:(?!\d+\b)\S{0,2000}|[^\s/]{0,2000})@)"
_ADDRESSES = [
    re.compile(pattern)
    for pattern in (
        rf"host=['\"]?{_HOST}['\"]?,? port={_PORT}",
        rf"server (?:at|on)(?: host)? ['\"]{_HOST}['\"](?:.{{0,120}}?port {_PORT})?",
        rf"://{_LOGIN}?{_HOST}(?::{_PORT})?",
        rf"\(['\"]{_HOST}['\"], {_PORT}",
        rf"(?:\b(?:to|tcp|reach|econn\w+|etimedout) (?:host |server )?['\"]?|\[['\"]){_HOST}"
        rf"(?:/[\w.<>:]{{0,40}})?(?::| port ){_PORT}",
        r"(?:enotfound|eai_again|unknownhostexception:|lookup|resolve host:?|host name) "
        rf"['\"]?{_HOST}(?::{_PORT})?",
        rf"{_HOST}(?<!\.py)(?<!\.js)(?<!\.ts)(?<!\.go)(?<!\.java)(?<!\.rb)(?<!\.rs):{_PORT}(?!:\d)",
    )
]
_HELP_LINK = re.compile(r"(?:background on this error at|see|more information \w+):? https?://\S+")
_CAUSE = re.compile(r"\n(?:Caused by: |E {3})(\S.*)")
_LOOPBACK = re.compile(r"localhost|127\.[\d.]+|0\.0\.0\.0|\[::1?\]")
_ZEROS = str.maketrans("123456789", "0" * 9)
_FIRST_EPHEMERAL_PORT = 32768


def endpoint_of(failure: Failure) -> tuple[str, str, str] | None:
    """Its kind, product and address, each of which may be empty. None if nothing was out of reach.

    An assertion or a missing name is never about a service, whatever words it quotes.
    """
    if failure.symptom not in ("network", "timeout", "infra"):
        return None
    causes = "\n".join(_CAUSE.findall(f"\n{failure.trace}")[-3:])
    found = _named_in(f"{failure.message}\n{causes}"[:2000].lower())
    # Most time-outs are a test's own, and a full disk is no service.
    is_outside = failure.symptom == "network" or (found and found[1] not in ("", "registry"))
    return found if is_outside else None


@lru_cache(maxsize=1024)
def _places_in(text: str) -> tuple[slice, slice, _Product | None]:
    """Where the host and the port are, and the product that the words name."""
    matches = (found for pattern in _ADDRESSES for found in pattern.finditer(text))
    address = next((found for found in matches if not found["host"].isdecimal()), None)
    host, port = (slice(*address.span(name)) if address else slice(0) for name in ("host", "port"))
    return host, port, next((product for product, words in _WORDS if words.search(text)), None)


def _named_in(text: str) -> tuple[str, str, str] | None:
    text = _HELP_LINK.sub("", text) if "http" in text else text
    # No pattern tells one digit from another, and most texts of an outage differ only in those.
    of_host, of_port, worded = _places_in(text.translate(_ZEROS))
    host, port = text[of_host].rstrip("."), text[of_port]
    product = _BY_PORT.get(port) or worded
    host = "localhost" if _LOOPBACK.fullmatch(host) else host
    if host.startswith("<"):
        host = host[:-9].upper() + host[-9:]
    if port in ("80", "443") or _BY_PORT.get(port):
        port = ""
    elif port and int(port) >= _FIRST_EPHEMERAL_PORT:
        # A container's port changes from run to run. Any other such server is the test's own.
        if host == "localhost" and not product:
            return None
        port = ""
    where = f"{host}:{port}" if port else host
    return (product.kind, product.name, where) if product else ("host", "", where)
