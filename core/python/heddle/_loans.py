"""Keeps arrays alive for as long as a runtime may touch them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._handles import Handle
from ._native import address_of, ffi, lib

_FAR_AHEAD = 8


class Storage(Handle):
    """An hd_buffer. It has no `bytes` if its memory is the runtime's, as scratch is."""

    __slots__ = (
        "address",
        "bytes",
        "complaint",
        "is_callers",
        "is_unwrapped",
        "is_writable",
        "loan",
        "number",
    )

    def __init__(self, pointer: Any, end: Callable[[Any], object] | None, complaint: str) -> None:
        super().__init__(pointer, end)
        self.number = address_of(pointer) if pointer else 0  # the pointer, for packing
        self.complaint = complaint  # for a use after its end
        self.bytes: NDArray[np.uint8] | None = None
        self.address = 0
        self.is_writable = True
        self.is_callers = False  # it wraps an array that the program has
        self.is_unwrapped = False
        self.loan: Any = None

    def show(self) -> NDArray[np.uint8] | None:
        """Its bytes, for a view that the program may keep."""
        if self.loan:
            self.loan.is_shown = True
        return self.bytes

    def note_unwrapped(self) -> None:
        self.is_unwrapped, self.complaint = True, "it has been unwrapped"

    def is_same(self, address: int, memory: NDArray[np.uint8]) -> bool:
        mine = (self.address, 0 if self.bytes is None else self.bytes.size, self.is_writable)
        return mine == (address, memory.size, memory.flags.writeable)

    def overlaps(self, address: int, size: int) -> bool:
        end = self.address + (0 if self.bytes is None else self.bytes.size)
        return self.address < address + size and address < end


loans: dict[Any, tuple[object, Storage]] = {}  # by glue_loan, with the runtime
_by_buffer: dict[int, Storage] = {}

_dropped: set[Any] = set()  # loans that only tasks still need


def lend(runtime: object, storage: Storage, memory: NDArray[np.uint8], desc: Any) -> None:
    """Fills in the hd_buffer_desc that wraps it."""
    desc.memory = start = ffi.from_buffer(memory)
    desc.size = memory.size
    storage.bytes, storage.address = memory, address_of(start)
    storage.is_writable = memory.flags.writeable
    desc.on_unused = ffi.addressof(lib, "glue_return_loan")
    desc.context = storage.loan = ffi.new("glue_loan *")
    storage.end = functools.partial(drop, storage.loan)
    loans[storage.loan] = runtime, storage


def note_buffer(storage: Storage, buffer: Any) -> None:
    storage.pointer, storage.number = buffer, address_of(buffer)
    _by_buffer[storage.number] = storage


def drop(key: Any, buffer: Any) -> None:
    """A program that is far ahead of its tasks has allocated each result already, so none would
    reuse this memory. Unless its pages go at once, a window of results adds up."""
    _, storage = loans[key]
    if len(_dropped) >= _FAR_AHEAD and not storage.is_callers and storage.bytes is not None:
        key.spare, key.spare_size = ffi.from_buffer(storage.bytes), storage.bytes.size
    _dropped.add(key)
    lib.hd_buffer_drop(buffer)


def find(buffer: Any, data: Any) -> Storage | None:
    """The address of a buffer that has ended may have gone to another, so `data` must fit too."""
    storage = _by_buffer.get(address_of(buffer))
    return storage if storage and storage.overlaps(address_of(data), 1) else None


def overlapping(runtime: object, address: int, size: int) -> list[Storage]:
    lent = (storage for borrower, storage in list(loans.values()) if borrower is runtime)
    return [each for each in lent if each.overlaps(address, size) and not each.is_unwrapped]


def forget(key: Any) -> None:
    _, storage = loans.pop(key)
    _dropped.discard(key)
    if _by_buffer.get(storage.number) is storage:
        _by_buffer.pop(storage.number, None)


def collect_returned() -> None:
    loan = lib.glue_take_returned()
    while loan:
        returned, loan = loan, loan.next
        forget(returned)
