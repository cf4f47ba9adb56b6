"""Large payloads, in the Object Store's own format.

The client's `get` needs a consumer and can wait for ever on it, and its `put` and `delete` purge,
which is not safe on every cluster.
"""

import asyncio
import json
import re
import zlib
from base64 import urlsafe_b64encode
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from tempfile import TemporaryFile
from typing import IO, Any
from uuid import uuid4

import nats.errors
from nats.js import JetStreamContext
from nats.js.errors import NotFoundError

from flakeproof_shared.errors import BadInput
from flakeproof_shared.runtime import headroom
from flakeproof_shared.runtime.stored import next_stored, remove_all

_CHUNK_BYTES = 512 << 10
# A stream's new leader may answer before it has caught up.
_LOOKS = (0, 0.5, 1.5)


class Released(Exception):
    """The message's object has been freed, so the message was handled before."""


class Damaged(BadInput):
    def __init__(self, stored: IO[bytes]) -> None:
        super().__init__("its object is damaged and cannot be decompressed; it is kept as stored")
        self.stored = stored


@dataclass(frozen=True)
class Bucket:
    js: JetStreamContext
    name: str
    is_packed: bool
    """Whether each chunk is compressed."""

    @property
    def stream(self) -> str:
        return f"OBJ_{self.name}"

    async def put(self, body: IO[bytes], size: int) -> str:
        """Return the new object's name."""
        await headroom.claim(self.js, self.stream, size)
        name, content, stored, chunks = uuid4().hex, sha256(), 0, 0
        try:
            while chunk := body.read(_CHUNK_BYTES):
                chunk = zlib.compress(chunk, level=1) if self.is_packed else chunk
                content.update(chunk)
                stored, chunks = stored + len(chunk), chunks + 1
                await self.js.publish(self._chunks(name), chunk)
            digest = f"SHA-256={urlsafe_b64encode(content.digest()).decode()}"
            await self._describe(name, nuid=name, size=stored, chunks=chunks, digest=digest)
        except nats.errors.Error:
            with suppress(nats.errors.Error):
                await remove_all(self.js, self.stream, self._chunks(name))
            raise
        return name

    async def get(self, name: str) -> IO[bytes]:
        for pause in _LOOKS:
            await asyncio.sleep(pause)
            try:
                if file := await self._download(name):
                    return file
            except zlib.error:
                raise Damaged(await replace(self, is_packed=False).get(name)) from None
        raise BadInput(f"the header Flakeproof-Object names no object in the bucket {self.name}")

    async def delete(self, name: str) -> None:
        """One that cannot be freed now is left to `trimming`."""
        with suppress(nats.errors.Error):
            if about := await self._about(name):
                await remove_all(self.js, self.stream, self._chunks(about["nuid"]))
                await self._describe(name, nuid=about["nuid"], size=0, chunks=0, deleted=True)

    async def _download(self, name: str) -> IO[bytes] | None:
        if not (about := await self._about(name)):
            return None
        if about.get("deleted"):
            # A name that is not random may have been given to two different bodies.
            if not re.fullmatch("[0-9a-f]{32}", name):
                raise BadInput("another message has used its object's name")
            raise Released
        chunks, start, left = self._chunks(about["nuid"]), 1, about["size"]
        with ExitStack() as unless_whole:
            file = unless_whole.enter_context(TemporaryFile())
            while left > 0:
                if not (chunk := await next_stored(self.js, self.stream, start, chunks)):
                    return None
                data = chunk.data or b""
                file.write(zlib.decompress(data) if self.is_packed else data)
                start, left = (chunk.seq or 0) + 1, left - len(data)
            file.seek(0)
            unless_whole.pop_all()
        return file

    async def _about(self, name: str) -> dict[str, Any] | None:
        """A sender wrote it. Its `nuid` becomes part of a subject, where `>` would match all."""
        with suppress(NotFoundError, ValueError, LookupError, TypeError, AttributeError):
            stored = await self.js.get_last_msg(self.stream, self._description(name))
            about: dict[str, Any] = json.loads(stored.data or b"")
            if about["nuid"].isalnum() and about["size"] >= 0:
                return about
        return None

    async def _describe(self, name: str, **about: object) -> None:
        body = json.dumps({"name": name, "bucket": self.name, **about}).encode()
        await self.js.publish(self._description(name), body, headers={"Nats-Rollup": "sub"})

    def _chunks(self, nuid: str) -> str:
        return f"$O.{self.name}.C.{nuid}"

    def _description(self, name: str) -> str:
        return f"$O.{self.name}.M.{urlsafe_b64encode(name.encode()).decode()}"
