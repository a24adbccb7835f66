import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("command", ["extract", "enroll"])
def test_what_was_stored_opens_and_the_same_command_finishes(tmp_path, command):
    program = Path(__file__).with_name("mishaps.py")
    done = subprocess.run(
        [sys.executable, program, command, tmp_path], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    kills, full_disks = map(int, done.stdout.split())
    assert kills >= 15
    assert full_disks == 20
