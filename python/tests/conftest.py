import os
import subprocess
import sys
from pathlib import Path

import pytest

import mathblocks as mb

# JAX would otherwise take most of a GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(scope="session")
def root():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def gpu():
    """The name of the first GPU. With MATHBLOCKS_GPU set, its absence is a failure and no reason to skip."""
    try:
        mb.evaluate("1 + x", x=1.0, device="cuda")
    except mb.DeviceError as error:
        if os.environ.get("MATHBLOCKS_GPU"):
            raise
        pytest.skip(f"needs a GPU: {error}")
    return "cuda:0"


@pytest.fixture(params=["cpu", "simulated", "cuda"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else request.param


@pytest.fixture(params=["simulated", "cuda"])
def accelerator(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else request.param


@pytest.fixture(scope="session")
def command():
    """Runs the command, and gives what it prints."""

    def run(*arguments):
        line = [sys.executable, "-m", "mathblocks", *map(str, arguments)]
        return subprocess.run(line, capture_output=True, text=True, check=True).stdout

    return run


@pytest.fixture(scope="session")
def script():
    """Runs Python in a process of its own, and gives what it prints. A hang is a failure."""

    def run(text):
        done = subprocess.run([sys.executable, "-c", text], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
