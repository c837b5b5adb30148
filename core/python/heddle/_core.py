"""An open runtime: guarded calls into it, interrupts, and the causes of failures."""

from __future__ import annotations

import signal
import threading
import traceback
from collections.abc import Callable
from threading import get_ident
from types import TracebackType
from typing import TYPE_CHECKING, Any

from . import _loans
from ._context import Context, this_thread
from ._errors import CancelledError, Error, InvalidError, check, last_error
from ._failures import Failures
from ._handles import Handles
from ._native import ffi, lib

if TYPE_CHECKING:
    from ._runtime import Runtime

_INTERRUPT_PERIOD_NS = 50_000_000


class Core:
    def __init__(self, pointer: Any, runtime: Runtime) -> None:
        self.pointer = pointer
        self.runtime = runtime
        self.refusal: Callable[[], Error] | None = None  # once it is closing, or forked
        self.is_gone = False
        self.closer: int | None = None  # that thread
        self.close_lock = threading.RLock()
        self.contexts: dict[int, Context] = {}  # of the program's threads
        self.handles = Handles()
        self.accesses: dict[Any, Context] = {}
        self.made: dict[object, Any] = {}  # kernels, reducers and places, which last until the end
        self.ops: Any = None
        self.signal_mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        self.ops_lock = threading.RLock()
        self.failures = Failures(pointer)
        self._self = ffi.new_handle(self)
        check(
            lib.hd_set_interrupt_check(
                pointer, lib.python_interrupt_check, self._self, _INTERRUPT_PERIOD_NS
            )
        )

    def context(self) -> Context:
        call = this_thread.call
        if call is not None and call._core is self:
            return call._own_context()
        return self.contexts.get(get_ident()) or self.contexts.setdefault(
            get_ident(), Context(in_kernel=False)
        )

    def check_open(self, context: Context) -> None:
        """Call it with the context's lock, and the runtime stays open while that is held. A runtime
        that is closing still serves the kernels that it waits for."""
        if self.refusal and (self.is_gone or not (context.in_kernel or self.closer == get_ident())):
            raise self.refusal()

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Calls a function that returns an hd_status, or nothing."""
        context = self.context()
        with context.lock:
            self.check_open(context)
            status = function(*arguments)
            if status or this_thread.interrupt:
                raise self.failure(context, covers_all=function is lib.hd_wait_all)

    def call_if_open(self, function: Callable[..., Any], *arguments: Any) -> None:
        """For cleaning up, which a close has done already."""
        context = self.context()
        with context.lock:
            if not self.refusal or (context.in_kernel and not self.is_gone):
                function(*arguments)

    def wait(self, function: Callable[..., Any], *arguments: Any) -> None:
        if self.context().ambience.recording:
            raise InvalidError("a recording runs nothing, so it cannot wait or touch data")
        try:
            self.tidy()
            self.call(function, *arguments)
        except KeyboardInterrupt:
            self.cancel_all()
            raise
        finally:
            _loans.collect_returned()

    def tidy(self) -> None:
        self.call(self.handles.end_abandoned)
        _loans.collect_returned()

    def cancel_all(self) -> None:
        self.call_if_open(lib.hd_cancel_all, self.pointer)

    def failure(self, context: Context, covers_all: bool = False) -> BaseException:
        """Why this thread's latest call failed, or was interrupted."""
        interrupt, this_thread.interrupt = this_thread.interrupt, None
        if interrupt:
            if isinstance(interrupt, KeyboardInterrupt):
                self.cancel_all()
            return interrupt
        error = self.failures.with_cause(last_error())
        if not error.task:
            self.check_open(context)
        elif context.in_kernel:  # a parent that catches a child's failure may still inherit it
            self.failures.note_caught(error.task)
        else:
            self.failures.note_raised(error, covers_all)
        return error

    def fail_kernel(self, task: int, cause: BaseException, is_inner: bool = True) -> int:
        """Keeps a kernel's exception, and gives the status for that kernel to return."""
        lines = traceback.format_exception_only(cause)
        words = next(line for line in lines if not line.startswith(" ")).strip()
        encoded = words.replace("\0", "\\0").encode(errors="backslashreplace")
        # A failure is kept for long, which the kernel's variables should not be.
        traceback.clear_frames(cause.__traceback__)
        self.failures.keep_cause(task, encoded.decode(), cause, is_inner)
        status = lib.HD_CANCELLED if isinstance(cause, CancelledError) else lib.HD_FAILED
        return int(lib.glue_fail(status, encoded))


def keep_interrupt(kind: type[BaseException], value: object, place: TracebackType | None) -> None:
    if not isinstance(value, BaseException):
        value = kind() if value is None else kind(value)
    this_thread.interrupt = value


def _check_interrupt(handle: Any) -> bool:
    """Merely running this gives signals' handlers their turn. What they raise goes to `onerror`."""
    core: Core = ffi.from_handle(handle)
    _loans.collect_returned()
    if isinstance(this_thread.interrupt, KeyboardInterrupt):
        core.cancel_all()  # an operator with many tasks is still submitting them
    return bool(this_thread.interrupt or (core.refusal and core.closer != get_ident()))


ffi.def_extern("python_interrupt_check", error=True, onerror=keep_interrupt)(_check_interrupt)
