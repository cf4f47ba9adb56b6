"""Templates, and how they write values. All text is escaped, and shows its control characters."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlencode

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from flakeproof_api.dashboard.diffs import files_of
from flakeproof_shared.documents import is_web_address, printable
from flakeproof_shared.times import DAY

STATIC = {path.name: path.read_bytes() for path in (Path(__file__).parent / "static").iterdir()}
_UNITS = ((DAY, "d"), (3600, "h"), (60, "min"))


def render(
    template: str, status: int = 200, headers: Mapping[str, str] | None = None, /, **values: object
) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status, headers)


def url(path: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


def ago(at: datetime) -> str:
    seconds = (datetime.now(UTC) - at).total_seconds()
    if abs(seconds) > 45 * DAY:
        return f"{at.day} {at:%b %Y}"
    for size, unit in _UNITS:
        if abs(seconds) >= size:
            span = f"{int(abs(seconds) // size)} {unit}"
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "just now"


def duration(minutes: float) -> str:
    if minutes < 1:
        return f"{minutes * 60:.0f} s"
    return f"{minutes:.0f} min" if minutes < 600 else f"{minutes / 60:,.0f} h"


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.995 <= share < 1 else f"{share:.0%}"


def counted(number: int, thing: str, things: str | None = None) -> str:
    return f"{number:,} {thing if number == 1 else things or f'{thing}s'}"


def name_parts(name: str) -> tuple[str, str]:
    """What a test's name begins with, and its own part."""
    owner = name.partition("[")[0].rpartition("::")[0]
    return owner, name[len(owner) + 2 :] if owner else name


def _text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_text,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {
    "url": url,
    "static": {
        name: f"/static/{name}?v={sha256(data).hexdigest()[:12]}" for name, data in STATIC.items()
    },
}
_templates.filters |= {
    **{each.__name__: each for each in (ago, duration, percent, counted, name_parts, files_of)},
    "number": "{:,}".format,
    "first_line": lambda text: text.strip().partition("\n")[0],
    "sentence": lambda text: text[:1].upper() + text[1:],
    "without_modules": lambda text: re.sub(r"(?<!\S)[^\s\[]+::", "", text),
    "words": lambda text: text.replace("_", " "),
}
_templates.tests["web_address"] = is_web_address
