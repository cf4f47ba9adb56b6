"""Settings: flags first, then FLAKEPROOF_* variables, then flakeproof.toml."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, FilePath, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from flakeproof_shared.errors import BadInput, describe
from flakeproof_shared.secret_settings import SECRETS
from flakeproof_shared.settings.building import BuildSettings
from flakeproof_shared.settings.dispatch import DispatchSettings
from flakeproof_shared.settings.files import read_file, state_folder
from flakeproof_shared.settings.models import ModelSettings


class QuarantinePolicy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    propose_at: float = Field(default=0.15, gt=0, le=1)
    builds: int = Field(default=3, ge=1)
    window_days: float = Field(default=14, gt=0)
    release_under: float = Field(default=0.05, ge=0, le=1)
    quiet_days: float = Field(default=7, ge=0)
    expiry_days: float = Field(default=30, gt=0, le=3650)
    grace_days: float = Field(default=7, ge=0, le=3650)
    most: int = Field(default=50, ge=0, le=500)
    never: list[str] = []


class RedactionPolicy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    patterns: dict[str, str] = {}
    """A team's own kinds of value, each with its RE2 pattern."""
    allow: list[str] = []
    """RE2 patterns for whole values that are left alone."""
    prose_model: str | None = None
    """A language model that finds names in prose."""


class Settings(BuildSettings, DispatchSettings, ModelSettings, BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FLAKEPROOF_", env_nested_delimiter="__", env_ignore_empty=True, frozen=True
    )

    data_dir: Path = Field(default_factory=state_folder)
    repo: str | None = None
    url: str | None = None
    token: SecretStr | None = None
    nats_url: SecretStr | None = None
    database_url: SecretStr | None = None
    placeholder_key: SecretStr | None = None
    tls_ca: FilePath | None = None
    """The authority that signed the certificates of NATS and the API, if it is a private one."""
    tls_certificate: FilePath | None = None
    """With `tls_key`, what a service serves HTTPS with."""
    tls_key: FilePath | None = None

    default_branches: list[str] = ["main", "master", "trunk"]
    quarantine: QuarantinePolicy = QuarantinePolicy()
    redaction: RedactionPolicy = RedactionPolicy()
    retention_days: float = Field(default=7, ge=1)
    stream_megabytes: int = Field(default=1024, ge=16)
    stream_replicas: int | None = Field(default=None, ge=1, le=5)
    api_requests_per_second: float = Field(default=100, gt=0, allow_inf_nan=False)
    repair_seconds: float = Field(default=600, gt=0)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        from_file = InitSettingsSource(settings_cls, read_file(settings_cls.model_fields))
        return init_settings, env_settings, from_file

    def secret(self, name: str) -> str:
        value: SecretStr | None = getattr(self, name)
        if value is None:
            raise BadInput(f"{SECRETS[name]} is not set")
        return value.get_secret_value()


def load_settings(**flags: Any) -> Settings:
    """A flag that is None was not given."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        raise BadInput(f"bad setting: {describe(error)}") from None
    except SettingsError as error:
        raise BadInput(f"bad setting: {error}; lists and tables are written as JSON") from None
