"""Builds Heddle with its own build system, and installs it in a folder that a wheel can hold."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parents[3]
NEEDS = """Heddle needs a C compiler, make, pkg-config and the headers of Python, glib, libconfig,
hwloc, jansson and zlib; from git, it also needs the autotools. On Debian:

    apt-get install gcc make pkg-config python3-dev libglib2.0-dev libconfig-dev libhwloc-dev \\
        libjansson-dev zlib1g-dev libopenblas-dev liblapacke-dev autoconf automake libtool"""


@dataclass(frozen=True)
class Prefix:
    libraries: Path
    headers: Path
    compiler: Sequence[str]


def run(words: Sequence[str | Path], folder: Path) -> str:
    """What the command prints. If it fails, so does the build, with its last words."""
    line = shlex.join(map(str, words))
    try:
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    except OSError as error:
        sys.exit(f"cannot run {line}: {error}\n\n{NEEDS}")
    if done.returncode:
        last_words = "\n".join((done.stdout + done.stderr).splitlines()[-40:])
        sys.exit(f"{line} failed:\n{last_words}\n\n{NEEDS}")
    return done.stdout


def configure(build: Path, options: Sequence[str]) -> None:
    if not (TOP / "configure").exists():
        run(["sh", "autogen.sh"], TOP)
    build.mkdir()
    defaults = ["--quiet", "--disable-dependency-tracking"]
    if "CFLAGS" not in os.environ:
        defaults.append("CFLAGS=-O2")
    # libtool takes half as long under a small shell as under bash.
    run(["env", "CONFIG_SHELL=/bin/sh", "sh", TOP / "configure", *defaults, *options], build)


def variables(build: Path, *names: str) -> list[str]:
    recipe = "; ".join(f"echo '$({name})'" for name in names)
    make = ["make", "--silent", "--no-print-directory", "--eval", f"heddle-ask: ; @{recipe}"]
    return run([*make, "heddle-ask"], build).splitlines()[-len(names) :]


def replace_links(libraries: Path) -> None:
    """A wheel has no links. Each library takes the name that the loader asks for, and the name that
    the linker asks for becomes a script."""
    for link in list(libraries.glob("*.so")):
        real = link.resolve()
        soname = link.name + real.name.removeprefix(link.name).rsplit(".", 2)[0]
        real.replace(libraries / soname)
        link.unlink()
        link.write_text(f"INPUT({soname})\n", encoding="ascii")


def install(build: Path, staging: Path, target: Path) -> Prefix:
    if not build.is_absolute() or not (build / "config.status").exists():
        sys.exit(f"build-dir must be the absolute path of a configured build folder, not {build}")
    jobs = len(os.sched_getaffinity(0))
    run(["make", "--silent", f"--jobs={jobs}", "all"], build)
    run(["make", "--silent", "install", f"DESTDIR={staging}"], build)
    compiler, prefix, *folders = variables(build, "CC", "prefix", "bindir", "libdir", "includedir")
    if Path(folders[0]) != Path(prefix, "bin") or not all(
        Path(folder).is_relative_to(prefix) for folder in folders
    ):
        sys.exit(f"{build} must keep its libdir and includedir in its prefix, and bindir as it was")
    target.parent.mkdir()
    shutil.move(staging / prefix.lstrip("/"), target)
    programs, libraries, headers = (target / Path(each).relative_to(prefix) for each in folders)
    for archive in list(target.rglob("*.la")):
        archive.unlink()
    replace_links(libraries)
    binaries = [programs / "heddle", *libraries.glob("*.so.*"), *libraries.glob("heddle/*.so")]
    run(["strip", "--strip-debug", *binaries, *libraries.glob("heddle/examples/*")], target)
    return Prefix(libraries, headers, shlex.split(compiler))
