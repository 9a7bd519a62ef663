import os
import subprocess
import sys

PROGRAM = """
from topictilt.kernels.compile import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), len(double.stats.cache_hits))
"""


def run(script, **environment):
    command = [sys.executable, str(script)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_truncated_cache_is_rebuilt(tmp_path):
    script, cache = tmp_path / "program.py", {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    script.write_text(PROGRAM)
    run(script, **cache)
    for file in (tmp_path / "cache").rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:40])
    assert run(script, **cache) == ["42", "0"]
    assert run(script, **cache) == ["42", "1"]


def test_kernels_run_where_no_folder_is_writable(tmp_path):
    # A file in place of each folder defeats even a user who may write anywhere.
    script, blocked = tmp_path / "program.py", tmp_path / "__pycache__"
    script.write_text(PROGRAM)
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert run(script, **homes) == ["42", "0"]
