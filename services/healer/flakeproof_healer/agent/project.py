"""The project as a model sees it: source and configuration only, with secrets masked."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from pydantic import BaseModel, Field

from flakeproof_healer.learning.changes import occurs_once
from flakeproof_healer.sandbox.archive import Archive
from flakeproof_shared.errors import BadInput
from flakeproof_shared.redaction import PLACEHOLDER, Redactor, mask_sources, unmask
from flakeproof_shared.syntax import language_of

MOST_FILE_BYTES = 400_000
_LEAST_DISTINCT = 6
_OTHER_TEXT = re.compile(
    r"\.(toml|cfg|ini|xml|json|ya?ml|properties|md|rst|txt|html?|css|vue|svelte|sql|pyi|kt)$"
)
# The gate finds a secret by its shape or its label, and in such files it may have neither.
_PRIVATE = re.compile(r"secret|credential|passw|token|private|auth|[_.-]keys?\.|(^|/)keys?\b", re.I)


class Refused(Exception):
    """A tool was used wrongly. The text goes back to the model."""


class Edit(BaseModel):
    path: str
    old: str = Field(description="Text that occurs exactly once in the file, without line numbers.")
    new: str = Field(description="What takes its place.")


class Project:
    def __init__(self, files: Archive, redactor: Redactor) -> None:
        self._files, self._redactor = files, redactor
        self.names = dict.fromkeys(filter(_is_shown, files.names()))
        self._masked: dict[str, tuple[str, dict[str, str]]] = {}

    def locate(self, path: str) -> str:
        """The archive holds no link's target and nothing from outside, whatever the path."""
        name = posixpath.normpath(path)
        if name.startswith(("/", "../")):
            raise Refused("Paths are relative to the project's root, and cannot leave it.")
        if name not in self.names:
            raise Refused("There is no such file among the project's source and configuration.")
        return name

    def source(self, name: str) -> bytes:
        """Not for the model. Empty for a file that is too large for it."""
        content = self._files.read(name) or b""
        return content if len(content) <= MOST_FILE_BYTES else b""

    def lines(self, name: str) -> list[str]:
        return [
            line.removesuffix("\r") for line in self.masked(name).removesuffix("\n").split("\n")
        ]

    def masked(self, name: str) -> str:
        if name not in self._masked:
            content = self._files.read(name) or b""
            if len(content) > MOST_FILE_BYTES:
                raise Refused(f"The file is larger than {MOST_FILE_BYTES} bytes.")
            try:
                cleared, originals = mask_sources({"": content.decode()}, self._redactor)
            except (BadInput, UnicodeDecodeError):
                raise Refused("The file is not UTF-8 text that can be redacted.") from None
            self._masked[name] = _without(originals, cleared.record.files[""]), originals
        return self._masked[name][0]

    def without_masked_values(self, log: str) -> str:
        """A test that fails may print a value without the label that gave it away in its file."""
        for _, originals in self._masked.values():
            log = _without(originals, log)
        return log

    def edited(self, edits: Sequence[Edit]) -> dict[str, str]:
        """The new text of each file that changes, still masked."""
        texts: dict[str, str] = {}
        for number, edit in enumerate(edits, 1):
            name = self.locate(edit.path)
            text, old, new = texts.get(name, self.masked(name)), edit.old, edit.new
            if "\r\n" in text and re.sub("\r?\n", "\r\n", old) in text:
                old, new = (re.sub("\r?\n", "\r\n", part) for part in (old, new))
            if not occurs_once(old, text):
                fault = "occurs more than once" if old in text else "is not in the file"
                raise Refused(f"The old text of edit {number} {fault}.")
            texts[name] = text.replace(old, new)
        changed = {name: text for name, text in texts.items() if text != self.masked(name)}
        if not changed:
            raise Refused("The edits change nothing.")
        return changed

    def unmasked(self, name: str, text: str) -> bytes:
        if _placeholders(text) - _placeholders(self.masked(name)):
            raise Refused("A placeholder may stay or move within its file, but not be copied.")
        return unmask(text, self._masked[name][1]).encode(errors="replace")


def _is_shown(name: str) -> bool:
    if "/." in f"/{name}" or not name.isprintable():
        return False
    return bool(language_of(name) or (_OTHER_TEXT.search(name) and not _PRIVATE.search(name)))


def _without(originals: Mapping[str, str], text: str) -> str:
    """Mask each value wherever else it stands, unless it could be a word of the code."""
    swaps = {
        value: placeholder
        for placeholder, value in originals.items()
        if len(value) >= _LEAST_DISTINCT and not value.replace("_", "").isalpha() and value in text
    }
    values = map(re.escape, sorted(swaps, key=len, reverse=True))
    pattern = "|".join([PLACEHOLDER.pattern, *values])
    return re.sub(pattern, lambda found: swaps.get(found[0], found[0]), text)


def _placeholders(text: str) -> Counter[str]:
    return Counter(found[0] for found in PLACEHOLDER.finditer(text))
