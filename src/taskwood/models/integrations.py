"""Models named PROVIDER:NAME, which the provider's own LangChain package serves."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from taskwood.config.settings import Settings
from taskwood.errors import ConfigurationError
from taskwood.models.providers import NO_KEY
from taskwood.text import one_line

if TYPE_CHECKING:
    from taskwood.models.chat_model import ChatModel

ANTHROPIC_URL = "https://api.anthropic.com"
# The names are those of `init_chat_model`. A prefix that is not here is part of a model's name.
PACKAGES = {
    "anthropic": "langchain_anthropic",
    "anthropic_bedrock": "langchain_aws",
    "azure_ai": "langchain_azure_ai",
    "azure_openai": "langchain_openai",
    "bedrock": "langchain_aws",
    "bedrock_converse": "langchain_aws",
    "cohere": "langchain_cohere",
    "deepseek": "langchain_deepseek",
    "fireworks": "langchain_fireworks",
    "google_anthropic_vertex": "langchain_google_vertexai",
    "google_genai": "langchain_google_genai",
    "google_vertexai": "langchain_google_vertexai",
    "groq": "langchain_groq",
    "ibm": "langchain_ibm",
    "litellm": "langchain_litellm",
    "mistralai": "langchain_mistralai",
    "nvidia": "langchain_nvidia_ai_endpoints",
    "ollama": "langchain_ollama",
    "openrouter": "langchain_openrouter",
    "together": "langchain_together",
    "xai": "langchain_xai",
}


def serves(name: str) -> bool:
    provider, colon, _ = name.partition(":")
    return bool(colon) and provider in PACKAGES


def check(name: str, settings: Settings) -> None:
    provider, _, model = name.partition(":")
    if not model.strip():
        raise ConfigurationError(f"'{name}' names no model. Write {provider}:NAME.")
    if not find_spec(package := PACKAGES[provider]):
        raise ConfigurationError(
            f"The model '{name}' needs a package: pip install {package.replace('_', '-')}. "
            f"If that is its name at OPENAI_BASE_URL, write openai:{name}."
        )
    if provider == "anthropic" and not (settings.anthropic_api_key or settings.anthropic_base_url):
        raise ConfigurationError(f"The model '{name}' has no key. Set ANTHROPIC_API_KEY.")


def connect(name: str, settings: Settings) -> "ChatModel":
    """Blocks while the package is imported."""
    from taskwood.models.chat_model import ChatModel

    check(name, settings)
    provider, _, model = name.partition(":")
    if provider == "anthropic":
        return _anthropic(name, settings)
    hint = f"Check the variables that {PACKAGES[provider].replace('_', '-')} reads."
    return ChatModel(_made(name), model, key_hint=hint, url_hint=hint)


def _anthropic(name: str, settings: Settings) -> "ChatModel":
    from taskwood.models import connections
    from taskwood.models.chat_model import ChatModel

    url = settings.anthropic_base_url or ANTHROPIC_URL
    pool = connections.async_pool(url, settings.model_timeout)
    model = _made(
        name,
        api_key=settings.anthropic_api_key or NO_KEY,
        base_url=url,
        http_async_client=pool,
        max_retries=0,
    )
    return ChatModel(
        model,
        name.partition(":")[2],
        key_hint="Check ANTHROPIC_API_KEY.",
        url_hint="Check ANTHROPIC_BASE_URL." if url != ANTHROPIC_URL else "Check the network.",
        marks_cache=True,
        close=pool.aclose,
    )


def _made(name: str, **arguments: Any) -> Any:
    from langchain.chat_models import init_chat_model

    try:
        return init_chat_model(name, **arguments)
    except Exception as error:  # each package has its own way to say that a variable is missing
        # A validation error's own text would quote the arguments, and so a key.
        problems = error.errors() if isinstance(error, ValidationError) else [{"msg": str(error)}]
        cause = one_line("; ".join(problem["msg"] for problem in problems), 500)
        raise ConfigurationError(f"The model '{name}' could not be set up: {cause}") from None
