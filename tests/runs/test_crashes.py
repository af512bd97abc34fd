import json
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "crashes.py"


@pytest.mark.slow
def test_forty_kills_repeat_nothing_and_lose_nothing():
    ran = subprocess.run(
        [sys.executable, BENCHMARK, "--kills", "40"], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    tally = json.loads(ran.stdout)
    assert sum(tally["kills"].values()) == 40
    assert (tally["repeated"], tally["lost"], tally["unfinished"]) == (0, 0, 0)
