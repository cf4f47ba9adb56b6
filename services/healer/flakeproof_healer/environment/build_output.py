"""Reads what the Docker engine says while it builds an image."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from flakeproof_shared.reports.report import without_colour

MOST_OUTPUT = 8 << 20
_ENGINES_OWN = r"(?m)^( ---> |Removing intermediate |Step \d+/\d+ : |Successfully built ).*\n"


@dataclass(frozen=True)
class Built:
    image: str | None
    output: str
    step: str = ""
    """The last instruction, which failed if there is no image."""
    step_output: str = ""


def read_build(
    events: Iterator[dict[str, Any]], on_step: Callable[[str], None], containers: list[str]
) -> Built:
    pieces: list[str] = []
    image, step, step_start, size = None, "", 0, 0
    for event in events:
        text = event.get("stream") or (f"{event['error']}\n" if "error" in event else "")
        if started := re.match(r"Step \d+/\d+ : (.*)", text):
            step = " ".join(started[1].split())
            step_start = step_start if step.startswith("CMD") else len(pieces)
        elif (running := re.match(r" ---> Running in (\w+)", text)) and step.startswith("RUN"):
            containers.append(running[1])
            on_step(step)
        pieces.append(text)
        size += len(text)
        if size > 2 * MOST_OUTPUT:
            pieces, step_start, size = ["".join(pieces)[-MOST_OUTPUT:]], 0, MOST_OUTPUT
        image = event.get("aux", {}).get("ID", image)
    output = without_colour("".join(pieces))
    own = re.sub(_ENGINES_OWN, "", without_colour("".join(pieces[step_start:])))
    return Built(image, output, step, own)
