"""An embedding model on this machine, run by fastembed.

The files are fetched here: fastembed's own download retries for most of a minute when offline.
"""

import json
import logging
import threading
import warnings
from pathlib import Path
from typing import Any

from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from huggingface_hub import snapshot_download

from taskwood.errors import ConfigurationError

logger = logging.getLogger("taskwood")

_USUAL_FILE = "onnx/model.onnx"
_registering = threading.Lock()


class LocalEmbeddings:
    """`name` is one of fastembed's models, or a repository or folder with onnx/model.onnx."""

    def __init__(self, name: str, cache: Path) -> None:
        known = _description(name)
        folder = Path(name).expanduser()
        if not folder.is_dir():
            repo = (known and known["sources"]["hf"]) or name
            weights = [known["model_file"], *known["additional_files"]] if known else [_USUAL_FILE]
            folder = _fetch(repo, weights, cache)
        with _registering:
            if _description(name) is None:
                _register(name, folder)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # it tells of changes since its own old releases
            # One thread: a query is too small to share out, and on a busy CPU sharing is slow.
            self._model = TextEmbedding(
                name, str(cache), threads=1, specific_model_path=str(folder)
            )

    def embed_documents(self, texts: list[str]) -> list[Any]:
        return list(self._model.passage_embed(texts, batch_size=32))

    def embed_query(self, text: str) -> Any:
        return next(iter(self._model.query_embed(text)))


def _description(name: str) -> dict[str, Any] | None:
    models = TextEmbedding.list_supported_models()
    return next((model for model in models if model["model"].lower() == name.lower()), None)


def _fetch(repo: str, weights: list[str], cache: Path) -> Path:
    folder = cache / repo.replace("/", "--")
    finished = folder / ".finished"
    if not finished.exists():
        logger.warning("Downloading the embedding model %s, once.", repo)
        snapshot_download(repo, local_dir=folder, allow_patterns=["*.json", *weights])
        if not (folder / weights[0]).exists():
            raise ConfigurationError(f"{weights[0]} could not be had from {repo}")
        finished.touch()
    return folder


def _register(name: str, folder: Path) -> None:
    pooling = folder / "1_Pooling" / "config.json"
    by_first = pooling.exists() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
    TextEmbedding.add_custom_model(
        name,
        pooling=PoolingType.CLS if by_first else PoolingType.MEAN,
        normalization=True,
        sources=ModelSource(hf=name),
        dim=json.loads((folder / "config.json").read_bytes()).get("hidden_size", 0),
        model_file=_USUAL_FILE,
    )
