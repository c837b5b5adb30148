"""The C libraries, through the module that the build derives from their headers."""

import functools
import importlib
import math
import os
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

prefix = Path(__file__).resolve().parent / "prefix"

try:
    _module = importlib.import_module("heddle._cffi")
except ModuleNotFoundError:
    raise
except ImportError as error:
    raise ImportError(
        f"cannot load Heddle's libraries: {error}. The package uses the system's glib, libconfig, "
        "hwloc, jansson and zlib, and the OpenBLAS and LAPACKE that it was built with. On Debian: "
        "apt-get install libglib2.0-0 libconfig9 libhwloc15 libjansson4 libopenblas0 liblapacke"
    ) from None

ffi: Any = _module.ffi
lib: Any = _module.lib
NULL: Any = ffi.NULL
_ADDRESS = ffi.typeof("uintptr_t")


def to_c(text: str) -> Any:
    """A C string, which lasts as long as the result."""
    if not isinstance(text, str):
        raise TypeError(f"expected a str, not {type(text).__name__}")
    if "\0" in text:
        raise ValueError(f"{text[:60]!r} has a null character")
    return ffi.new("char[]", os.fsencode(text))


def from_c(pointer: Any) -> str:
    return os.fsdecode(ffi.string(pointer))


def take_text(place: Any) -> str:
    """Frees what a `char **` points to."""
    return from_c(ffi.gc(place[0], lib.glue_free))


def address_of(pointer: Any) -> int:
    return int(ffi.cast(_ADDRESS, pointer))


def _leaves(kind: Any, start: int = 0) -> Iterator[tuple[str, int, int]]:
    for name, field in kind.fields:
        if field.type.kind == "struct":
            yield from _leaves(field.type, start + field.offset)
        else:
            yield name, start + field.offset, ffi.sizeof(field.type)


def packer_for(kind: str, names: str) -> Callable[..., bytes]:
    """Packs a struct of integers and pointers, at a fifth of the cost of `ffi.new`."""
    leaves, codes = list(_leaves(ffi.typeof(kind))), "="
    if [name for name, _, _ in leaves] != names.split():
        raise ImportError(f"the fields of {kind} are not {names}")
    for _, offset, size in leaves:
        codes += f"{offset - struct.calcsize(codes)}x{'I' if size == 4 else 'Q'}"
    return struct.Struct(f"{codes}{ffi.sizeof(kind) - struct.calcsize(codes)}x").pack


def nanoseconds(timeout: float | None) -> int:
    forever: int = lib.HD_FOREVER
    if timeout is None:
        return forever
    if math.isnan(timeout):
        raise ValueError("the timeout is not a number")
    return math.ceil(min(max(timeout, 0) * 1e9, forever))


@functools.cache
def lasting_name(file: str) -> Any:
    """A runtime keeps the names of files by their addresses."""
    return to_c(file)


def call_site() -> tuple[Any, int]:
    """The file and line from which the package was called."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == "heddle":
        frame = frame.f_back
    return lasting_name(frame.f_code.co_filename), frame.f_lineno or 0
