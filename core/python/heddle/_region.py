"""Buffers, and regions of them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ._errors import Error, InvalidError
from ._layout import Box, Index, Layout, Shape, fill_shape, to_axis
from ._loans import Storage
from ._native import NULL, ffi, lib, packer_for
from ._views import OperandView

if TYPE_CHECKING:
    from ._context import Ambience
    from ._core import Core

_ACCESS_MODES = {"read": lib.HD_READ, "write": lib.HD_WRITE, "readwrite": lib.HD_READWRITE}
_pack_use = packer_for("hd_use", "buffer offset width rows pitch planes plane_pitch mode reducer")


class Keeper:
    """All the regions of a buffer share one, whose end drops that buffer."""

    __slots__ = ("__weakref__",)


def _release(core: Core, access: Any) -> None:
    if access.task.id:
        lib.hd_release(core.pointer, access)
    core.accesses.pop(access, None)


class Region:
    """A strided view of a buffer. It has a shape and a dtype, and is sliced like an array, but its
    data is reached only by tasks, `acquire` and `numpy`."""

    __slots__ = ("__weakref__", "_cache", "_core", "_keeper", "_layout", "_storage")

    def __init__(self, core: Core, storage: Storage, keeper: object, layout: Layout) -> None:
        self._core = core
        self._storage = storage
        self._keeper = keeper
        self._layout = layout
        self._cache: dict[object, Any] = {}  # the forms in which it has been submitted

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._layout.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Region:
        """The axes in reverse order."""
        return self._with(self._layout.permute(range(self.ndim)[::-1]))

    def swapaxes(self, axis: SupportsIndex, other: SupportsIndex) -> Region:
        order = list(range(self.ndim))
        first, second = to_axis(axis, self.ndim), to_axis(other, self.ndim)
        order[first], order[second] = second, first
        return self._with(self._layout.permute(order))

    def reshape(self, *shape: Shape) -> Region:
        """It never copies, so it refuses a shape that strides cannot express."""
        return self._with(self._layout.reshape(fill_shape(shape, self.size)))

    def __getitem__(self, key: Index | tuple[Index, ...]) -> Region:
        return Region(self._core, self._storage, self._keeper, self._layout.select(key))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a region with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Region]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> NoReturn:
        raise TypeError("a region has no truth value; call numpy() for its data")

    def __array__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError(
            "a region is not an array: give it to a task as heddle.read(region) or the like, "
            "or call its acquire() or numpy()"
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("a region cannot be copied or pickled; call numpy() for its data")

    def __repr__(self) -> str:
        return f"<heddle.{type(self).__name__} {self.shape} {self.dtype}>"

    @contextlib.contextmanager
    def acquire(
        self, mode: Literal["read", "write", "readwrite"] = "read", *, block: bool = True
    ) -> Iterator[NDArray[Any]]:
        """Gives the data as an array, for a `with` block that is ordered like a task.

        Without `block`, it raises TimeoutError if an earlier task is in the way."""
        if mode not in _ACCESS_MODES:
            raise InvalidError(f"the mode is one of {', '.join(_ACCESS_MODES)}, not {mode!r}")
        core, writes = self._core, mode != "read"
        context = core.context()
        buffer = self._admit(core, context.ambience, writes)
        use = self._describe(_ACCESS_MODES[mode])
        access = ffi.new("hd_access *")
        try:
            core.accesses[access] = context
            acquire = lib.hd_acquire if block else lib.hd_try_acquire
            core.wait(acquire, core.pointer, use[0], NULL, access)
            with context.lock:
                core.check_open(context)
                view = OperandView(access.operand, buffer, self._layout, writes)
            try:
                yield view.array
            finally:
                core.call_if_open(view.finish)
        finally:
            core.call_if_open(_release, core, access)

    def numpy(self) -> NDArray[Any]:
        """A copy of the data, once the tasks that write it are done."""
        with self.acquire() as array:
            return array.copy()

    def _with(self, layout: Layout) -> Region:
        return Region(self._core, self._storage, self._keeper, layout)

    def _admit(self, core: Core, ambience: Ambience, writes: bool) -> Any:
        """Checks what the runtime cannot, and gives the hd_buffer."""
        storage = self._storage
        if self._core is not core:
            raise InvalidError(f"{self!r} is of another runtime")
        if storage.pointer is None or storage.is_unwrapped:
            core.check_open(core.context())
            raise InvalidError(f"{self!r} cannot be used: {storage.complaint}")
        if writes:
            if not storage.is_writable:
                raise InvalidError(f"{self!r} is read-only, so it can only be read")
            if ambience.recording:
                ambience.recording.written.add(storage)
        return storage.pointer

    def _pack(self, box: Box, mode: int, reducer: int = 0) -> bytes:
        """An hd_use."""
        return _pack_use(self._storage.number, self._layout.offset, *box, mode, reducer)

    def _describe(self, mode: int) -> Any:
        return ffi.from_buffer("hd_use *", self._pack(self._layout.box(), mode))


class Buffer(Region):
    """The whole of an array's memory, which a runtime has the use of. It needs no clean-up."""

    __slots__ = ()

    def unwrap(self) -> NDArray[Any]:
        """Waits for the buffer's tasks, and gives its memory back as an array, with no copy.

        If a failure has spoiled any of it, this raises the cause, and still gives the memory back
        to the array that was wrapped."""
        core, storage = self._core, self._storage
        buffer = self._admit(core, core.context().ambience, writes=False)
        memory = storage.show()
        if memory is None:
            raise InvalidError("a recording's scratch cannot be unwrapped")
        try:
            core.wait(lib.hd_buffer_detach, buffer)
        except Error as error:
            if error.task:
                storage.note_unwrapped()
            raise
        storage.note_unwrapped()
        return self._layout.over(memory)


def expect_region(value: object, role: str) -> Region:
    if not isinstance(value, Region):
        advice = "; wrap it with Runtime.wrap" if isinstance(value, np.ndarray) else ""
        raise TypeError(f"{role} must be a Buffer or a Region, not {type(value).__name__}{advice}")
    return value
