"""From the `embeddings` setting to something that turns text into vectors."""

import importlib.util
import logging
import threading
from collections.abc import Callable
from typing import Any, Protocol

from taskwood.config.secrets import Secrets
from taskwood.config.settings import Settings
from taskwood.errors import ConfigurationError
from taskwood.models import providers
from taskwood.text import one_line

logger = logging.getLogger("taskwood")

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Embeddings(Protocol):
    """The blocking half of LangChain's interface."""

    def embed_documents(self, texts: list[str]) -> list[Any]: ...
    def embed_query(self, text: str) -> Any: ...


class Unavailable(Exception):
    """There are no vectors this time. The user has been told."""


class Embedder:
    """Loads its model at first use. Its methods block."""

    def __init__(self, name: str, load: Callable[[], Embeddings], secrets: list[str]) -> None:
        self.name = name  # vectors of different names cannot be compared
        self._is_broken = False
        self._load = load
        self._secrets = Secrets(secrets)
        self._model: Embeddings | None = None
        self._loading = threading.Lock()
        self._has_warned = False

    def documents(self, texts: list[str]) -> list[Any]:
        model = self._loaded()
        try:
            return model.embed_documents(texts)
        except Exception as error:
            raise self.failure(error) from error

    def query(self, text: str) -> Any:
        model = self._loaded()
        try:
            return model.embed_query(text)
        except Exception as error:
            raise self.failure(error) from error

    def failure(self, cause: object) -> Unavailable:
        if not self._has_warned:
            self._has_warned = True
            text = self._secrets.redact(str(cause) or type(cause).__name__)
            logger.warning(
                "Facts are matched by words, as the embedding model %s cannot be used: %s. "
                "Set TASKWOOD_EMBEDDINGS to another model, or to none.",
                self.name,
                one_line(text, 200).rstrip("."),
            )
        return Unavailable()

    def _loaded(self) -> Embeddings:
        with self._loading:
            if self._is_broken:
                raise Unavailable
            if self._model is None:
                try:
                    self._model = self._load()
                except Exception as error:
                    self._is_broken = True
                    raise self.failure(error) from error
            return self._model


def choose_embedder(settings: Settings, given: Any) -> Embedder | None:
    """`given` is a LangChain `Embeddings`, or None for the setting. Nothing is loaded yet."""
    secrets = settings.secrets()
    if given is not None:
        return Embedder(_name_of(given), lambda: given, secrets)
    name = settings.embeddings or ("local" if importlib.util.find_spec("fastembed") else "none")
    if name == "none":
        return None
    if name == "local":
        name = f"local:{DEFAULT_MODEL}"
    return Embedder(name, lambda: _load(name, settings), secrets)


def _name_of(embeddings: Any) -> str:
    names = (getattr(embeddings, key, None) for key in ("model", "model_name", "model_id"))
    name = next((name for name in names if isinstance(name, str)), "")
    return f"{type(embeddings).__name__}:{name}".removesuffix(":")


def _load(name: str, settings: Settings) -> Embeddings:
    kind, _, model = name.partition(":")
    if kind == "openai" and model:
        from taskwood.memory.facts.endpoint_embeddings import EndpointEmbeddings

        return EndpointEmbeddings(providers.remote(name, settings), settings.model_timeout)
    if kind != "local" or not model:
        raise ConfigurationError("its name is not local, local:REPO or openai:NAME")
    if not importlib.util.find_spec("fastembed"):
        raise ConfigurationError(providers.INSTALL_LOCAL)
    from taskwood.memory.facts.local_embeddings import LocalEmbeddings

    return LocalEmbeddings(model, settings.home / "cache" / "embeddings")
