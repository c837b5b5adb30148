"""Which failures the program has yet to hear of, and the exceptions behind them."""

from __future__ import annotations

import threading
from collections import OrderedDict
from typing import Any

from ._errors import CancelledError, Error, check, to_error
from ._native import ffi, lib

_KEPT_CAUSES = 1024  # of those that the program has heard of


class Failures:
    """Each goes by the id of the task that caused it."""

    def __init__(self, runtime: Any) -> None:
        self._lock = threading.RLock()
        self._causes: dict[int, dict[str, BaseException]] = {}  # and then by their words
        self._old_causes: OrderedDict[int, None] = OrderedDict()
        self._inner: list[int] = []  # children and nodes, of whose failures nobody may be told
        self._raised: set[int] = set()
        self._unheard: dict[int, tuple[int, Error]] = {}  # with its place among the submissions
        self._noted = ffi.new("glue_failure **")
        listen = ffi.addressof(lib, "glue_note_failure")
        check(lib.hd_set_failure_listener(runtime, listen, self._noted))

    def keep_cause(self, task: int, words: str, cause: BaseException, is_inner: bool) -> None:
        with self._lock:
            self._causes.setdefault(task, {}).setdefault(words, cause)
            if isinstance(cause, CancelledError):
                self._age(task)
            elif is_inner:
                self._inner.append(task)

    def with_cause(self, error: Error) -> Error:
        error.__cause__ = self._causes.get(error.task or 0, {}).get(error.detail or "")
        return error

    def is_news(self, error: Error) -> bool:
        return error.task not in self._raised and not isinstance(error, CancelledError)

    def note_raised(self, error: Error, covers_all: bool) -> None:
        """A wait for all stands for the others so far, unless it has told the program nothing."""
        with self._lock:
            self._collect()
            if covers_all and self.is_news(error):
                while self._unheard:
                    self._age(self._unheard.popitem()[0])
            if error.task and self.is_news(error):
                self._raised.add(error.task)
                self._unheard.pop(error.task, None)
                self.note_caught(error.task)

    def note_caught(self, task: int) -> None:
        with self._lock:
            self._collect()
            inner, self._inner = self._inner, []
            for each in inner:
                if each != task:
                    self._age(each)
            self._age(task)

    def earliest_unheard(self) -> Error | None:
        with self._lock:
            self._collect()
            _, error = min(self._unheard.values(), key=lambda each: each[0], default=(0, None))
            return error and self.with_cause(error)

    def clear(self) -> None:
        with self._lock:
            self._collect()
            for kept in (self._causes, self._old_causes, self._raised, self._unheard):
                kept.clear()
            self._inner.clear()

    def _age(self, task: int) -> None:
        """Its exceptions go once enough others have followed, unless they are still to be heard."""
        if task in self._causes:
            self._old_causes[task] = None
        if len(self._old_causes) > _KEPT_CAUSES:
            oldest = self._old_causes.popitem(last=False)[0]
            if oldest not in self._unheard:
                self._causes.pop(oldest, None)

    def _collect(self) -> None:
        following = lib.glue_take_failures(self._noted)
        while following:
            noted = ffi.gc(following, lib.glue_free)
            following, error = noted.next, to_error(noted.cause)
            if self.is_news(error):
                self._unheard[noted.cause.task] = noted.task, error
