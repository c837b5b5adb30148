"""Events."""

from __future__ import annotations

import functools
from typing import Any

from ._core import Core
from ._handles import Handle
from ._native import NULL, ffi, lib, to_c
from ._task import Task


class Signaller(Handle):
    __slots__ = ()


class Event(Task[None]):
    """It is waited for like a task, and ended by any thread. A kernel that waits for one lets its
    worker go on."""

    __slots__ = ("_signaller",)

    def __init__(self, core: Core, name: str | None) -> None:
        super().__init__(core)
        signaller = ffi.new("hd_signaller *")
        name_text = NULL if name is None else to_c(name)
        self._signaller = Signaller(
            signaller, functools.partial(lib.hd_signaller_drop, core.pointer)
        )
        core.tidy()
        core.call(lib.hd_event_create, core.pointer, name_text, self._handle, signaller)
        core.handles.watch(self, self._signaller)

    def set(self) -> None:
        """Only the first of `set`, `fail` and `cancel` counts."""
        self._core.call(self._signal, lib.HD_OK, NULL)

    def fail(self, reason: str) -> None:
        self._core.call(self._signal, lib.HD_FAILED, to_c(reason))

    def cancel(self) -> None:
        self._core.call(self._signal, lib.HD_CANCELLED, NULL)

    def _signal(self, outcome: int, reason: Any) -> int:
        signaller = self._core.handles.claim(self._signaller)
        return (
            int(lib.hd_signal(self._core.pointer, signaller, outcome, reason)) if signaller else 0
        )
