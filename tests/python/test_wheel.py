"""What the wheel carries beside the Python code, used from outside the checkout."""

import importlib.metadata
import os
import re
import shutil
import sys
from pathlib import Path

import heddle

TOP = Path(__file__).resolve().parents[2]


def test_it_is_the_installed_package_with_its_own_libraries():
    package = Path(heddle.__file__).parent
    assert package.is_relative_to(Path(sys.prefix))
    assert (package / "py.typed").exists()
    assert heddle.__version__ == importlib.metadata.version("heddle-runtime")
    with heddle.Runtime():
        loaded = re.findall(r"/.*/(?:lib)?heddle[^/\n]*\.so.*", Path("/proc/self/maps").read_text())
    assert len(set(loaded)) >= 4
    assert all(Path(each).is_relative_to(heddle.prefix) for each in loaded)


def test_the_command_runs_an_example(run):
    assert "residual" in run("heddle", "run", "cholesky", "--size", "256").stdout
    assert "nonesuch" in run("heddle", "run", "nonesuch", status=2).stderr


def test_the_command_overrides_a_script(script):
    text = """
        with heddle.Runtime(scheduler="prio", set={"cpu.workers": 3}) as rt:
            print(rt.scheduler, len(rt.workers))
    """
    assert script(text, "heddle", "run", "--scheduler", "fifo").stdout == "fifo 3\n"


def test_a_new_plugin_builds_and_runs(run, tmp_path, monkeypatch):
    run("heddle", "new", "scheduler", "mine")
    run("make", "-C", "mine")
    monkeypatch.setenv("HEDDLE_PLUGIN_PATH", str(tmp_path / "mine"))
    with heddle.Runtime(scheduler="mine") as rt:
        assert (rt.scheduler, rt.submit(int).wait()) == ("mine", 0)


def test_a_c_program_builds_against_it(run):
    folder = next(heddle.prefix.rglob("heddle.pc")).parent
    environment = {**os.environ, "PKG_CONFIG_PATH": str(folder)}
    flags = run("pkg-config", "--cflags", "--libs", "heddle", env=environment).stdout.split()
    run("cc", TOP / "examples/first.c", *flags, f"-Wl,-rpath,{folder.parent}", "-o", "first")
    assert run("./first").stdout == "even: 2550, odd: 2500\n"


def test_a_missing_system_library_is_explained(run, tmp_path):
    copy = shutil.copytree(Path(heddle.__file__).parent, tmp_path / "heddle")
    library = next(copy.rglob("libheddle.so.*"))
    library.write_bytes(library.read_bytes().replace(b"libconfig.so", b"libabsent.so"))
    complaint = run(sys.executable, "-c", "import heddle", status=1).stderr
    assert re.search("libabsent.so.*apt-get install", complaint)
