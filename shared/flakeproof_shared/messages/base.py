"""What all messages have in common."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from flakeproof_shared import subjects
from flakeproof_shared.errors import BadInput, describe


class Verbatim:
    """Marks text that is useless once rewritten: the gate passes it whole or holds it."""


class Opaque:
    """Marks hashes that flakeproof made. They can hold no text, so the gate skips them."""


Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$"), Opaque]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)

    @classmethod
    def parse(cls, data: bytes | str) -> Self:
        try:
            return cls.model_validate_json(data)
        except ValidationError as error:
            raise BadInput(f"not a valid {cls.__name__}: {describe(error)}") from None

    def as_bytes(self) -> bytes:
        """The JSON that `parse` reads, without the two copies that go with `model_dump_json`."""
        return self.__pydantic_serializer__.to_json(self)


class Message(Record):
    PREFIX: ClassVar[str]

    version: Literal[1] = 1
    repo: Annotated[str, Field(pattern=subjects.REPO_NAME), Verbatim]

    @property
    def subject(self) -> str:
        return subjects.for_repo(self.PREFIX, self.repo)


class Announcement(Message):
    """News for outsiders. Its subject leads to the gate, which alone publishes it."""

    KIND: ClassVar[str]

    @property
    def subject(self) -> str:
        return subjects.for_repo(f"{subjects.OUTBOUND}.{self.KIND}", self.repo)
