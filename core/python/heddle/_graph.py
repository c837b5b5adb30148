"""Records graphs, and replays them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import DTypeLike

from . import _jobs
from ._core import Core
from ._errors import InvalidError
from ._handles import Handle, Handles
from ._jobs import Job, jobs
from ._layout import Layout
from ._loans import Storage
from ._native import call_site, ffi, lib, take_text, to_c
from ._region import Buffer, Keeper, Region
from ._scalars import Fields, Scalar
from ._submit import fill_common
from ._task import Task


class Recording:
    """A graph while its function runs."""

    def __init__(self, core: Core, pointer: Any) -> None:
        self.core = core
        self.handle = Handle(pointer)
        self.handles = Handles()  # scratch and tapes, which end before the recording does
        self.written: set[Storage] = set()
        self.jobs: list[int] = []
        self.inner: list[Graph] = []  # those with Python kernels

    def scratch(self, size: int, layout: Layout) -> Buffer:
        made, keeper = ffi.new("hd_buffer **"), Keeper()
        self.core.call(self.handles.end_abandoned)
        self.core.call(lib.hd_graph_scratch, self.handle.get("the recording has ended"), size, made)
        storage = Storage(
            made[0], lib.hd_buffer_drop, "it is scratch of a recording that has ended"
        )
        self.handles.watch(keeper, storage)
        return Buffer(self.core, storage, keeper, layout)


def _split(arguments: Iterable[Any]) -> tuple[list[Buffer], list[Any]]:
    buffers, others = [], []
    for argument in arguments:
        if isinstance(argument, Buffer):
            buffers.append(argument)
        elif isinstance(argument, Region):
            raise TypeError("a graph takes whole buffers; slice them in the recorded function")
        elif isinstance(argument, np.ndarray) and argument.ndim:
            raise TypeError("a graph takes buffers, not arrays; wrap them with Runtime.wrap")
        else:
            others.append(argument)
    return buffers, others


class Graph:
    """Tasks that were recorded once, to be replayed with other buffers and numbers."""

    def __init__(
        self, core: Core, function: Callable[..., object], arguments: Sequence[Region | DTypeLike]
    ) -> None:
        context = core.context()
        buffers, dtypes = _split(arguments)
        self._core = core
        self._name = str(getattr(function, "__name__", "a graph"))
        self._fields = Fields(dtypes)
        self._layouts = [buffer._layout for buffer in buffers]

        name, made = to_c(self._name), ffi.new("hd_graph **")
        boundary = ffi.new(
            "hd_buffer *[]", [b._admit(core, context.ambience, False) for b in buffers]
        )
        desc = ffi.new("hd_graph_desc *", {"name": name, "scalars_size": self._fields.size})
        desc.buffers, desc.buffer_count = boundary, len(boundary)
        core.tidy()
        core.call(lib.hd_graph_begin_sized, core.pointer, ffi.sizeof(desc[0]), desc, made)
        recording = Recording(core, made[0])
        self._handle = Handle(made[0], _dropper(recording.jobs))
        core.handles.watch(self, self._handle)

        fields = zip(self._fields.offsets, self._fields.dtypes, strict=True)
        stand_ins = [
            a if isinstance(a, Buffer) else Scalar(recording, *next(fields)) for a in arguments
        ]
        try:
            with context.amid(recording=recording):
                function(*stand_ins)
        finally:
            recording.handle.pointer = None
            core.call_if_open(recording.handles.end_all)
        core.call(lib.hd_graph_end, made[0])
        self._writes = [buffer._storage in recording.written for buffer in buffers]
        self._inner = recording.inner
        self._runs_python = bool(recording.jobs or recording.inner)
        recording.written.clear()

    def replay(
        self,
        *arguments: Region | SupportsFloat | Scalar,
        after: Task[Any] | Iterable[Task[Any]] = (),
    ) -> Task[None]:
        """Submits the recorded tasks as one. It takes what `Runtime.record` did, with a number in
        place of each dtype."""
        core = self._core
        context = core.context()
        ambience = context.ambience
        buffers, values = _split(arguments)
        self._check(buffers)
        pointers = [b._admit(core, ambience, w) for b, w in zip(buffers, self._writes, strict=True)]
        scalars, bindings = self._fields.bind(values, self._name, ambience.recording)

        desc = ffi.new("hd_replay_desc *", {"graph": self._pointer()})
        kept = [ffi.new("hd_buffer *[]", pointers), ffi.from_buffer(scalars)]
        desc.buffers, desc.buffer_count = kept[0], len(pointers)
        desc.scalars, desc.scalars_size = kept[1], len(scalars)
        kept += fill_common(core, desc, ambience, after, bindings)

        task: Task[None] = Task(core)
        key = next(_jobs.keys)
        if self._runs_python and ambience.recording:
            ambience.recording.inner.append(self)
        elif self._runs_python:
            jobs[key] = Job(task, None, [self], [])
        try:
            size = ffi.sizeof(desc[0])
            core.call(lib.hd_replay_sized, core.pointer, size, *call_site(), desc, task._handle)
        finally:
            if not task._handle.id:
                jobs.pop(key, None)
        if key >= _jobs.next_sweep and not context.in_kernel:
            core.call(_jobs.sweep, core)
        return task

    def graphviz(self) -> str:
        """The tasks and their edges."""
        text = ffi.new("char **")
        self._core.call(lib.hd_graph_to_graphviz, self._pointer(), text)
        return take_text(text)

    def __repr__(self) -> str:
        return f"<heddle.Graph {self._name}>"

    def _pointer(self) -> Any:
        self._core.check_open(self._core.context())
        return self._handle.get("the graph has been collected")

    def _check(self, buffers: Sequence[Buffer]) -> None:
        if len(buffers) != len(self._layouts):
            raise InvalidError(
                f"{self._name} takes {len(self._layouts)} buffers, not {len(buffers)}"
            )
        for index, (buffer, wanted) in enumerate(zip(buffers, self._layouts, strict=True)):
            if buffer._layout != wanted:
                raise InvalidError(
                    f"buffer {index} of {self._name} was recorded with shape {wanted.shape}, dtype "
                    f"{wanted.dtype} and strides {wanted.strides}, and now has {buffer.shape}, "
                    f"{buffer.dtype} and {buffer._layout.strides}"
                )


def _dropper(keys: list[int]) -> Callable[[Any], None]:
    def drop(pointer: Any) -> None:
        lib.hd_graph_drop(pointer)
        for key in keys:
            jobs.pop(key, None)

    return drop
