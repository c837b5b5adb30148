"""Scopes."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from ._core import Core
from ._errors import CancelledError, Error, InvalidError
from ._handles import Handle
from ._native import NULL, ffi, lib, nanoseconds, to_c


class Scope:
    """The tasks that one thread submits within a `with` block, and their descendants."""

    def __init__(self, core: Core, pointer: Any) -> None:
        self._core = core
        self._handle = Handle(pointer)
        self._context = core.context()
        self._lock = threading.RLock()  # between a cancel and the end
        self._is_cancelled = False

    def wait(self, timeout: float | None = None) -> None:
        """Waits for its tasks so far, and raises their earliest failure."""
        if self._handle.pointer is None or self._core.context() is not self._context:
            raise InvalidError("a scope can be waited for only within its own `with` block")
        self._core.wait(lib.hd_scope_wait, self._handle.pointer, nanoseconds(timeout))

    def cancel(self) -> None:
        """Cancels its tasks, and any that come later. Any thread may call it."""
        with self._lock:
            self._is_cancelled = True
            if self._handle.pointer is not None:
                self._core.call_if_open(lib.hd_scope_cancel, self._handle.pointer)

    def _end(self) -> None:
        with self._lock:
            pointer, self._handle.pointer = self._handle.pointer, None
            if self._core.context() is self._context:  # or its kernel has closed it by returning
                self._core.call_if_open(lib.hd_scope_close, pointer)


@contextlib.contextmanager
def open_scope(core: Core, name: str | None) -> Iterator[Scope]:
    context, made = core.context(), ffi.new("hd_scope **")
    if context.ambience.recording:
        raise InvalidError("recorded tasks cannot have a scope; replay the graph within one")
    core.call(lib.hd_scope_create, core.pointer, NULL if name is None else to_c(name), made)
    scope = Scope(core, made[0])
    try:
        with context.amid(scope=scope):
            yield scope
    except BaseException as error:
        if core.context() is context:
            scope.cancel()
            if isinstance(error, Exception):
                with contextlib.suppress(Error):
                    scope.wait()
        raise
    else:
        try:
            scope.wait()
        except CancelledError:
            if not scope._is_cancelled:
                raise
    finally:
        scope._end()
