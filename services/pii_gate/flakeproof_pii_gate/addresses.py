"""E-mail addresses and public IP addresses."""

import ipaddress
import re
from collections.abc import Iterator

from flakeproof_pii_gate.findings import LETTER, Finding, Prefilter, before, ending
from flakeproof_pii_gate.numbers import recognized

_LABEL = rb"(?:[A-Za-z0-9_-]|%b)+" % LETTER
_domains = Prefilter(rb"@(?:%b\.)+(?:xn--[a-z0-9]+|(?:[A-Za-z]|%b){2,})" % (_LABEL, LETTER))
# Read backwards from the @. An apostrophe counts in o'brien, but not in b'jane.
_MAILBOX_REVERSED = re.compile(
    rb"(?:[\w.+-]|[\x80-\xbf][\xc3-\xdf]|[\x80-\xbf]{2}[\xe0\xe1\xe4-\xed]|'(?=[oOdD](?![A-Za-z])))+"
)
_LONGEST_MAILBOX = 128
_LONGEST_DOMAIN = 255
_EXTENSION = (
    rb"\.(?:png|jpe?g|gif|svg|webp|[cm]?[jt]sx?|json|css|html|ya?ml|xml|txt|log|jar|tgz|gz"
    rb"|java|kt|rb|go|patch|lock|service|socket|timer|slice)"
)
# As in jane@corp.internal.png, but not jquery@latest.min.js.
_FILE_NAMED_AFTER = re.compile(
    rb"(@.+?\.(?!min\.|tar\.|test\.|spec\.)[A-Za-z]{2,})(?:%b)+" % _EXTENSION
)
_NOT_A_DOMAIN = re.compile(
    rb"@(?:v?\d+\.[\dx]|\d(?:\.\d+)?x[.-]|\d[\da-f]{7}\.)"  # a version, a scale, an identity hash
    rb"|.*%b$" % _EXTENSION
)
_CODE_MAILBOXES = (b"git", b"hg", b"this", b"super", b"return")
_url_password = ending(rb"://[^/\s:]*:(?!\d+[/?#])\S*")


def emails(data: bytes) -> Iterator[Finding]:
    for at, end in _domains(data):
        lead = before(data, at, _LONGEST_MAILBOX)
        backwards = _MAILBOX_REVERSED.match(lead[::-1])
        mailbox = backwards[0][::-1].lstrip(b".+-") if backwards else b""
        if named := _FILE_NAMED_AFTER.fullmatch(data, at, min(end, at + _LONGEST_DOMAIN)):
            end = named.end(1)
        domain = data[at:end]
        if not mailbox or mailbox in _CODE_MAILBOXES or _NOT_A_DOMAIN.match(domain):
            continue
        if _is_url_host(lead):
            continue
        # Presidio refuses a mailbox that ends in a dot, which some providers hand out.
        if recognized("email", mailbox.rstrip(b".") + domain[:_LONGEST_DOMAIN]):
            yield Finding(at - len(mailbox), end, "EMAIL_ADDRESS")


def _is_url_host(lead: bytes) -> bool:
    """What follows `scheme://user:password@` is a host."""
    authority = _url_password(lead)
    return authority is not None and not re.search(rb"""["',;|<>]""", authority)


ip_candidates = Prefilter(
    rb"\d{1,3}(?:\.\d{1,3}){3,}"
    rb"|[23][0-9A-Fa-f]{3}:[0-9A-Fa-f]{1,4}(?:(?::[0-9A-Fa-f]{1,4}){6}"
    rb"|(?::[0-9A-Fa-f]{1,4}){0,5}::(?:[0-9A-Fa-f]{1,4}(?::[0-9A-Fa-f]{1,4}){0,5})?)"
)
_PRIVATE = [
    ipaddress.ip_network(network)
    for network in (
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16"),
        *("172.16.0.0/12", "192.168.0.0/16", "224.0.0.0/3"),
    )
]
_version_lead = ending(rb"""(?i:version|\bver|release|build)[\s"':=(]*|[A-Za-z\d]|\d\.|\w[=~<>]=""")
_VERSION_TAIL = re.compile(
    rb"[A-Za-z\d]|[-+~.](?i:final|release|jar|tar|zip|rc|beta|alpha|snap)"
    rb"|-(?:py\d|cp\d|\d+ubuntu|microsoft)"
)
_package_lead = ending(rb"[A-Za-z\d][-_./]|\d:")
_NETWORK_WORDS = re.compile(
    rb"(?i)(?<![a-z])(?:ips?|ipv4|dns|ping|tcp|udp|ssh|peer|via|dial)(?![a-z])"
    rb"|host|addr|connect|server|client|remote|forwarded|resolv|proxy|request(?!s)|login|://[^/]*$"
)
_PORT = re.compile(rb":\d{2,5}\b|\]? port ")


def ip_addresses(data: bytes) -> Iterator[Finding]:
    for start, end in ip_candidates(data):
        if data.startswith((b"127.", b"10."), start):
            continue  # Most are these, and parsing an address is slow.
        try:
            address = ipaddress.ip_address(data[start:end].decode())
        except ValueError:
            continue
        if any(address in network for network in _PRIVATE):
            continue
        lead = before(data, start, 40)
        if address.version == 4 and _is_version(address.packed, lead, data[end : end + 10]):
            continue
        if lead.endswith(b" (") and b"already satisfied: " in before(data, start, 400):
            continue  # pip, giving the installed version
        if not lead[-1:].isalnum() and recognized("ip", data[start:end]):
            yield Finding(start, end, "IP_ADDRESS")


def _is_version(parts: bytes, lead: bytes, tail: bytes) -> bool:
    """Four numbers are also a version. Small ones, or part of a file's name, need a sign."""
    if _version_lead(lead) or _VERSION_TAIL.match(tail) or parts.endswith(b"\0\0"):
        return True
    small = sum(part < 32 for part in parts)
    in_name = _package_lead(lead) or (0 in parts and tail.startswith(b"-"))
    doubtful = small == 4 or (small == 3 and 0 in parts) or (small >= 2 and in_name)
    return bool(doubtful) and not (_PORT.match(tail) or _NETWORK_WORDS.search(lead))
