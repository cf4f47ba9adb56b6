"""What the probe saw a test change. Names in it end up in a patch, so each is checked here."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from flakeproof_healer.inside.state import FIXTURE, PARAMETER
from flakeproof_healer.inside.surroundings import LOGGER, SETTINGS


def _identifier(text: str) -> str:
    if not text.isidentifier() or len(text) > 200:
        raise ValueError("not an identifier")
    return text


Identifier = Annotated[str, AfterValidator(_identifier)]
Key = Annotated[str, Field(max_length=1000)] | int
Step = tuple[Literal["attr"], Identifier] | tuple[Literal["item"], Key]


class Reference(BaseModel):
    """A way to an object: from a module, or else from the global names of the file in question."""

    module: Annotated[str, Field(max_length=500)] | None
    steps: list[Step] = Field(max_length=40)


class Site(BaseModel):
    """A function during which a change was made."""

    file: str
    function: str
    first_line: int
    line: int | None
    role: str
    """`test`, `set-up`, or a fixture's scope and then `fixture`."""
    is_unittest: bool
    holder: Reference
    """For a file: a variable that holds its path or a folder's, and the rest of the path."""
    local: Reference | None = None
    """The same for a file, with the function's own variables too."""


class Change(BaseModel):
    id: str
    kind: Literal[
        "attr", "item", "contents", "cache", "opaque",
        "env", "cwd", "file", "logger", "setting", "module",
    ]  # fmt: skip
    key: Key | None
    existed: bool
    holder: Reference = Reference(module=None, steps=[])
    home: str | None = None
    """The project's file for the holder's module."""
    container: Literal["dict", "list", "set", "deque", "folder"] | None = None
    on_class: bool = False
    is_descriptor: bool = False
    is_import: bool = False
    was: str = ""
    """The old value's type."""
    counted_from: int | None = None
    """The next number of an `itertools.count`, before the change."""
    mock_depth: int | None = Field(None, ge=0)
    """How many of the holder's last steps are inside a mock."""
    ours: bool = True
    """False for a name that was rebound in a library."""
    sites: list[Site] = Field([], max_length=2)
    """The function that made the change, and then the test, if that is another."""
    origin: tuple[str, int] | None = None
    """The innermost line of the project that made it."""
    survives: tuple[Identifier, str, int] | None = None
    """A function of the product that should have undone it, with its file and line."""

    @model_validator(mode="after")
    def _attribute_has_a_name(self) -> Self:
        if self.kind == "attr":
            _identifier(str(self.key))
        if self.kind == "setting" and self.key not in SETTINGS:
            raise ValueError("not a setting")
        if self.kind == "logger" and str(self.key).partition(" ")[0] not in LOGGER:
            raise ValueError("not a logger's attribute")
        return self

    @property
    def address(self) -> tuple[object, ...]:
        return self.kind, self.holder.module, self.holder.steps, self.key

    @property
    def fixture(self) -> str | None:
        """The wide-scoped fixture whose object was changed."""
        return self._root(FIXTURE)

    @property
    def parameter(self) -> str | None:
        """The test's parameter whose object was changed."""
        return self._root(PARAMETER)

    def _root(self, kind: str) -> str | None:
        module = self.holder.module or ""
        name = module.removeprefix(kind)
        return name if name != module and name.isidentifier() else None

    @property
    def path(self) -> str:
        """From the holder's module to the changed value."""
        last = [] if self.key is None else [(self.kind, self.key)]
        steps = [*self.holder.steps, *last]
        return "".join(f".{key}" if kind == "attr" else f"[{key!r}]" for kind, key in steps)

    @property
    def name(self) -> str:
        key = str(self.key)
        attribute, _, logger = key.partition(" ")
        file = key.replace("../home/", "~/").replace("../tmp/", "$TMPDIR/")
        return {
            "cwd": "the working directory",
            "env": f"os.environ[{key!r}]",
            "module": f"sys.modules[{key!r}]",
            "logger": f"logging.getLogger({logger!r}).{attribute}",
            "setting": key,
            "file": f"the {self.container or 'file'} {file}",
            "cache": f"the cache of {self.holder.module}{self.path}",
        }.get(self.kind, f"{self.holder.module}{self.path}")


class Fixture(NamedTuple):
    name: str
    file: str
    function: str
    first_line: int


class Observation(BaseModel):
    changes: list[Change] = Field([], max_length=5000)
    imported: list[str] = []
    """Modules of the project that were first imported while the tests ran."""
    fixtures: list[Fixture] = []
    """The project's wide-scoped fixtures that the last test or the first uses."""
