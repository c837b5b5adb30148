"""Python functions that a tape calls: parts to recompute, and operations of the program's own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ._core import keep_interrupt
from ._loans import Storage
from ._native import NULL, ffi, lib
from ._region import Region
from ._tape import Tape, Variable
from ._tensors import layout_of

_COMPLAINT = b"a Python function of the tape has raised an exception"


@dataclass
class Callbacks:
    tape: Tape
    forward: Callable[..., Any]
    backward: Callable[..., Any] | None = None

    def lasting_handle(self) -> Any:
        handle = ffi.new_handle(self)
        self.tape._kept.append(handle)
        return handle


def _recompute(x: Any, handle: Any) -> Any:
    part: Callbacks = ffi.from_handle(handle)
    try:
        return part.tape._own(part.forward(Variable(part.tape, x)))
    except BaseException as error:  # noqa: BLE001
        part.tape._raised = error
        return NULL


def _call_custom(call: Any, run: Callable[[Callbacks, Callable[..., Any]], object]) -> int:
    operation: Callbacks = ffi.from_handle(ffi.cast("void **", call.context)[0])
    lent: list[Storage] = []

    def borrow(tensor: Any, is_writable: bool = False) -> Region | None:
        if not tensor.buffer:
            return None
        storage = Storage(tensor.buffer, None, "the function that it was given to has returned")
        storage.is_writable = is_writable
        lent.append(storage)
        return Region(operation.tape._core, storage, None, layout_of(tensor))

    try:
        run(operation, borrow)
    except BaseException as error:  # noqa: BLE001
        operation.tape._raised = error
        return int(lib.glue_fail(lib.HD_FAILED, _COMPLAINT))
    finally:
        for storage in lent:
            storage.pointer = None
    return 0


def _forward(call: Any) -> int:
    def run(operation: Callbacks, borrow: Callable[..., Any]) -> None:
        inputs = [borrow(call.inputs[i]) for i in range(call.input_count)]
        operation.forward(inputs, borrow(call.result, True))

    return _call_custom(call, run)


def _backward(call: Any) -> int:
    def run(operation: Callbacks, borrow: Callable[..., Any]) -> None:
        assert operation.backward
        inputs = [borrow(call.inputs[i]) for i in range(call.input_count)]
        gradients = [borrow(call.dinputs[i].to, True) for i in range(call.input_count)]
        operation.backward(inputs, borrow(call.result), borrow(call.dresult), gradients)

    return _call_custom(call, run)


ffi.def_extern("python_model_part", onerror=keep_interrupt)(_recompute)
ffi.def_extern("python_forward", error=lib.HD_FAILED, onerror=keep_interrupt)(_forward)
ffi.def_extern("python_backward", error=lib.HD_FAILED, onerror=keep_interrupt)(_backward)
