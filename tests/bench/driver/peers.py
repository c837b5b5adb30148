"""Finds and builds the runtimes that Heddle is compared with, and lists their variants."""

import functools
import os
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from report import note
from runner import PROGRAMS, BenchError, Runtime, Variant

SOURCES = Path(__file__).resolve().parent.parent
BUILT = PROGRAMS / "built-peers"
CC = shlex.split(os.environ.get("CC") or "cc")
CXX = [*shlex.split(os.environ.get("CXX") or "c++"), "-std=c++20"]
FLAGS = ["-O3", "-g", "-DNDEBUG", "-D_GNU_SOURCE", "-pthread", f"-I{SOURCES}"]
CONDA_PACKAGES = ["taskflow=4.0", "llvm-openmp"]


class Absent(Exception):
    """A peer is not installed. The text says what would provide it."""


def attempt(command: Sequence[str], text: str = "") -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    except OSError as error:
        return subprocess.CompletedProcess(command, 127, "", str(error))


@functools.cache
def prefix() -> Path | None:
    """Where Taskflow and a recent libomp lie: $PEERS_PREFIX, or what micromamba fetches."""
    if given := os.environ.get("PEERS_PREFIX"):
        if not Path(given).is_dir():
            raise BenchError(f"PEERS_PREFIX is {given}, which is not a folder")
        return Path(given).resolve()
    fetched = (BUILT / "prefix").resolve()
    if (fetched / "include/taskflow").is_dir():
        return fetched
    if not shutil.which("micromamba"):
        return None
    note(f"fetching {' and '.join(CONDA_PACKAGES)} from conda-forge into {fetched}")
    create = ["micromamba", "create", "-y", "-p", str(fetched), "-c", "conda-forge"]
    done = attempt([*create, *CONDA_PACKAGES])
    if done.returncode != 0:
        note(f"micromamba failed: {done.stderr.strip()}")
        return None
    return fetched


def package_flags(packages: Sequence[str], provider: str) -> list[str]:
    done = attempt(["pkg-config", "--cflags", "--libs", *packages])
    if done.returncode != 0:
        raise Absent(provider)
    return shlex.split(done.stdout)


def require_header(compiler: Sequence[str], language: str, header: str, provider: str) -> None:
    if attempt([*compiler, "-x", language, "-M", "-"], f"#include <{header}>\n").returncode != 0:
        raise Absent(provider)


def make(name: str, compiler: Sequence[str], inputs: Sequence[Path], *flags: str) -> Path:
    """Compiles, unless the same command already did so since the sources last changed."""
    target = BUILT / name
    record = BUILT / f"{name}.command"
    command = [*compiler, *FLAGS, "-o", str(target), *map(str, inputs), *flags]
    newest = max(path.stat().st_mtime for path in [*inputs, *SOURCES.glob("*.h")])
    fresh = target.exists() and record.exists() and target.stat().st_mtime >= newest
    if not fresh or record.read_text(encoding="utf-8") != shlex.join(command):
        note(f"building {target}")
        BUILT.mkdir(parents=True, exist_ok=True)
        done = attempt(command)
        if done.returncode != 0:
            raise BenchError(f"{shlex.join(command)}\n{done.stderr}")
        record.write_text(shlex.join(command), encoding="utf-8")
    return target


def build(name: str, compiler: Sequence[str], source: str, *flags: str) -> Path:
    parts = ("job", "system", "workload")
    shared = [make(f"{part}.o", CC, [SOURCES / f"{part}.c"], "-c") for part in parts]
    return make(name, compiler, [SOURCES / "peers" / source, *shared], *flags)


def variants(program: Path, *choices: str, **environment: str) -> tuple[Variant, ...]:
    settings = tuple(environment.items())
    return tuple(Variant(program, tuple(words.split()), environment=settings) for words in choices)


def openmp(name: str, program: Path) -> Runtime:
    choices = ("pinned", "batch", "batch pinned")
    tuned = variants(program, *choices, OMP_WAIT_POLICY="active")
    return Runtime(f"OpenMP depend, {name}", "openmp", tuned, tasks=500_000)


def libgomp() -> Runtime:
    require_header(["gcc", "-fopenmp"], "c", "omp.h", "GCC with libgomp")
    return openmp("libgomp", build("libgomp", ["gcc", "-fopenmp"], "openmp.c"))


def libomp() -> Runtime:
    require_header(["clang", "-fopenmp"], "c", "omp.h", "clang and libomp-dev")
    return openmp("the system's libomp", build("libomp", ["clang", "-fopenmp"], "openmp.c"))


