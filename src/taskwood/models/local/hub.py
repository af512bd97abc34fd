"""Lists and downloads a repository's files with the Hugging Face Hub's own client."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, constants, hf_hub_download
from huggingface_hub.utils.tqdm import tqdm

from taskwood.errors import ConfigurationError

_WORTH_SHOWING_BYTES = 10_000_000


def list_files(repo: str) -> list[str]:
    with _explained(repo):
        return HfApi(endpoint=constants.ENDPOINT).list_repo_files(repo)


def download(repo: str, name: str, revision: str, folder: Path, closing: threading.Event) -> None:
    """The file appears in `folder` whole or not at all. One that is there already is kept."""

    class Progress(tqdm):
        """A line for each tenth, since a bar would tear the live tree. Also our way to stop."""

        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: int = 1) -> None:
            if closing.is_set():
                raise ConfigurationError("The download was stopped; it starts again next time.")
            size, done = self.total or 0, self.n + n
            if size > _WORTH_SHOWING_BYTES and done * 10 // size > self.n * 10 // size:
                line = f"Downloading {name}: {done * 100 // size}% of {size / 1e6:,.0f} MB"
                print(line, file=sys.stderr)
            self.n: int = done

    if (folder / name).exists():
        return
    constants.HF_HUB_DISABLE_XET = True  # Xet downloads in native threads, out of our reach
    with _explained(repo):
        hf_hub_download(repo, name, revision=revision, local_dir=folder, tqdm_class=Progress)


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client's HTTP library, and so its errors, vary by version
        if isinstance(error, ConfigurationError) or getattr(error, "errno", None):
            raise  # we stopped it, or the fault is this disk's
        raise _explain(repo, error) from error


def _explain(repo: str, error: Exception) -> ConfigurationError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return ConfigurationError(
            f"{constants.ENDPOINT} does not give out {repo} (HTTP {status}). Check the name; for "
            "a private or gated model, set HF_TOKEN."
        )
    cause = f"HTTP {status}" if status else str(error).partition("\n")[0] or type(error).__name__
    return ConfigurationError(
        f"Could not download {repo} from {constants.ENDPOINT}: {cause.rstrip('.')}. Check the "
        "network and run the command again. Or use a file that you have, with "
        "TASKWOOD_MODEL=local:PATH.gguf."
    )
