"""Starts and stops the embedded model, which then answers as an OpenAI-compatible endpoint."""

import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from taskwood.errors import ConfigurationError

_WORKER = Path(__file__).with_name("worker.py")
# What Python and llama.cpp's back ends read. The user's keys are none of the server's business.
_INHERITED = (
    *("PATH", "HOME", "SYSTEMROOT", "TEMP", "TMP", "LANG", "LC_", "PYTHON", "LD_", "DYLD_"),
    *("GGML_", "OMP_", "CUDA_", "HIP_", "HSA_", "ROCM_", "VK_"),
)


def is_installed() -> bool:
    """Whether the `local` extra is there."""
    return all(find_spec(name) for name in ("xllamacpp", "gguf", "huggingface_hub"))


class LocalModel:
    """`spec` is `local` for the trial model, or `local:REPO_OR_PATH`. Safe to share by threads."""

    def __init__(self, spec: str, home: Path) -> None:
        self._source = None if spec == "local" else spec.removeprefix("local:").strip()
        self._folder = home / "models"
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._endpoint: tuple[str, str] | None = None

    def start(self) -> tuple[str, str]:
        """The base URL and the key. Blocks while the model is downloaded and loaded."""
        closing = self._closing
        with self._lock:
            if self._endpoint and self._process and self._process.poll() is None:
                return self._endpoint
            self._stop()
            if not is_installed():
                raise ConfigurationError(
                    "The embedded model needs Taskwood's `local` extra. In a clone, run: "
                    'pip install ".[local]"'
                )
            from taskwood.models.local.weights import find_weights

            try:
                self._endpoint = self._launch(
                    find_weights(self._source, self._folder, closing), closing
                )
            except BaseException:
                self._stop()
                raise
            return self._endpoint

    def close(self) -> None:
        """Stops the server, or a `start` under way in another thread."""
        closing, self._closing = self._closing, threading.Event()
        closing.set()
        if process := self._process:
            process.kill()
        with self._lock:
            self._stop()

    def _launch(self, weights: Path, closing: threading.Event) -> tuple[str, str]:
        key = secrets.token_urlsafe(24)
        with tempfile.TemporaryFile() as log:
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", str(_WORKER)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env={k: v for k, v in os.environ.items() if k.upper().startswith(_INHERITED)},
                start_new_session=True,  # Ctrl-C in a chat ends the turn, not the model
            )
            assert process.stdin and process.stdout
            if closing.is_set():
                process.kill()
            with suppress(OSError):  # if it is dead already, the log says why
                process.stdin.write(json.dumps({"path": str(weights), "key": key}).encode() + b"\n")
            if address := process.stdout.readline().decode().strip():
                return f"{address}/v1", key
            code = process.wait()
            if closing.is_set():
                raise ConfigurationError("The embedded model was closed while it started.")
            log.seek(0)
            raise _failure(weights, log.read().decode(errors="replace"), code)

    def _stop(self) -> None:
        process, self._process, self._endpoint = self._process, None, None
        if process:
            with process:  # closes the pipes, and reaps it
                process.kill()


def _failure(weights: Path, log: str, exit_code: int) -> ConfigurationError:
    lines = log.strip().splitlines() or [f"it ended with code {exit_code}"]
    if lines[-1].startswith(("ImportError", "ModuleNotFoundError")):
        return ConfigurationError(
            f"llama.cpp does not run on this system: {lines[-1]}. Install the library that it "
            "names (libgomp.so.1 is in the package libgomp1), or use a model at an endpoint."
        )
    # llama.cpp's first error is the specific one. It comes after a time and a level.
    cause = re.sub(r"^[\d.]+ E ", "", lines[0]).rstrip(". ")
    return ConfigurationError(
        f"llama.cpp could not load {weights}: {cause}. Check that it is a whole GGUF chat model "
        "that fits in memory. A downloaded one is fetched again if you delete it."
    )
