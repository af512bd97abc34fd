import logging

import pytest


@pytest.fixture
def work(tmp_path, monkeypatch):
    """A workspace for commands that run in this process."""
    folder = tmp_path / "desk"
    folder.mkdir()
    (folder / "notes.txt").write_text("Meet on Monday")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TASKWOOD_EMBEDDINGS", "none")
    logger = logging.getLogger("taskwood")
    for name in ("handlers", "propagate", "level"):  # a command takes these over
        monkeypatch.setattr(logger, name, getattr(logger, name))
    return folder


@pytest.fixture
def model(stand_in, monkeypatch):
    monkeypatch.setenv("TASKWOOD_MODEL", "stand-in")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{stand_in.url}/v1")
    return stand_in
