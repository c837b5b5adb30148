"""How runtimes end: by a close, as the interpreter exits, or by a fork."""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
import threading
import traceback

from . import _jobs, _loans
from ._context import Context, this_thread
from ._core import Core
from ._errors import ClosedError, Error, ForkedError, InvalidError, last_error
from ._event import Signaller
from ._native import lib

open_cores: list[Core] = []


def _release_accesses(core: Core, holder: Context | None) -> None:
    for access, context in list(core.accesses.items()):
        if holder in (None, context):
            lib.hd_release(core.pointer, access)


def _drop_signallers(core: Core) -> None:
    for handle in core.handles.all():
        if isinstance(handle, Signaller):
            core.handles.end(handle)


def _finish(core: Core) -> Error | None:
    status = lib.hd_wait_all(core.pointer, lib.HD_FOREVER)
    if this_thread.interrupt:
        raise core.failure(core.context())
    return core.failures.with_cause(last_error()) if status else None


def _close(core: Core, force: bool) -> Error | None:
    if force:
        _drop_signallers(core)
    _release_accesses(core, None if force else core.context())
    failure = _finish(core)

    core.refusal = lambda: ClosedError("the runtime is closed")
    for context in list(core.contexts.values()):
        with context.lock:  # a wait in another thread ends at its next check
            pass
    _drop_signallers(core)
    _release_accesses(core, None)
    late_failure = _finish(core)

    core.handles.end_all()
    core.is_gone = True
    open_cores.remove(core)
    if core.ops:
        lib.hd_ops_free(core.ops)
    last_failure = last_error() if lib.hd_close(core.pointer) else None
    _jobs.forget_all(core)
    _loans.collect_returned()
    found = (failure, late_failure, core.failures.earliest_unheard(), last_failure)
    news = next((each for each in found if each and core.failures.is_news(each)), None)
    for kept in (core.accesses, core.failures, core.made):
        kept.clear()
    return news


def close(core: Core, *, cancel: bool, force: bool) -> Error | None:
    """Gives the failure that the program has yet to hear of. With `force`, it waits neither for
    other threads' accesses nor for events."""
    context = core.context()
    if context.in_kernel and not core.is_gone:
        raise InvalidError("a kernel may not close its own runtime")
    if context.lock._is_owned():
        raise InvalidError("a runtime cannot be closed from within a call to it")
    try:
        with core.close_lock, context.lock:
            if core.is_gone:
                return None
            core.closer = threading.get_ident()
            if cancel:
                core.call(lib.hd_cancel_all, core.pointer)
            return _close(core, force)
    except KeyboardInterrupt:
        if not cancel:  # otherwise only running kernels are left, and the user has had enough
            close(core, cancel=True, force=True)
        raise


@atexit.register
def _close_all() -> None:
    crashed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    try:
        for core in open_cores[::-1]:
            failure = close(core, cancel=crashed, force=True)
            if failure and not crashed:
                print("heddle: a runtime that was left open has failed:", file=sys.stderr)
                traceback.print_exception(failure)
    finally:
        for core in open_cores:
            core.cancel_all()
        if open_cores:  # their kernels are still running, so their memory must outlast Python
            ctypes.pythonapi.Py_IncRef(ctypes.py_object((open_cores[:], _loans.loans.copy())))


def _disown_all() -> None:
    for core in open_cores:
        core.is_gone = True
        core.refusal = lambda: ForkedError(
            "this runtime was opened before a fork, and its workers are in the parent process; "
            "open a new one in the child"
        )
        # The locks may be held by threads that the child lacks.
        core.contexts, core.close_lock = {}, threading.RLock()
    open_cores.clear()


os.register_at_fork(after_in_child=_disown_all)
