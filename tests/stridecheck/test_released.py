import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parents[1] / "fixtures" / "written_for_0_1.py"


@pytest.mark.slow
def test_a_program_written_for_the_first_release_still_runs(folder):
    ran = subprocess.run([sys.executable, PROGRAM], capture_output=True, text=True, check=False)
    assert ran.stdout == "all as released\n", ran.stderr
