import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock

from taskwood.errors import ConfigurationError
from taskwood.models.local.weights import choose_files, find_weights

CONTENT = bytes(range(256)) * 1000
FILES = [
    "README.md",
    "mmproj-m-Q8_0.gguf",
    "m-BF16.gguf",
    "m-F16.gguf",
    "m-Q4_K_M.gguf",
    "m-Q6_K_L.gguf",
    "m-Q6_K.gguf",
    "Q8_0/m-Q8_0-00002-of-00002.gguf",
    "Q8_0/m-Q8_0-00001-of-00002.gguf",
]
SHARDS = sorted(FILES[-2:])


@pytest.fixture
def fetch(tmp_path):
    def fetch(source="acme/tiny", closing=None):
        return find_weights(source, tmp_path / "home" / "models", closing or threading.Event())

    return fetch


@pytest.fixture
def hub(hub):
    hub.files["tiny.gguf"] = CONTENT
    return hub


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        (None, ["m-Q4_K_M.gguf"]),
        ("q6_k", ["m-Q6_K.gguf"]),
        ("F16", ["m-F16.gguf"]),
        ("m-BF16.gguf", ["m-BF16.gguf"]),
        ("Q8_0", SHARDS),
        (SHARDS[1], SHARDS),
    ],
)
def test_a_file_is_chosen_by_name_or_quantisation(wanted, chosen):
    assert choose_files("acme/m", FILES, wanted) == chosen


@pytest.mark.parametrize(
    ("files", "wanted", "message"),
    [
        (FILES, "Q2_K", r"has no 'Q2_K'.*m-Q4_K_M\.gguf"),
        (["a.gguf", "b.gguf"], None, r"several models.*a\.gguf, b\.gguf"),
        (["model.safetensors"], None, "holds no GGUF"),
    ],
)
def test_a_choice_that_cannot_be_made_is_explained(files, wanted, message):
    with pytest.raises(ConfigurationError, match=message):
        choose_files("acme/m", files, wanted)


@pytest.mark.parametrize("source", ["gone.gguf", "models/gone.gguf", "/no/such/file", "a b", ""])
def test_a_missing_file_is_not_taken_for_a_repository(fetch, source):
    with pytest.raises(ConfigurationError, match="There is no model file"):
        fetch(source)


def test_a_downloaded_model_needs_no_hub(hub, fetch, tmp_path):
    path = fetch()
    hub.files.clear()
    assert fetch() == path
    assert path.read_bytes() == CONTENT
    assert os.name != "posix" or (tmp_path / "home").stat().st_mode & 0o077 == 0


def test_every_shard_is_downloaded(hub, fetch):
    hub.files = {name: name.encode() for name in FILES}
    first = fetch("acme/tiny:Q8_0")
    assert first.read_text() == SHARDS[0]
    assert sorted(path.read_text() for path in first.parent.iterdir()) == SHARDS


def test_weights_that_an_earlier_version_downloaded_are_used(hub, fetch, tmp_path):
    folder = tmp_path / "home" / "models" / "acme--tiny"
    folder.mkdir(parents=True)
    (folder / "tiny.gguf").write_bytes(b"from before")
    assert fetch().read_bytes() == b"from before"
    assert hub.downloads == 0


def test_a_download_that_is_cut_short_is_not_kept(hub, fetch, tmp_path):
    hub.cut_at = 100_000
    with pytest.raises(ConfigurationError, match=r"Could not download acme/tiny.*run the command"):
        fetch()
    assert not list(tmp_path.rglob("*.gguf"))
    hub.cut_at = None
    assert fetch().read_bytes() == CONTENT


def test_a_download_can_be_stopped(hub, fetch, tmp_path):
    closing = threading.Event()
    closing.set()
    with pytest.raises(ConfigurationError, match=r"^The download was stopped"):
        fetch(closing=closing)
    assert not list(tmp_path.rglob("*.gguf"))
    assert fetch().read_bytes() == CONTENT


def test_many_at_once_download_once(hub, fetch):
    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(fetch, ["acme/tiny"] * 4))
    assert {path.read_bytes() for path in paths} == {CONTENT}
    assert hub.downloads == 1


def test_waiting_for_another_download_can_be_stopped(hub, fetch, tmp_path):
    closing = threading.Event()
    closing.set()
    held = FileLock(tmp_path / "home" / "models" / "acme--tiny.lock")
    with held, pytest.raises(ConfigurationError, match="closed while it waited"):
        fetch(closing=closing)


def test_an_unknown_repository_is_named(hub, fetch):
    with pytest.raises(ConfigurationError, match=r"acme/other \(HTTP 404\).*HF_TOKEN"):
        fetch("acme/other")


def test_a_file_name_cannot_lead_out_of_the_folder(hub, fetch):
    hub.files = {"../../outside.gguf": CONTENT}
    with pytest.raises(ConfigurationError, match="holds no GGUF"):
        fetch()


def test_a_home_that_cannot_be_written_is_explained(hub, fetch, tmp_path):
    (tmp_path / "home").write_text("a file")
    with pytest.raises(ConfigurationError, match="TASKWOOD_HOME"):
        fetch()


def test_a_large_download_shows_its_progress(hub, fetch, capsys):
    hub.files["tiny.gguf"] = bytes(12_000_000)
    fetch()
    assert "Downloading tiny.gguf: 100% of 12 MB" in capsys.readouterr().err
