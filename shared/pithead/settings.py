"""Settings, read from `PITHEAD_*` environment variables."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import AfterValidator, ByteSize, Field, TypeAdapter, ValidationError, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from pithead.errors import InputError


def has_bare_at_sign(url: str) -> bool:
    """Whether a PostgreSQL URL's password seems to go on past the @ at which SQLAlchemy ends it."""
    return bool(re.match(r"postgres[^:]*://[^:/]*:[^@]*@[^?]*@", url))


FullPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
GroupGrants = dict[str, Literal["admin"] | dict[str, Literal["viewer", "analyst", "admin"]]]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PITHEAD_", env_ignore_empty=True)

    home: FullPath = Field(
        default_factory=lambda: user_data_path("pithead"),
        description="The folder for the catalog, stored files and caches. By default `pithead` in your data folder.",
    )
    url: str | None = Field(
        default=None,
        description="The address of the server, for clients and links. By default the one running in the home.",
    )
    token: str | None = Field(
        default=None, description="The owner's API token; for a client, any token. Generated if unset."
    )
    project: str | None = Field(default=None, description="The project of a client's calls. If unset, `default`.")
    redis_url: str | None = Field(
        default=None, description="Redis 6.2 or later. If unset, `pithead up` starts its own."
    )
    database_url: str | None = Field(default=None, description="A PostgreSQL URL. If unset, SQLite in the home.")
    storage_url: str | None = Field(
        default=None, description="A folder or `s3://bucket/prefix`. If unset, in the home."
    )
    secret_key: str | None = Field(
        default=None,
        min_length=32,
        description="Random text that encrypts connections. If unset, the file `secret.key` in the home.",
    )
    long_jobs: int = Field(default=2, ge=1, description="How many long jobs each coordinator runs at once.")
    max_upload: ByteSize = Field(default=ByteSize(10 * 10**9), description="The largest upload.")
    max_memory: ByteSize | None = Field(
        default=None,
        description="Private memory past which a process is stopped. By default its slot's share of 80% of RAM.",
    )
    storage_cache: ByteSize = Field(default=ByteSize(20 * 10**9), description="The local cache of files stored in S3.")
    model_cache: ByteSize = Field(
        default=ByteSize(512 * 2**20), description="Results and models the web process keeps loaded."
    )
    query_timeout: int = Field(
        default=600, ge=1, description="The seconds that a SQL query may take, a source's or one over datasets."
    )
    audit_days: int = Field(default=400, ge=1, le=36_500, description="The days for which audit entries are kept.")
    warm_up: bool = Field(
        default=True, description="Whether `pithead up` and a worker compile every method in their idle time."
    )
    plugins: str = Field(default="", description="Modules that add algorithms, separated by commas.")
    trusted_proxy: str | None = Field(
        default=None, description="The address of a reverse proxy, whose headers are believed."
    )
    tls_certificate: FullPath | None = Field(
        default=None,
        description="A PEM file with the server's certificate, then its chain. With it, only HTTPS is served.",
    )
    tls_key: FullPath | None = Field(
        default=None, description="A PEM file with the certificate's private key. If unset, the certificate's file."
    )
    ca_file: FullPath | None = Field(
        default=None, description="For a client, a PEM file of the authority that signed the server's certificate."
    )
    oidc_issuer: str | None = Field(
        default=None, description="The issuer URL of an OpenID Connect provider. It turns on single sign-on."
    )
    oidc_client_id: str | None = Field(default=None, description="Pithead's client id at the provider.")
    oidc_client_secret: str | None = Field(default=None, description="Its secret. Unset for a public client.")
    oidc_scopes: str = Field(default="openid profile email", description="The scopes to ask for, separated by spaces.")
    oidc_groups_claim: str = Field(default="groups", description="The claim that lists a person's groups.")
    oidc_groups: Annotated[GroupGrants, NoDecode] = Field(
        default={}, description='JSON: for each group that may sign in, `"admin"` or its role in each project.'
    )
    oidc_session_hours: int = Field(
        default=12, ge=1, le=744, description="How long the session of a provider's user lasts."
    )
    oidc_token_days: int = Field(
        default=30, ge=1, le=3650, description="How long the API tokens of a provider's user work after each sign-in."
    )
    log_format: Literal["text", "json"] = Field(default="text", description="`json` writes one object a line.")

    @field_validator("database_url", "storage_url")
    @classmethod
    def _keep_secrets_whole(cls, url: str | None) -> str | None:
        """A misread secret would be sent on as a host's or a bucket's name, and quoted in errors."""
        if url and re.match(r"s3://[^?]*:.*@", url):
            raise PydanticCustomError("url", "Give the keys as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead")
        if url and has_bare_at_sign(url):
            raise PydanticCustomError("url", "Write an @ in the password as %40")
        return url

    @field_validator("oidc_issuer")
    @classmethod
    def _require_tls(cls, url: str | None) -> str | None:
        if url and not re.match(r"https://[^/]|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)", url):
            raise PydanticCustomError("url", "Give an https:// URL. Plain HTTP is for this machine alone")
        return url

    @field_validator("oidc_groups", mode="before")
    @classmethod
    def _read_groups(cls, given: Any) -> Any:
        try:
            return TypeAdapter(GroupGrants).validate_json(given) if isinstance(given, str) else given
        except ValidationError:
            example = '{"it": "admin", "finance": {"payroll": "analyst"}}'
            raise PydanticCustomError(
                "groups", f"Give JSON like {example}. The roles are viewer, analyst and admin"
            ) from None

    @field_validator("oidc_client_id", "oidc_groups")
    @classmethod
    def _require_with_issuer(cls, value: Any, info: ValidationInfo) -> Any:
        if info.data.get("oidc_issuer") and not value:
            raise PydanticCustomError("missing", "Single sign-on needs this, as well as PITHEAD_OIDC_ISSUER")
        return value

    @staticmethod
    def load() -> "Settings":
        try:
            return Settings()
        except ValidationError as invalid:
            error = invalid.errors()[0]
            raise InputError(f"PITHEAD_{str(error['loc'][0]).upper()}: {error['msg']}.") from None

    @property
    def token_file(self) -> Path:
        return self.home / "token"

    @property
    def key_file(self) -> Path:
        return self.home / "secret.key"

    @property
    def running_file(self) -> Path:
        """Where `pithead up` leaves its addresses for other commands on this machine."""
        return self.home / "running.json"

    def address(self, name: Literal["url", "redis_url"]) -> str | None:
        """The setting if given, or else what the `pithead up` in this home uses."""
        given: str | None = getattr(self, name)
        return given or self.running().get(name)

    def running(self) -> dict[str, str]:
        with suppress(OSError, ValueError):
            return dict(json.loads(self.running_file.read_text()))
        return {}
