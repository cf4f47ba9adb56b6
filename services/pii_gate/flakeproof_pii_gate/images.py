"""Clears an image for a prompt, as `check-pii` clears a file."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from flakeproof_pii_gate.inspection import inspect
from flakeproof_pii_gate.redactor import PresidioRedactor


@dataclass(frozen=True)
class Images:
    redactor: PresidioRedactor

    def why_held(self, image: bytes) -> str | None:
        with tempfile.TemporaryDirectory(prefix="flakeproof-") as folder:
            path = Path(folder, "image")
            path.write_bytes(image)
            report = inspect([path], self.redactor)
        if report.findings:
            return f"it shows {', '.join(sorted({found.kind for found in report.findings}))}"
        return report.incomplete[0].reason if report.incomplete else None
