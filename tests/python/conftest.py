import os
import signal
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest

import heddle

PATIENCE = 60  # seconds; it only ends a test that has already gone wrong


@pytest.fixture(autouse=True, scope="session")
def clean_environment(tmp_path_factory):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    for name in [name for name in os.environ if name.startswith("HEDDLE_")]:
        del os.environ[name]
    os.environ["HEDDLE_CONFIG"] = str(tmp_path_factory.mktemp("config") / "empty.conf")
    Path(os.environ["HEDDLE_CONFIG"]).touch()
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture
def rt():
    with heddle.Runtime(set={"cpu.workers": 2}) as runtime:
        yield runtime


@pytest.fixture(params=["ws", "fifo", "debug"])
def any_rt(request):
    with heddle.Runtime(scheduler=request.param, set={"cpu.workers": 2}) as runtime:
        yield runtime


class Blockade:
    """A kernel that stays running until it is lifted."""

    def __init__(self):
        self.entered, self.lifted = threading.Event(), threading.Event()

    def __call__(self, *arguments):
        self.entered.set()
        assert self.lifted.wait(PATIENCE)

    def begin(self, runtime, *arguments):
        task = runtime.submit(self, *arguments)
        assert self.entered.wait(PATIENCE)
        return task

    def lift(self):
        self.lifted.set()


@pytest.fixture
def blockade():
    made = Blockade()
    yield made
    made.lift()


@pytest.fixture
def run(tmp_path):
    def run_command(*words, status=0, **options):
        done = subprocess.run(
            words,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
            **{"cwd": tmp_path, **options},
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run_command


@pytest.fixture
def script(run, tmp_path):
    def run_script(text, *launcher, status=0):
        head = "import os, signal, sys, threading, time\nimport heddle, numpy as np\n"
        (tmp_path / "script.py").write_text(head + textwrap.dedent(text))
        return run(*launcher, sys.executable, "script.py", status=status)

    return run_script
