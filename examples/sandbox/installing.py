"""Installs the sandbox's servers into a cache folder, apart from Taskwood's own environment."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

PYTHON_PACKAGES = [
    "aiosmtpd==1.4.6",
    "mcp-email-server==1.13.3",
    "pymap==0.36.7",
    "radicale==3.9.3",
]
NODE_PACKAGES = ["caldav-mcp@0.10.0"]
AS_OF = "2026-12-24T00:00:00Z"  # pins what those packages depend on


class SandboxError(Exception):
    pass


def install() -> Path:
    """The folder that holds `python/` and `node/`. Only the first call downloads anything."""
    pins = repr([PYTHON_PACKAGES, NODE_PACKAGES, AS_OF, sys.base_prefix])
    folder = user_cache_path("taskwood-sandbox") / hashlib.sha256(pins.encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "complete").exists():
            print(f"Installing the sandbox's servers into {folder}", file=sys.stderr)
            _download(folder)
            (folder / "complete").touch()
    return folder


def _download(folder: Path) -> None:
    if missing := [name for name in ("uv", "node", "npm") if not shutil.which(name)]:
        raise SandboxError(f"The sandbox needs uv and Node.js. Not on PATH: {', '.join(missing)}.")
    python, node = str(folder / "python"), str(folder / "node")
    pip_options = ["--python", python, "--exclude-newer", AS_OF, "--compile-bytecode"]
    npm_options = ["--prefix", node, "--before", AS_OF, "--ignore-scripts", "--no-audit"]
    for command in (
        ["uv", "venv", "--clear", "--python", sys.executable, python],
        ["uv", "pip", "install", *pip_options, *PYTHON_PACKAGES],
        ["npm", "install", *npm_options, *NODE_PACKAGES],
    ):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise SandboxError(f"`{' '.join(command)}` failed:\n{done.stderr[-2000:]}")
