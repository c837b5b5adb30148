"""Checks what was built, with binutils and the GNU loader's ldd."""

import functools
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import parts
from makefile import Makefile
from tree import owner

# What the compiler and the C library's start-up code add.
FOREIGN_GLOBAL = re.compile(r"_.*|completed(\.\d+)?|dtor_idx.*|object\.\d+|\.L.*")


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def elf_file(build: Path, name: str) -> Path | None:
    """None for what this configuration leaves out. A program may be behind a script."""
    path = build / re.sub(r"\.la$", ".so", name)
    return next((it for it in (path.parent / ".libs" / path.name, path) if it.is_file()), None)


@functools.cache
def exports(library: str) -> set[str]:
    table = output_of("nm", "-D", "--defined-only", "--no-sort", library)
    return {line.split()[-1].partition("@")[0] for line in table.splitlines()}


def may_load(user: parts.Member, library: str | None) -> bool:
    """Some linkers also record what Heddle's own libraries need."""
    return user.may_use_library(library) or any(
        may_load(maker, library)
        for name, folder in parts.OWN_LIBRARIES.items()
        if user.may_use_library(name) and (maker := parts.member(folder))
    )


def check_links(build: Path, name: str, user: parts.Member, file: Path) -> Iterator[str]:
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "-d", file))
    paths = {Path(path).name: path for path in re.findall(r"\s(/.*) \(0x", output_of("ldd", file))}
    unexplained = set(re.findall(r" U ([^@\s]+)", output_of("nm", "-D", "-u", file)))
    for shared_object in needed:
        library = parts.library_of_file(shared_object)
        if not may_load(user, library):
            yield f"{name} may not need {shared_object}"
        elif user.may_use_library(library):
            own = library in parts.OWN_LIBRARIES
            path = str(build / ".libs" / shared_object) if own else paths[shared_object]
            unexplained -= exports(path)
    for symbol in sorted(unexplained):
        yield f"{name} leaves {symbol} undefined, which is in no library that it may use"


def check_globals(library: Path) -> Iterator[str]:
    table = output_of("objdump", "-t", library)
    variables = re.findall(r"\s\.t?(?:data|bss)\s+0*[1-9a-f]\w*\s.*?(\S+)$", table, re.MULTILINE)
    if not variables:
        yield "libheddle is stripped, so its variables cannot be checked"
    for symbol in variables:
        # A function's variable is NAME.N for GCC, and FUNCTION.NAME for Clang.
        if not FOREIGN_GLOBAL.fullmatch(symbol) and parts.GLOBALS.keys().isdisjoint(
            symbol.split(".")
        ):
            yield f"libheddle has the mutable global {symbol}"


def violations(makefile: Makefile, build: Path) -> Iterator[str]:
    for product in makefile.products("(bin|example)_PROGRAMS|(lib|plugin)_LTLIBRARIES"):
        if (file := elf_file(build, product.name)) and (user := owner(product)):
            yield from check_links(build, product.name, user, file)
    yield from check_globals(build / ".libs/libheddle.so")
