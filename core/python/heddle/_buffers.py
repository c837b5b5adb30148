"""Makes buffers. Outside recordings each lies in an array, so that no view of it can dangle."""

from __future__ import annotations

import contextlib
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _loans
from ._core import Core
from ._errors import InvalidError, TimeoutError
from ._event import Event
from ._layout import Layout, Shape, to_shape
from ._loans import Storage
from ._native import NULL, address_of, ffi, lib, to_c
from ._region import Buffer, Keeper

_ALIGNMENT = 64


def _check_dtype(dtype: np.dtype[Any]) -> None:
    if dtype.hasobject or not dtype.itemsize or dtype.shape:
        raise TypeError(f"a buffer holds elements of plain bytes, which those of {dtype} are not")


def _create(
    core: Core, memory: NDArray[np.uint8], layout: Layout, name: str | None, flags: int
) -> Buffer:
    desc, made = ffi.new("hd_buffer_desc *"), ffi.new("hd_buffer **")
    name_text = NULL if name is None else to_c(name)
    desc.flags, desc.name = flags, name_text
    storage, keeper = Storage(None, None, "it has been collected"), Keeper()
    storage.is_callers = not flags & lib.HD_BUFFER_DISPOSABLE

    def create() -> int:
        _loans.lend(core, storage, memory, desc)
        status: int = lib.hd_buffer_create_sized(core.pointer, ffi.sizeof(desc[0]), desc, made)
        if status:
            _loans.forget(storage.loan)
        else:
            _loans.note_buffer(storage, made[0])
            core.handles.watch(keeper, storage)
        return status

    core.call(create)
    return Buffer(core, storage, keeper, layout)


def _prepare(core: Core) -> None:
    if core.context().ambience.recording:
        raise InvalidError("a recording can use only its own buffers, and scratch from `empty`")
    core.tidy()


def allocate(
    core: Core, shape: Shape, dtype: DTypeLike, name: str | None = None, zeroed: bool = False
) -> Buffer:
    layout = Layout.dense(np.dtype(dtype), to_shape(shape))
    _check_dtype(layout.dtype)
    if min(layout.shape, default=0) < 0:
        raise InvalidError(f"the shape {layout.shape} has a negative extent")
    size = max(math.prod(layout.shape) * layout.dtype.itemsize, 1)
    recording = core.context().ambience.recording
    if recording and not zeroed:
        return recording.scratch(size, layout)
    _prepare(core)
    memory = (np.zeros if zeroed else np.empty)(size + _ALIGNMENT - 1, np.uint8)
    start = -address_of(ffi.from_buffer(memory)) % _ALIGNMENT
    return _create(core, memory[start : start + size], layout, name, lib.HD_BUFFER_DISPOSABLE)


def _memory_of(array: NDArray[Any], layout: Layout) -> NDArray[np.uint8]:
    if not array.size:
        return np.empty(1, np.uint8)
    ordered = array.transpose(layout.outermost_first())
    if not ordered.flags.c_contiguous:
        raise InvalidError(
            f"cannot wrap an array of shape {array.shape} and strides {array.strides}, which has "
            "gaps, repeats or a reversed axis; wrap the array that it is a view of, and slice the "
            "buffer, or wrap a copy"
        )
    if not array.flags.aligned:
        raise InvalidError(f"cannot wrap an array that is not aligned for {array.dtype}")
    return ordered.reshape(-1).view(np.uint8)


def _pause(core: Core) -> None:
    """Unlike a sleep, it lets a scheduler run that waits for a waiter."""
    with contextlib.suppress(TimeoutError):
        Event(core, "a buffer that has been collected").wait(0.001)


def wrap(core: Core, array: NDArray[Any], name: str | None) -> Buffer:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"only a NumPy array can be wrapped, not {type(array).__name__}")
    if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):
        raise TypeError(
            "kernels would not see a masked array's mask; wrap its `data` or `filled()`"
        )
    array = np.asarray(array)
    _check_dtype(array.dtype)
    layout = Layout(array.dtype, array.shape, array.strides, 0)
    memory = _memory_of(array, layout)
    layout = layout.packed()
    start = address_of(ffi.from_buffer(memory))
    may_retry = True
    while True:
        _prepare(core)
        try:
            return _create(core, memory, layout, name, 0)
        except InvalidError as error:
            refusal, others = str(error), _loans.overlapping(core, start, memory.size)
            if not others and not may_retry:
                raise
            may_retry = bool(others)  # one may have ended just after the refusal
        for other in others:
            keeper = core.handles.owner(other)
            if keeper and other.is_same(start, memory):
                return Buffer(core, other, keeper, layout)
            if keeper or core.context().in_kernel:
                advice = "slice that buffer in place of wrapping a view, or unwrap it first"
                raise InvalidError(f"{refusal}; {advice}")
        _pause(core)  # the program has let go of those buffers, so only their tasks are in the way
