import subprocess
import sys
from pathlib import Path


def test_mutated_inputs_give_reports_or_a_message():
    """In a process of its own, since the kernels must be compiled with bounds checks."""
    script = Path(__file__).parents[1] / "support" / "fuzzing.py"
    done = subprocess.run([sys.executable, script, "5000"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "0 findings" in done.stdout
