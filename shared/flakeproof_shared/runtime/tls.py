"""TLS to NATS, and on a service's own port. Certificates and host names are always checked."""

import logging
import ssl
from typing import Any

from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import Settings

# Early releases of Python 3.11 log this whenever a connection that was upgraded to TLS closes.
logging.getLogger("asyncio").addFilter(lambda record: "eof_received()" not in str(record.msg))


def nats_tls(settings: Settings, url: str) -> ssl.SSLContext | None:
    """With a context, the client sends nothing to a server that offers no TLS."""
    if "tls://" not in url:
        return None
    try:
        return ssl.create_default_context(cafile=settings.tls_ca)
    except OSError as error:
        raise BadInput(f"tls_ca is not a readable PEM certificate: {error}") from None


def https(settings: Settings) -> dict[str, Any]:
    """Arguments for uvicorn."""
    certificate, key = settings.tls_certificate, settings.tls_key
    if not certificate and not key:
        return {}
    if not certificate or not key:
        raise BadInput("set both tls_certificate and tls_key, or neither")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise BadInput(f"tls_certificate and tls_key are not a pair in PEM: {error}") from None
    return {"ssl_certfile": str(certificate), "ssl_keyfile": str(key)}
