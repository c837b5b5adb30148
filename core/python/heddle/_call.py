"""Runs Python functions as kernels."""

from __future__ import annotations

import signal
import types
from typing import TYPE_CHECKING, Any

from ._context import Context, this_thread
from ._core import Core
from ._errors import InvalidError
from ._jobs import Job, jobs
from ._loans import Storage, find
from ._native import ffi, lib
from ._region import Region
from ._uses import READ
from ._views import OperandView

if TYPE_CHECKING:
    from ._runtime import Runtime

_KEY = ffi.typeof("uint64_t *")
_cast = ffi.cast
_NOT_RUN = frozenset((types.GeneratorType, types.CoroutineType, types.AsyncGeneratorType))


class Call:
    """One run of a Python kernel. It serves only on that kernel's thread, until it returns."""

    __slots__ = ("_borrowed", "_context", "_core", "_job", "_raw")

    def __init__(self, job: Job, raw: Any) -> None:
        self._core: Core = job.task._core
        self._job = job
        self._raw = raw
        self._context: Context | None = None
        self._borrowed: tuple[Region, ...] | None = None

    @property
    def runtime(self) -> Runtime:
        return self._core.runtime

    @property
    def block(self) -> int:
        """This run's index among the task's blocks."""
        return int(self._live().block)

    @property
    def blocks(self) -> int:
        return int(self._live().block_count)

    @property
    def worker(self) -> int:
        """An index into `Runtime.workers`."""
        return int(self._live().worker)

    @property
    def cancelled(self) -> bool:
        """Whether the task or an ancestor was cancelled. If so, raise CancelledError."""
        return bool(lib.hd_cancel_requested(self._live()))

    @property
    def regions(self) -> tuple[Region, ...]:
        """The regions behind the operands, for children. In a replay they are the replay's."""
        raw = self._live()
        if self._borrowed is None:
            self._borrowed = tuple(self._borrow(raw, i) for i in range(len(self._job.operands)))
        return self._borrowed

    def _borrow(self, raw: Any, index: int) -> Region:
        _, mode, layout, _ = self._job.operands[index]
        buffer = lib.hd_call_region(raw, index).buffer
        storage = Storage(buffer, None, "the kernel that it was given to has returned")
        storage.is_writable = mode != READ
        lent = find(buffer, raw.operands[index].data)
        storage.bytes = lent.show() if lent else None
        return Region(self._core, storage, None, layout)

    def _live(self) -> Any:
        if this_thread.call is not self:
            raise InvalidError("a Call serves only on its kernel's thread, until that returns")
        return self._raw

    def _own_context(self) -> Context:
        if self._context is None:
            self._context = Context(in_kernel=True)
        return self._context


def current_call() -> Call:
    """The run of a Python kernel that this thread is in."""
    call = this_thread.call
    if call is None:
        raise InvalidError("current_call() is only for a Python kernel, on its own thread")
    return call


def _run_on_operands(job: Job, raw: Any) -> object:
    arguments = list(job.arguments)
    if job.scalars:
        job.scalars(raw, arguments)
    views = []
    for index, (place, mode, layout, array) in enumerate(job.operands):
        if array is None:
            buffer = lib.hd_call_region(raw, index).buffer
            view = OperandView(raw.operands[index], buffer, layout, mode != READ)
            views.append(view)
            arguments[place] = view.array
        else:
            arguments[place] = array.view()
    try:
        return job.function(*arguments)
    finally:
        for operand in job.operands:
            arguments[operand[0]].setflags(False)  # in case the kernel has kept it
        while views:
            views.pop().finish()


def _run(raw: Any) -> int:
    key = _cast(_KEY, raw.args)[0]
    job = jobs[key]
    if not this_thread.has_run_kernels:
        # Workers block signals, which would leave a kernel's subprocess deaf to Ctrl-C and `kill`.
        signal.pthread_sigmask(signal.SIG_SETMASK, job.task._core.signal_mask)
        this_thread.has_run_kernels = True
    outer = this_thread.call
    this_thread.call = call = Call(job, raw)
    try:
        if job.operands or job.scalars:
            result = _run_on_operands(job, raw)
        else:
            result = job.function(*job.arguments)
        if type(result) in _NOT_RUN:
            raise TypeError(f"the kernel returned a {type(result).__name__}, which nothing runs")
        if job.blocks_left is None:
            job.task._result = result
        return 0
    except BaseException as error:  # noqa: BLE001
        handle = job.task._handle
        return call._core.fail_kernel(raw.task, error, not handle.slot or bool(handle.parent))
    finally:
        this_thread.call = outer
        if job.blocks_left is None or not next(job.blocks_left):
            del jobs[key]
        for region in call._borrowed or ():
            region._storage.pointer = None
        job = call = result = None  # type: ignore[assignment]  # a traceback keeps this frame


ffi.def_extern("python_kernel", error=lib.HD_FAILED)(_run)
