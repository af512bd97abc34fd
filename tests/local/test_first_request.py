import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.rig import program

REPOSITORY = Path(__file__).parents[2]
REQUEST = "What is in the examples folder?"


@pytest.mark.slow
def test_a_newcomer_with_no_key_gets_the_right_answer_five_times_of_five(tmp_path, trial_weights):
    clone = tmp_path / "clone"
    shutil.copytree(REPOSITORY / "examples", clone / "examples")
    (clone / "examples" / "added-just-now.txt").touch()
    for attempt in range(5):
        home = tmp_path / f"home-{attempt}"
        if attempt:  # the first home is empty; the others are spared the download
            (home / "models").mkdir(parents=True)
            os.link(trial_weights, home / "models" / trial_weights.name)
        done = subprocess.run(
            [program("taskwood"), "run", REQUEST],
            cwd=clone,
            # On two cores shared with other tests, reading the prompt can outlast the default.
            env=os.environ | {"TASKWOOD_HOME": str(home), "TASKWOOD_MODEL_TIMEOUT": "600"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=900,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert all(path.name in done.stdout for path in (clone / "examples").iterdir()), done.stdout
        assert "trial model" in done.stderr
        assert ("Downloading model.safetensors" in done.stderr) == (attempt == 0)
