"""The operator's settings: `CITRIAGE_*` variables, or a `.env` file."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from app.core.errors import UserError

PREFIX = "CITRIAGE_"
# Where the set-up page leaves the App's credentials, within the data folder.
APP_FOLDER, APP_KEY, APP_SETTINGS = "github-app", "private-key.pem", "settings.json"


def _web_address(value: str) -> str:
    if not value.startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://")
    return value.rstrip("/")


WebAddress = Annotated[str, AfterValidator(_web_address)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        str_strip_whitespace=True,
    )

    data_dir: Path = Path("data")
    database_url: SecretStr | None = None
    public_url: WebAddress | None = None
    webhook_secret: SecretStr | None = None
    allowed_owners: Annotated[list[str], NoDecode] = []
    github_api_url: WebAddress = "https://api.github.com"
    # GitHub's pages, where they are not at the usual place beside its API.
    github_url: WebAddress | None = None
    github_token: SecretStr | None = None
    github_app_id: str | None = None
    github_private_key_file: Path | None = None
    # The App's, for signing in with GitHub.
    github_client_id: str | None = None
    github_client_secret: SecretStr | None = None
    api_token: SecretStr | None = None
    jenkins_url: WebAddress | None = None
    jenkins_user: str | None = None
    jenkins_token: SecretStr | None = None
    # Which Jenkins jobs each repository's AutoTester may start: {"owner/repo": ["folder/job", "Prefix_*"]}.
    jenkins_jobs: dict[str, list[str]] = {}
    circleci_url: WebAddress = "https://circleci.com"
    circleci_token: SecretStr | None = None
    buildkite_api_url: WebAddress = "https://api.buildkite.com"
    buildkite_token: SecretStr | None = None
    # No default, so that a token for another server never reaches gitlab.com.
    gitlab_url: WebAddress | None = None
    gitlab_token: SecretStr | None = None
    # Which GitLab projects mirror each repository: {"owner/repo": ["group/project"]}.
    gitlab_projects: dict[str, list[str]] = {}
    # What a repository's readers see of the logs of a CI system that is not GitHub's, which may be internal.
    outside_logs: Literal["hidden", "excerpts", "full"] = "excerpts"
    writes_per_minute: int = Field(default=80, ge=1)
    poll: bool = False
    poll_seconds: float = Field(default=30, ge=1)
    repositories: Annotated[list[Annotated[str, Field(pattern=r"^[\w.-]+/[\w.-]+$")]], NoDecode] = []
    ca_file: Path | None = None
    log_store_url: str | None = None
    log_store_endpoint: WebAddress | None = None
    keep_logs_days: int = Field(default=30, ge=1, le=36_500)
    keep_deliveries_days: int = Field(default=7, ge=1, le=36_500)
    keep_history_days: int = Field(default=400, ge=1, le=36_500)
    alert_webhook_url: SecretStr | None = None
    # An OpenAI-compatible API, up to but without /chat/completions.
    explain_url: WebAddress | None = None
    explain_model: str | None = None
    explain_api_key: SecretStr | None = None
    explain_per_day: int = Field(default=100, ge=0)
    explain_timeout_seconds: float = Field(default=60, gt=0, le=300)
    # Further fields of each request, such as {"temperature": 0}. A null leaves one of ours out.
    explain_parameters: dict[str, Any] = {}
    log_format: Literal["auto", "json", "text"] = "auto"
    shadow: bool = False
    max_log_bytes: int = Field(default=2 << 30, gt=0)
    scan_processes: int = Field(default=2, ge=1)
    worker_timeout_seconds: float = Field(default=6, ge=1)

    @field_validator("allowed_owners", "repositories", mode="before")
    @classmethod
    def _split_names(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return re.findall(r"[^\s,\[\]\"']+", value)

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        if bool(self.github_app_id) != bool(self.github_private_key_file):
            raise ValueError(f"set {PREFIX}GITHUB_APP_ID and {PREFIX}GITHUB_PRIVATE_KEY_FILE together")
        if self.github_app_id and self.github_token:
            raise ValueError(f"set either {PREFIX}GITHUB_TOKEN or {PREFIX}GITHUB_APP_ID, not both")
        return self

    @model_validator(mode="after")
    def _model_has_an_endpoint(self) -> Self:
        if bool(self.explain_url) != bool(self.explain_model):
            raise ValueError(f"set {PREFIX}EXPLAIN_URL and {PREFIX}EXPLAIN_MODEL together")
        return self

    @property
    def is_connected(self) -> bool:
        return bool(self.github_token or self.github_app_id)

    @property
    def github_web_url(self) -> str:
        """github.com for api.github.com, and HOST for Enterprise Server's HOST/api/v3."""
        if self.github_url:
            return self.github_url
        if self.github_api_url.endswith("/api/v3"):
            return self.github_api_url.removesuffix("/api/v3")
        return self.github_api_url.replace("://api.", "://", 1)

    def missing(self) -> list[str]:
        """What must still be set before the service can triage anything."""
        needs = {
            f"{PREFIX}WEBHOOK_SECRET": self.webhook_secret or self.poll,
            f"{PREFIX}GITHUB_TOKEN (or {PREFIX}GITHUB_APP_ID with {PREFIX}GITHUB_PRIVATE_KEY_FILE)": self.is_connected,
        }
        return [name for name, value in needs.items() if not value]


def with_stored_app(settings: Settings) -> Settings:
    """Add the App that the set-up page created, unless the operator has given credentials of their own."""
    folder = settings.data_dir / APP_FOLDER
    if settings.is_connected:
        return settings
    try:
        stored = json.loads((folder / APP_SETTINGS).read_bytes())
        secrets = {name: SecretStr(stored[name]) for name in ("webhook_secret", "github_client_secret")}
        ids = {name: str(stored[name]) for name in ("github_app_id", "github_client_id")}
        url = settings.public_url or _web_address(stored["public_url"])
    except (FileNotFoundError, NotADirectoryError):
        return settings
    except (OSError, ValueError, KeyError, TypeError) as error:
        why = error.strerror if isinstance(error, OSError) else "it is not as the set-up page wrote it"
        raise UserError(f"Cannot read {folder / APP_SETTINGS}: {why}") from None
    return settings.model_copy(
        update={**secrets, **ids, "public_url": url, "github_private_key_file": folder / APP_KEY}
    )


def load_settings(**overrides: Any) -> Settings:
    try:
        return with_stored_app(Settings(**overrides))
    except UnicodeDecodeError:
        raise UserError("The .env file is not UTF-8. Save it as UTF-8.") from None
    except SettingsError as error:
        raise UserError(f"Bad setting: {error} (it must be JSON)") from None
    except ValidationError as error:
        faults = [
            "".join(f"{PREFIX}{str(name).upper()}: " for name in fault["loc"][:1])
            + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        ]
        raise UserError("Bad setting: " + "; ".join(faults)) from None