def recent_libomp() -> Runtime:
    root = prefix()
    found = [*root.glob("lib/libomp.so"), *root.glob("lib/libomp.dylib")] if root else []
    if not found or not shutil.which("clang"):
        raise Absent("clang, and llvm-openmp under PEERS_PREFIX or from micromamba")
    # -Xclang keeps the compiler from linking its own libomp as well.
    compiler = ["clang", "-Xclang", "-fopenmp"]
    flags = (str(found[0]), f"-Wl,-rpath,{found[0].parent}")
    return openmp("the prefix's libomp", build("recent-libomp", compiler, "openmp.c", *flags))


def starpu() -> Runtime:
    known = [f"starpu-{version}" for version in ("1.4", "1.3")]
    present = [name for name in known if attempt(["pkg-config", name]).returncode == 0]
    flags = package_flags(present[:1] or known, "libstarpu-dev")
    program = build("starpu", CC, "starpu.c", *flags)
    choices = ("", "batch", "one-worker", "one-worker batch")
    tuned = variants(program, *choices, STARPU_HOME=str(BUILT.resolve()))
    return Runtime("StarPU lws", "starpu", tuned, tasks=50_000)


def taskflow_programs() -> tuple[Path, Path]:
    root = prefix()
    compiler = [*CXX, "-isystem", str(root / "include")] if root else CXX
    provider = "a C++20 compiler, and taskflow under PEERS_PREFIX or from micromamba"
    require_header(compiler, "c++", "taskflow/core/task_group.hpp", provider)
    return (
        build("taskflow", compiler, "taskflow.cpp"),
        build("taskflow-pool", compiler, "taskflow.cpp", "-DTF_ENABLE_TASK_POOL"),
    )


def taskflow() -> Runtime:
    choices = (
        "",
        "pinned",
        "batch",
        "batch pinned",
        "outside batch pinned",
        "outside one-worker pinned",
        "outside one-worker batch pinned",
    )
    plain, pooled = taskflow_programs()
    tuned = variants(plain, *choices) + variants(pooled, *choices)
    return Runtime("Taskflow dependent_async", "taskflow", tuned)


def taskflow_graph() -> Runtime:
    choices = ("replay", "replay pinned", "replay outside", "replay outside pinned")
    return Runtime("Taskflow, replay", "taskflow-graph", variants(taskflow_programs()[0], *choices))


def tbb_graph() -> Runtime:
    provider = "a C++20 compiler and libtbb-dev"
    flags = package_flags(["tbb"], provider)
    require_header([*CXX, *flags], "c++", "oneapi/tbb/version.h", provider)
    choices = ("replay", "replay pinned", "replay lightweight pinned")
    tuned = variants(build("tbb", CXX, "tbb.cpp", *flags), *choices)
    return Runtime("oneTBB flow graph, replay", "tbb-graph", tuned)


def dpotrf() -> Path:
    flags = package_flags(["openblas", "lapacke"], "libopenblas-dev and liblapacke-dev")
    return build("dpotrf", CC, "dpotrf.c", *flags, "-lm")


def sgemm() -> Path:
    flags = package_flags(["openblas"], "libopenblas-dev")
    inputs = [SOURCES / name for name in ("peers/sgemm.c", "product.c", "system.c")]
    return make("sgemm", CC, inputs, *flags, "-lm")


def llama() -> Path:
    given = os.environ.get("LLAMA_PREFIX")
    if not given:
        raise Absent("LLAMA_PREFIX; docs/benchmarks.md says how to build it for this processor")
    header = next(Path(given).resolve().glob("**/include/llama.h"), None)
    if not header:
        raise BenchError(f"LLAMA_PREFIX is {given}, which holds no include/llama.h")
    folders = [str(folder) for folder in header.parent.parent.glob("lib*") if folder.is_dir()]
    search = [flag for folder in folders for flag in (f"-L{folder}", f"-Wl,-rpath,{folder}")]
    libraries = ("-lllama", "-lggml-cpu", "-lggml-base")
    return build("llama", CC, "llama.c", "-isystem", str(header.parent), *search, *libraries)


PEERS: dict[str, Callable[[], Runtime]] = {
    "starpu": starpu,
    "libgomp": libgomp,
    "libomp": libomp,
    "recent-libomp": recent_libomp,
    "taskflow": taskflow,
    "taskflow-graph": taskflow_graph,
    "tbb-graph": tbb_graph,
}


def find(names: Sequence[str]) -> list[Runtime]:
    found = []
    for name in names:
        try:
            found.append(PEERS[name]())
        except Absent as absent:
            note(f"skipping {name}, which needs {absent}")
    return found
