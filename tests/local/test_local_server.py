import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import httpx
import pytest
from filelock import FileLock

from support.rig import listening, until
from taskwood.errors import ConfigurationError
from taskwood.models.local import server
from taskwood.models.local.server import LocalModel

PARENT = """
import pathlib, sys, time
from taskwood.models.local.server import LocalModel
model = LocalModel(sys.argv[1], pathlib.Path())
print(model.start()[0], flush=True)
time.sleep(300)
"""


def chat(url, key, text):
    body = {"messages": [{"role": "user", "content": text}], "temperature": 0, "max_tokens": 20}
    headers = {"Authorization": f"Bearer {key}"}
    return httpx.post(
        f"{url}/chat/completions", json=body, headers=headers, timeout=120, trust_env=False
    )


def test_asking_whether_it_is_installed_loads_nothing_heavy():
    source = (
        "import sys; from taskwood.models.local.server import is_installed;"
        "print(is_installed(), {'xllamacpp', 'huggingface_hub', 'numpy', 'httpx'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", source], text=True) == "True set()\n"


def test_without_the_extra_it_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "find_spec", lambda name: None)
    with pytest.raises(ConfigurationError, match=r"\[local\]"):
        LocalModel("local", tmp_path).start()


def test_a_file_that_is_no_model_gives_the_cause_and_no_noise(tmp_path, capfd):
    (tmp_path / "notes.gguf").write_text("not a model at all")
    (tmp_path / "xllamacpp.py").write_text("raise SystemExit('the current folder was imported')")
    with pytest.raises(ConfigurationError, match=r"notes\.gguf: \w+: invalid magic"):
        LocalModel("local:notes.gguf", tmp_path).start()
    assert capfd.readouterr() == ("", "")


def test_the_server_gets_no_keys_and_a_missing_library_is_named(tmp_path, monkeypatch):
    (tmp_path / "m.gguf").touch()
    (tmp_path / "xllamacpp.py").write_text(
        "import os; raise ImportError(f'no libgomp, key {os.getenv(\"OPENAI_API_KEY\")}')"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    with pytest.raises(ConfigurationError, match=r"does not run.*no libgomp, key None\. Install"):
        LocalModel("local:m.gguf", tmp_path).start()


def test_closing_ends_a_start_in_another_thread(hub, tmp_path, capsys):
    model = LocalModel("local:acme/tiny", tmp_path)
    with FileLock(tmp_path / "models" / "acme--tiny.lock"), ThreadPoolExecutor() as pool:
        starting = pool.submit(model.start)
        until(lambda: "Waiting for another process" in capsys.readouterr().err)
        model.close()
        assert isinstance(starting.exception(), ConfigurationError)


@pytest.mark.slow
def test_the_converted_model_answers_on_loopback_behind_a_key(trial_weights, capfd):
    with closing(LocalModel("local", trial_weights.parent.parent)) as model:
        with ThreadPoolExecutor() as pool:
            ((url, key),) = set(pool.map(lambda _: model.start(), range(3)))
        assert url.startswith("http://127.0.0.1:") and url.endswith("/v1")
        reply = chat(url, key, "What is the capital of France?").json()
        assert "Paris" in reply["choices"][0]["message"]["content"]
        assert chat(url, "wrong", "Hello").status_code == 401
    assert not listening(urlsplit(url).port)
    assert capfd.readouterr() == ("", "")
    assert [p for p in trial_weights.parent.iterdir() if p.suffix != ".lock"] == [trial_weights]


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_the_server_ends_with_its_parent(trial_weights, name):
    command = [sys.executable, "-c", PARENT, f"local:{trial_weights}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
        port = urlsplit(parent.stdout.readline().strip()).port
        was_listening = listening(port)
        parent.send_signal(signal.Signals[name])
    assert was_listening and parent.returncode != 0  # or it only ran to its end
    until(lambda: not listening(port))
