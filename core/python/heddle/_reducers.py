"""Reducers from functions of arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._core import Core
from ._errors import InvalidError
from ._kernels import create_kernel
from ._native import address_of, ffi, lib
from ._views import bytes_of

Combine = Callable[[NDArray[Any], NDArray[Any]], ArrayLike]


def _create(core: Core, combine: Combine, identity: NDArray[Any]) -> tuple[Any, ...]:
    def kernel_of(function: Callable[..., ArrayLike]) -> Any:
        def run(call: Any) -> int:
            try:
                operands = [bytes_of(call.operands[i]) for i in range(call.operand_count)]
                copies = [each.flatten().view(identity.dtype) for each in operands]
                copies[0][...] = function(*copies)
                operands[0][...] = copies[0].view(np.uint8).reshape(operands[0].shape)
            except BaseException as error:  # noqa: BLE001
                return core.fail_kernel(call.task, error)
            finally:
                operands = []  # a traceback must not keep a view of the runtime's memory
            return 0

        # These kernels get no arguments, so each needs a C function of its own.
        return ffi.callback("hd_cpu_function", run, error=lib.HD_FAILED)

    name = getattr(combine, "__name__", "combine")
    start, fold = kernel_of(lambda _: identity), kernel_of(combine)
    kernels = (
        create_kernel(core, f"identity of {name}", cpu=start, flags=lib.HD_KERNEL_ON_HOST),
        create_kernel(core, name, cpu=fold, flags=lib.HD_KERNEL_ON_HOST),
    )
    made = ffi.new("hd_reducer **")
    core.call(lib.hd_reducer_create, core.pointer, *kernels, made)
    return address_of(made[0]), start, fold


def _element_of(identity: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
    given = np.asarray(identity)
    if given.size != 1:
        raise InvalidError(f"an identity is one element, not {identity!r}")
    with np.errstate(invalid="ignore"):
        element = given.astype(dtype).reshape(())
    # Rounding is harmless, and -1 stands for all ones, as in np.bitwise_and.
    if dtype.kind in "biu" and given.item() not in (element.item(), -1):
        raise InvalidError(f"{dtype} cannot hold the identity {identity!r}")
    return element


def reducer_for(core: Core, combine: Combine, identity: ArrayLike, dtype: np.dtype[Any]) -> int:
    element = _element_of(identity, dtype)
    key = (combine, dtype, element.tobytes())
    made = core.made.get(key) or core.made.setdefault(key, _create(core, combine, element))
    return int(made[0])
