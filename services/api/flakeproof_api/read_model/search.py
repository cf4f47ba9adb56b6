"""Finds failures by their words."""

import re

from sqlalchemy import ColumnElement, Table

from flakeproof_shared.database.words import WordIndex, words_in
from flakeproof_shared.errors import BadInput

WORDS = WordIndex("failures", ("name", "message"))
_MOST_TERMS = 20


def holds_words(failures: Table, words: str) -> ColumnElement[bool]:
    """Every word or "quoted phrase" is there, the last perhaps as the start of a longer word."""
    phrases = [*filter(None, map(words_in, re.findall(r'"[^"]*"|\S+', words)))]
    if not 0 < len(phrases) <= _MOST_TERMS:
        raise BadInput(f"search for 1 to {_MOST_TERMS} words, of letters or digits")
    return WORDS.holds(failures, phrases)
