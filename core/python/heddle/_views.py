"""Shows an hd_operand as an array.

Python may keep any array that it is given, so it never gets one over the runtime's own memory,
which the runtime frees. That is copied, and what has changed is copied back."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _loans
from ._layout import Layout
from ._native import address_of, ffi


def bytes_of(operand: Any) -> NDArray[np.uint8]:
    """For the package alone."""
    shape = (operand.planes, operand.rows, operand.width)
    if 0 in shape:
        return np.empty(shape, np.uint8)
    strides = (operand.plane_pitch, operand.pitch, 1)
    span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    return np.ndarray(shape, np.uint8, ffi.buffer(operand.data, span), 0, strides)


class OperandView:
    __slots__ = ("_before", "_copy", "_original", "array")

    def __init__(self, operand: Any, buffer: Any, layout: Layout, is_writable: bool) -> None:
        self._before = None
        storage = _loans.find(buffer, operand.data)
        if storage and (memory := storage.show()) is not None:
            offset = address_of(operand.data) - storage.address
            self.array = layout._replace(offset=offset).over(memory)
        else:
            self._original = bytes_of(operand)
            self._copy = self._original.copy()
            self.array = layout.packed().over(self._copy)
            if is_writable:
                self._before = self._copy.copy()
        if not is_writable:
            self.array.setflags(write=False)

    def finish(self) -> None:
        """Other blocks and children may have written the bytes that this one left alone."""
        self.array.setflags(write=False)
        if self._before is not None:
            np.copyto(self._original, self._copy, where=self._copy != self._before)
