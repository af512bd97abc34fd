"""Every setting, with its default. `taskwood.inputs.settings` finds their values."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr

Policy = Literal["allow", "confirm", "deny"]
Role = Literal[
    "planner",
    "replanner",
    "executor",
    "aggregator",
    "reflection",
    "summarizer",
    "chat",
    "memory",
    "skill",
]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    home: Path
    workspace: Path
    mcp_config: Path | None = None
    database_url: SecretStr | None = None
    api_token: SecretStr | None = None

    model: str | None = None
    models: dict[Role, str] = {}
    tool_protocol: Literal["auto", "native", "text"] = "auto"
    openai_base_url: str | None = None
    openai_api_key: SecretStr | None = None
    yandex_api_key: SecretStr | None = None
    yandex_folder_id: str | None = None

    policy: dict[str, Policy] = {}
    perplexity_api_key: SecretStr | None = None
    research_base_url: str = "https://api.perplexity.ai"
    searxng_url: str | None = None
    brave_api_key: SecretStr | None = None
    allow_private_urls: bool = False

    embeddings: str | None = None
    recall_distance: NonNegativeFloat = 0.6

    concurrency: PositiveInt = 8
    max_active_runs: PositiveInt = 64
    max_iterations: PositiveInt = 15
    max_model_calls: PositiveInt = 200
    max_run_tokens: PositiveInt = 1_000_000
    model_timeout: PositiveFloat = 120
    tool_timeout: PositiveFloat = 120

    def secrets(self) -> list[str]:
        """The values that must reach no log, store or prompt."""
        return [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]
