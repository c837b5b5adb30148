"""Ends C objects once Python has no more use for them.

The collector only puts them on a list, which later calls go through. So no code runs in a
finaliser, where it could interrupt a call in progress or swallow a Ctrl-C."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

from ._errors import InvalidError


class Handle:
    """A C object. The pointer is None once it has ended."""

    __slots__ = ("end", "pointer")

    def __init__(self, pointer: Any, end: Callable[[Any], object] | None = None) -> None:
        self.pointer = pointer
        self.end = end

    def get(self, complaint: str) -> Any:
        pointer = self.pointer
        if pointer is None:
            raise InvalidError(complaint)
        return pointer


class _Watch(weakref.ref[object]):
    __slots__ = ("handle",)
    handle: Handle


class Handles:
    """Whoever calls these must keep the runtime from closing meanwhile."""

    def __init__(self) -> None:
        self._watches: dict[Handle, _Watch] = {}
        self._abandoned: deque[Any] = deque()

    def watch(self, owner: object, handle: Handle) -> None:
        watch = _Watch(owner, self._abandoned.append)
        watch.handle = handle
        self._watches[handle] = watch

    def owner(self, handle: Handle) -> object:
        watch = self._watches.get(handle)
        return None if watch is None else watch()

    def all(self) -> list[Handle]:
        return list(self._watches)

    def claim(self, handle: Handle) -> Any:
        """The pointer, for the one caller that gets to end it; otherwise None."""
        if self._watches.pop(handle, None) is None:
            return None
        pointer, handle.pointer = handle.pointer, None
        return pointer

    def end(self, handle: Handle) -> None:
        pointer = self.claim(handle)
        if pointer is not None and handle.end:
            handle.end(pointer)

    def end_abandoned(self) -> None:
        while self._abandoned:
            try:
                watch = self._abandoned.popleft()
            except IndexError:  # another thread was quicker
                return
            self.end(watch.handle)

    def end_all(self) -> None:
        for handle in reversed(self.all()):
            self.end(handle)
