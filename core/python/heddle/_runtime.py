"""The runtime, as programs see it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from types import TracebackType
from typing import Any, NoReturn, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _buffers, _closing, _config, _jobs
from ._core import Core
from ._errors import Error, TimeoutError
from ._event import Event
from ._graph import Graph
from ._kernels import Kernel
from ._layout import Shape
from ._native import ffi, from_c, lib, nanoseconds, take_text
from ._region import Buffer, Region
from ._scope import Scope, open_scope
from ._submit import Options, place_for, submit_function, submit_portable
from ._task import Task, first_over, handles_of

_Result = TypeVar("_Result")
_Task = TypeVar("_Task", bound=Task[Any])


@dataclass(frozen=True)
class Worker:
    """An engine of a host device, or the thread that drives a queued one."""

    device: str
    """Such as "cpu0"."""
    family: str
    """Such as "cpu"."""
    engine: str
    """Such as "core"."""


class Runtime:
    """Runs tasks in parallel, with the result of running them in the order submitted.

    `config` is a configuration file; without one, the usual places are searched. The other
    parameters override it as the options of `heddle run` do, and those in turn override these.
    Any thread may use a runtime. It stays open until it is closed, or the interpreter exits."""

    def __init__(
        self,
        config: str | os.PathLike[str] | None = None,
        *,
        scheduler: str | None = None,
        devices: str | Iterable[str] | None = None,
        profilers: str | Iterable[str] | None = None,
        set: Mapping[str, str | int | float | bool | os.PathLike[str]] | None = None,
    ) -> None:
        choices = {"scheduler": scheduler, "devices": devices, "profilers": profilers}
        pointer = _config.open_runtime(config, _config.overrides(choices, set or {}))
        self._core = Core(pointer, self)
        _closing.open_cores.append(self._core)
        self._scheduler = from_c(lib.hd_setup_section(lib.hd_runtime_setup(pointer), 0).name)
        infos = (lib.hd_worker(pointer, index) for index in range(lib.hd_worker_count(pointer)))
        self._workers = tuple(
            Worker(from_c(info.device_name), from_c(info.family), from_c(info.engine))
            for info in infos
        )

    @property
    def scheduler(self) -> str:
        return self._scheduler

    @property
    def workers(self) -> tuple[Worker, ...]:
        return self._workers

    @property
    def closed(self) -> bool:
        return self._core.is_gone

    def close(self) -> None:
        """Waits for every task, and gives all wrapped arrays back. It raises the earliest failure
        that no call has raised, other than a cancellation. Closing again does nothing."""
        failure = _closing.close(self._core, cancel=False, force=False)
        if failure:
            raise failure

    def __enter__(self) -> Runtime:  # noqa: PYI034, as Python 3.10 has no Self
        self._core.check_open(self._core.context())
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        """After an exception, it cancels the tasks first, and raises nothing of its own."""
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self.close()
        else:
            _closing.close(self._core, cancel=True, force=True)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a runtime cannot be copied or pickled")

    def wrap(self, array: NDArray[Any], *, name: str | None = None) -> Buffer:
        """A buffer in the array's own memory, which must have no gaps. Until `unwrap` or `close`,
        touch that memory only in tasks and through `acquire`."""
        return _buffers.wrap(self._core, array, name)

    def empty(
        self, shape: Shape, dtype: DTypeLike = np.float64, *, name: str | None = None
    ) -> Buffer:
        """A new buffer with any contents. In a recording it is scratch of the graph."""
        return _buffers.allocate(self._core, shape, dtype, name)

    def zeros(
        self, shape: Shape, dtype: DTypeLike = np.float64, *, name: str | None = None
    ) -> Buffer:
        return _buffers.allocate(self._core, shape, dtype, name, zeroed=True)

    def compile(
        self,
        source: str | os.PathLike[str],
        *,
        entry: str | None = None,
        args: Iterable[DTypeLike] = (),
        groups: int = 1,
    ) -> Kernel:
        """A kernel from portable source, or from the file at a `Path`.

        `entry` names one of several kernels, `args` has the types of the fields of its arguments,
        and `groups` is the most groups that a block can keep busy."""
        return Kernel(self._core, source, entry, args, groups)

    @overload
    def submit(
        self,
        kernel: Kernel,
        /,
        *arguments: object,
        after: Task[Any] | Iterable[Task[Any]] = (),
        priority: int | None = None,
        blocks: int = 1,
        on: str | int | None = None,
        gate: Region | None = None,
        scratch: int = 0,
    ) -> Task[None]: ...

    @overload
    def submit(
        self,
        kernel: Callable[..., _Result],
        /,
        *arguments: object,
        after: Task[Any] | Iterable[Task[Any]] = (),
        priority: int | None = None,
        blocks: int = 1,
        on: str | int | None = None,
        gate: Region | None = None,
    ) -> Task[_Result]: ...

    def submit(
        self,
        kernel: Kernel | Callable[..., Any],
        /,
        *arguments: object,
        after: Task[Any] | Iterable[Task[Any]] = (),
        priority: int | None = None,
        blocks: int = 1,
        on: str | int | None = None,
        gate: Region | None = None,
        scratch: int = 0,
    ) -> Task[Any]:
        """Submits a task. Arguments such as `heddle.read(region)` order it, and reach the kernel as
        arrays; a Python function gets the others as they are.

        It runs `blocks` times, perhaps at once, when the tasks in `after` have succeeded. `on` is a
        family, a device or a worker's index. If all of `gate` is zero by then, it is elided.
        `scratch` is in bytes, for each block of portable source."""
        options = None
        if (
            after
            or blocks != 1
            or scratch
            or priority is not None
            or on is not None
            or gate is not None
        ):
            options = Options(after, priority, blocks, scratch, on, gate)
        if isinstance(kernel, Kernel):
            return submit_portable(self._core, kernel, arguments, options, sys._getframe(1))
        return submit_function(self._core, kernel, arguments, options, sys._getframe(1))

    def wait(
        self, tasks: Task[Any] | Iterable[Task[Any]] | None = None, *, timeout: float | None = None
    ) -> None:
        """Waits for these tasks, and raises their earliest failure. Without any, it waits for all
        so far that no such wait has covered; in a kernel, for its children."""
        core, limit = self._core, nanoseconds(timeout)
        if tasks is not None:
            handles = handles_of(core, tasks)
            core.wait(lib.hd_wait_each, core.pointer, handles, len(handles), limit)
            return
        if core.context().in_kernel:
            core.wait(lib.hd_wait_all, core.pointer, limit)
            return
        failure = None
        try:
            core.wait(lib.hd_wait_all, core.pointer, limit)
        except Error as error:
            if not error.task:
                raise
            failure = error
        core.call(_jobs.sweep, core)
        if failure:
            raise failure

    def wait_any(self, tasks: Iterable[_Task], *, timeout: float | None = None) -> _Task:
        """Waits until one of them is over, however it ended, and returns the first such."""
        listed = list(tasks)
        index = first_over(self._core, listed, timeout)
        if index is None:
            raise TimeoutError("none of the tasks has finished")
        return listed[index]

    def cancel(self) -> None:
        """Cancels every task so far."""
        self._core.call(lib.hd_cancel_all, self._core.pointer)

    def event(self, name: str | None = None) -> Event:
        return Event(self._core, name)

    def scope(self, name: str | None = None) -> AbstractContextManager[Scope]:
        """Groups what this thread submits within a `with` block, whose end waits for those tasks
        and raises their earliest failure. An exception in the block cancels them."""
        return open_scope(self._core, name)

    def defaults(
        self, *, on: str | int | None = None, priority: int | None = None
    ) -> AbstractContextManager[None]:
        """Places and prioritises the tasks and operators that this thread submits within a `with`
        block."""
        changes = {} if on is None else {"where": place_for(self._core, on)}
        if priority is not None:
            changes["priority"] = priority
        return self._core.context().amid(**changes)

    def record(self, function: Callable[..., object], /, *arguments: Region | DTypeLike) -> Graph:
        """Calls `function(*arguments)`, and records what it submits in place of running it.

        The tasks may use only those buffers, which must be whole, and scratch. Each dtype among the
        arguments becomes a Scalar, which stands for a number that each replay gives."""
        return Graph(self._core, function, arguments)

    def dump(self, *, graphviz: bool = False) -> str:
        """The unfinished tasks, and who waits for whom."""
        text = ffi.new("char **")
        form = lib.HD_DUMP_GRAPHVIZ if graphviz else lib.HD_DUMP_TEXT
        self._core.call(lib.hd_dump, self._core.pointer, form, text)
        return take_text(text)
