"""Handles to tasks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ._errors import InvalidError
from ._native import ffi, lib, nanoseconds

if TYPE_CHECKING:
    from ._core import Core

_Result_co = TypeVar("_Result_co", covariant=True)
_TASK = ffi.typeof("hd_task *")
_new = ffi.new


class Task(Generic[_Result_co]):
    """A submitted task. It needs no clean-up."""

    __slots__ = ("__weakref__", "_core", "_handle", "_result")

    def __init__(self, core: Core) -> None:
        self._core = core
        self._handle = _new(_TASK)
        self._result: Any = None

    @property
    def id(self) -> int:
        """As in errors, dumps and profiles."""
        return int(self._handle.id)

    def wait(self, timeout: float | None = None) -> _Result_co:
        """Raises the task's failure, or returns what its Python kernel did. That is None for any
        other task, and for one that has several blocks or was elided."""
        self._core.wait(lib.hd_wait, self._core.pointer, self._handle[0], nanoseconds(timeout))
        result: _Result_co = self._result
        return result

    def done(self) -> bool:
        """Whether it is over, however it ended."""
        return first_over(self._core, [self], 0) is not None

    def cancel(self) -> None:
        """If it has not started, it never will. A running kernel can see the request."""
        self._core.call(lib.hd_cancel, self._core.pointer, self._handle[0])

    def __repr__(self) -> str:
        return f"<heddle.{type(self).__name__} {self.id}>"


def handles_of(core: Core, tasks: Task[Any] | Iterable[Task[Any]]) -> Any:
    """A handle of another runtime may point into memory that has been freed."""
    listed = [tasks] if isinstance(tasks, Task) else list(tasks)
    for task in listed:
        if not isinstance(task, Task):
            raise TypeError(f"expected a Task, not {type(task).__name__}")
        if task._core is not core:
            raise InvalidError(f"{task!r} is of another runtime")
    return ffi.new("hd_task[]", [task._handle[0] for task in listed])


def first_over(core: Core, tasks: Sequence[Task[Any]], timeout: float | None) -> int | None:
    """None only for a timeout of 0."""
    handles, index, limit = handles_of(core, tasks), ffi.new("size_t *"), nanoseconds(timeout)

    def wait() -> int:
        status: int = lib.hd_wait_any(core.pointer, handles, len(tasks), limit, index)
        return 0 if index[0] < len(tasks) or status == lib.HD_BUSY else status

    (core.wait if limit else core.call)(wait)
    return int(index[0]) if index[0] < len(tasks) else None
