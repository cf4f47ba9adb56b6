"""Ids that anyone holding the raw text can compute, and that reveal none of it."""

import re
from functools import lru_cache
from hashlib import blake2b

ID_BYTES = 8


def digest(*parts: str) -> str:
    """64 bits, as 16 hexadecimal digits. The personalisation is the version of every id."""
    text = "\0".join(parts).encode(errors="surrogatepass")
    return blake2b(text, digest_size=ID_BYTES, person=b"flakeproof.1").hexdigest()


@lru_cache(maxsize=1 << 17)
def id_of_test(name: str) -> str:
    """`name` is the whole name: `classname::name` from a report, or an event's as it is."""
    return digest(name)


def is_id(name: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{16}", name))


def is_commit_hash(text: str) -> bool:
    """Git cannot take one for an option or a range."""
    return bool(re.fullmatch("[0-9a-fA-F]{7,64}", text))
