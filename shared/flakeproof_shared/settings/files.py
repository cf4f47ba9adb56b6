"""flakeproof.toml, and how much it may say.

The one in the working directory may have come with a stranger's checkout or pull request. It may
set only what cannot send a secret elsewhere, weaken redaction, spend more, or run code.
"""

import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from flakeproof_shared.errors import BadInput
from flakeproof_shared.private_files import private_folder
from flakeproof_shared.secret_settings import SECRETS
from flakeproof_shared.settings.models import Budgets

_VARIABLE = "FLAKEPROOF_CONFIG"
_NEARBY = Path("flakeproof.toml")
_MOST_BYTES = 1 << 20

_ANY_VALUE = (
    *("repo", "default_branches", "quarantine", "environment", "redaction.patterns"),
    *("repair_seconds", "build_seconds", "build_test_seconds"),
)


def _at_most(limit: float) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, int | float) and value <= limit


_HARMLESS: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(_ANY_VALUE, lambda _: True),
    "autonomy": lambda value: value in ("manual", "gated"),
    "sandbox": lambda value: value == "docker",
    **{f"budgets.{name}": _at_most(dollars) for name, dollars in Budgets()},
}
"""A setting that is not here, such as a new one, is the operator's alone."""


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "flakeproof"


def read_file(known: Mapping[str, object]) -> dict[str, Any]:
    named = os.environ.get(_VARIABLE)
    if not named and not _NEARBY.is_file():
        return {}
    path = Path(named or _NEARBY)
    content = _content(path)
    try:
        values = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: {error}") from None
    for name in values:
        if name in SECRETS:
            raise BadInput(f"{path}: {name} is a secret; set {SECRETS[name]} instead")
        if name not in known:
            raise BadInput(f"{path}: {name[:40]!r} is not a setting")
    if not named and (refused := [*_powerful(values)]) and not _is_adopted(content):
        raise BadInput(
            f"{path} may have come with a checkout, so it cannot set {', '.join(refused)} like "
            f"that. Use FLAKEPROOF_* variables, or name a file that you trust in {_VARIABLE}"
        )
    return values


def adopt_file() -> None:
    """A server's file is its operator's. Until it changes, it is so for their commands too."""
    if not os.environ.get(_VARIABLE) and _NEARBY.is_file():
        os.environ[_VARIABLE] = str(_NEARBY.absolute())
        mark = _mark(_content(_NEARBY))
        with suppress(OSError):  # A service may have no home to write in.
            private_folder(state_folder())
            private_folder(mark.parent)
            mark.touch()


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error}") from None
    if len(content) > _MOST_BYTES:
        raise BadInput(f"{path} is larger than the limit of {_MOST_BYTES >> 20} MiB")
    return content


def _is_adopted(content: bytes) -> bool:
    """Some CI jobs have their home in the checkout, which could then bring its own mark."""
    mark = _mark(content)
    is_inside = any(folder.resolve() == Path.cwd() for folder in mark.absolute().parents)
    return mark.exists() and not is_inside


def _mark(content: bytes) -> Path:
    return state_folder() / "adopted" / sha256(bytes(Path.cwd()) + b"\0" + content).hexdigest()


def _powerful(values: Mapping[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        settings = {name: value}
        if name in ("redaction", "budgets") and isinstance(value, dict):
            settings = {f"{name}.{key[:40]}": each for key, each in value.items()}
        for setting, given in settings.items():
            if setting not in _HARMLESS or not _HARMLESS[setting](given):
                yield setting
