"""Names in prose, such as a ticket's, found by a language model that is already on this machine."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from flakeproof_shared.errors import BadInput
from flakeproof_shared.redaction import PLACEHOLDER

# A model takes class and package names for people, so it never sees code or a trace.
_NOT_PROSE = re.compile(
    r"^```(?s:.*?)(?:^```|\Z)|`[^`\n]+`"
    r"|^(?: {4}|\t|E  )(?![ \t]*(?:[-*]|\d+\.) ).*"
    r'|^[ \t]*(?:at \S+(?: \(|[(:])|File "|Traceback |Caused by: |[\w.$]+(?:Error|Exception)\b).*'
    rf"|{PLACEHOLDER.pattern}|(?<!\S)\S*?\w(?:[_/\\]|::|\.[a-z])\S+",
    re.MULTILINE,
)
_PARAGRAPH = re.compile(r"\S.*(?:\n.*\S.*)*")
_OVERLAP_TOKENS = 32


class NameModel:
    def __init__(self, model: str | None) -> None:
        if not model:
            raise BadInput("names in prose need a model: set redaction.prose_model")
        try:
            transformers, hub = import_module("transformers"), import_module("huggingface_hub")
        except ImportError:
            raise BadInput("names in prose need the extra: pip install '.[prose]'") from None
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            folder = Path(model).expanduser()
            if not folder.is_dir():
                folder = Path(hub.snapshot_download(model, local_files_only=True))
            self._tag = transformers.pipeline(
                "token-classification",
                str(folder),
                aggregation_strategy="first",
                stride=_OVERLAP_TOKENS,
                trust_remote_code=False,
            )
        except (OSError, ValueError):
            raise BadInput(
                f"redaction.prose_model: {model} is no model in a folder or in the Hugging Face "
                "cache; fetch it first with `hf download`"
            ) from None
        if not any(map(_is_person, self._tag.model.config.id2label.values())):
            raise BadInput(f"redaction.prose_model: {model} has no label for people")

    def names(self, text: str) -> Iterator[tuple[int, int]]:
        """Where each name starts and ends, in order."""
        prose = _NOT_PROSE.sub(lambda found: " " * len(found[0]), text)
        # The tokeniser refuses the surrogates that stand for bytes which were not UTF-8.
        for paragraph in _PARAGRAPH.finditer(prose.encode(errors="replace").decode()):
            for entity in self._tag(paragraph[0]):
                if _is_person(entity["entity_group"]):
                    start, end = (paragraph.start() + entity[edge] for edge in ("start", "end"))
                    # A name may wrap, or stand either side of something that was blanked.
                    for part in re.compile(r"\S+(?: \S+)*").finditer(prose, start, end):
                        yield part.span()


def _is_person(label: str) -> bool:
    return label.upper().rpartition("-")[2] in ("PER", "PERSON")
