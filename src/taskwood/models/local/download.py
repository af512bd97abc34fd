"""Downloads from the Hugging Face Hub.

The Hub's client finds the file, but we fetch it: the client throws away an interrupted download,
and cannot be stopped from another thread.
"""

import glob
import hashlib
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from huggingface_hub import HfApi, constants, get_hf_file_metadata, hf_hub_url
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from taskwood.errors import ConfigurationError
from taskwood.models.local.progress import progress

_ATTEMPTS_WITHOUT_PROGRESS = 3


def list_files(repo: str) -> list[str]:
    with _explained(repo):
        return HfApi(endpoint=constants.ENDPOINT).list_repo_files(repo)


def download(repo: str, name: str, revision: str, target: Path, closing: threading.Event) -> None:
    """`target` appears whole or not at all. The caller holds a lock on its folder."""
    if target.exists():
        return
    with _explained(repo):
        url = hf_hub_url(repo, name, revision=revision)
        remote = get_hf_file_metadata(url)
    if remote.size is None or remote.etag is None:
        raise ConfigurationError(
            f"{constants.ENDPOINT} gave no size or checksum for {name}. Check HF_ENDPOINT and "
            "your proxy."
        )
    # Named by content, so that the rest of a newer file is never added to the start of an older.
    version = hashlib.sha256(remote.etag.encode()).hexdigest()[:12]
    part = target.with_name(f"{target.name}.{version}.part")
    part.parent.mkdir(parents=True, exist_ok=True)
    part.touch()
    with progress(f"Downloading {target.name}", remote.size) as report:
        failures = 0
        while (before := part.stat().st_size) < remote.size:
            try:
                for done in _append(url, part):
                    report(done)
                    if closing.is_set():
                        raise ConfigurationError("The download was stopped; it goes on next time.")
                problem: Exception = EOFError("the reply was cut short")
            except httpx.HTTPError as error:
                problem = error
            failures = 0 if part.stat().st_size > before else failures + 1
            if failures == _ATTEMPTS_WITHOUT_PROGRESS:
                raise _explain(repo, problem) from problem
            closing.wait(failures / 2)
    if not _is_intact(part, remote.size, remote.etag):
        part.unlink()
        raise ConfigurationError(f"{name} from {repo} arrived damaged. Run the command again.")
    part.replace(target)
    for outdated in target.parent.glob(f"{glob.escape(target.name)}.*.part"):
        outdated.unlink()


def _append(url: str, part: Path) -> Iterator[int]:
    """Fetches what `part` lacks, and yields its size as it grows."""
    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    if size := part.stat().st_size:
        headers["Range"] = f"bytes={size}-"
    # httpx drops the token when a redirect leaves the Hub.
    with httpx.stream(
        "GET",
        url,
        headers=headers,
        follow_redirects=True,
        timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
    ) as reply:
        reply.raise_for_status()
        with part.open("ab" if reply.status_code == httpx.codes.PARTIAL_CONTENT else "wb") as file:
            for chunk in reply.iter_bytes():
                file.write(chunk)
                yield file.tell()


def _is_intact(path: Path, size: int, etag: str) -> bool:
    if path.stat().st_size != size:
        return False
    if not re.fullmatch("[0-9a-f]{64}", etag):  # only large files are tagged with their SHA-256
        return True
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == etag


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client's HTTP library, and so its errors, vary by version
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
        "network and run the command again: the download goes on where it stopped. Or use a file "
        "that you have, with TASKWOOD_MODEL=local:PATH.gguf."
    )
