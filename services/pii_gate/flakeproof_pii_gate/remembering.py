"""Most texts come again: a test's name in every verdict, a message on its way in and out."""

from collections.abc import Sequence

from flakeproof_shared.redaction import Redactor

_MOST_CHARS = 32 << 20
_CHARS_OF_AN_ENTRY = 100


class Remembering:
    """Keeps what `redactor` made of whole texts, in memory alone. A refusal is never kept.

    Safe to share between threads: a call works on the table that it began with.
    """

    def __init__(self, redactor: Redactor, most_chars: int = _MOST_CHARS) -> None:
        self._redactor, self._most_chars = redactor, most_chars
        self._known: dict[str, str] = {}
        self._chars = 0

    def redact(self, texts: Sequence[str]) -> list[str]:
        known = self._known
        if new := list(dict.fromkeys([text for text in texts if text not in known])):
            known.update(zip(new, self._redactor.redact(new), strict=True))
            self._chars += sum(map(len, new)) + _CHARS_OF_AN_ENTRY * len(new)
            if self._chars > self._most_chars:
                self._known, self._chars = {}, 0
        return [known[text] for text in texts]
