"""Registers kernels."""

from __future__ import annotations

import functools
import inspect
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._core import Core
from ._errors import InvalidError, check
from ._native import NULL, ffi, lib, to_c
from ._scalars import Fields

_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def create_kernel(core: Core, name: str, **fields: Any) -> Any:
    name_text, made = to_c(name), ffi.new("hd_kernel **")
    desc = ffi.new("hd_kernel_desc *", {"name": name_text, **fields})
    core.call(lib.hd_kernel_create_sized, core.pointer, ffi.sizeof(desc[0]), desc, made)
    return made[0]


def kernel_for(core: Core, function: Callable[..., object]) -> Any:
    """It only names the task, so closures that are made afresh share one."""
    while isinstance(function, functools.partial):
        function = function.func
    if not callable(function):
        raise TypeError(f"a kernel is a function or a Kernel, not {type(function).__name__}")
    name = str(getattr(function, "__name__", "") or type(function).__name__)
    code = getattr(function, "__code__", None)
    if code and code.co_flags & _SUSPENDS:
        raise TypeError(f"{name} is a generator or a coroutine, so calling it would not run it")
    if name not in core.made:
        flags = lib.HD_KERNEL_WAITS
        core.made[name] = create_kernel(core, name, cpu=lib.python_kernel, flags=flags)
    return core.made[name]


class Kernel:
    """Portable source that a runtime has checked. It runs on any device, without the GIL."""

    __slots__ = ("_core", "_element_sizes", "_fields", "_name", "_pointer")

    def __init__(
        self,
        core: Core,
        source: str | os.PathLike[str],
        entry: str | None,
        args: Iterable[DTypeLike],
        groups: int,
    ) -> None:
        file = "<source>" if isinstance(source, str) else os.fspath(source)
        text = source if isinstance(source, str) else Path(source).read_text(encoding="utf-8")
        named = re.search(r"^\s*HD_KERNEL\s*\(\s*(\w+)", text, re.MULTILINE)
        self._name = entry or (named[1] if named else "portable")
        self._core, self._fields = core, Fields(args)
        if groups < 1:
            raise InvalidError(f"a block needs at least one group, not {groups}")
        texts = {"format": to_c("portable"), "data": to_c(text), "file": to_c(file)}
        texts["entry"] = NULL if entry is None else to_c(entry)
        code = ffi.new("hd_code *", {"size": ffi.sizeof("hd_code"), **texts})
        code.groups = lib.glue_groups(min(groups, 2**31))
        self._inspect(code)
        self._pointer = create_kernel(core, self._name, codes=code, code_count=1)

    @property
    def name(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"<heddle.Kernel {self._name}>"

    def _inspect(self, code: Any) -> None:
        made = ffi.new("const hd_portable **")
        check(lib.hd_portable_check(code, made))
        facts = ffi.gc(made[0], lib.hd_portable_free)
        self._element_sizes = [facts.elements[i].size for i in range(facts.operand_count)]
        given = self._fields.size
        if given < facts.args_read or facts.args_size not in (0, given):
            raise InvalidError(
                f"kernel {self._name} takes {facts.args_read} bytes of arguments, "
                f"but `args` describes {given}"
            )

    def _check_element(self, index: int, dtype: np.dtype[Any]) -> None:
        """Bytes, structs and complex numbers may be seen as something else."""
        if not dtype.isnative:
            raise InvalidError(
                f"operand {index} of kernel {self._name} is of {dtype}, in a foreign byte order"
            )
        size = self._element_sizes[index] if index < len(self._element_sizes) else 1
        if size not in (1, dtype.itemsize) and dtype.kind in "biuf" and dtype != np.uint8:
            raise InvalidError(
                f"operand {index} of kernel {self._name} has elements of {size} bytes, "
                f"and those of {dtype} have {dtype.itemsize}"
            )
