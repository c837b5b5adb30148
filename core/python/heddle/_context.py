"""What each thread is doing."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ._native import NULL

if TYPE_CHECKING:
    from ._call import Call
    from ._graph import Recording
    from ._scope import Scope


@dataclasses.dataclass(frozen=True)
class Ambience:
    """What the enclosing `with` blocks add to every submission."""

    scope: Scope | None = None
    recording: Recording | None = None
    where: Any = NULL
    priority: int = 0

    def fill(self, desc: Any) -> None:
        """Sets the fields that the descriptors of tasks, replays and operators all have."""
        if self.recording:
            desc.record = self.recording.handle.get("the recording has ended")
        elif self.scope:
            desc.scope = self.scope._handle.get("the scope has ended")


PLAIN = Ambience()


class Context:
    """One thread's state in one runtime, or that of one run of a kernel."""

    __slots__ = ("ambience", "in_kernel", "lock")

    def __init__(self, in_kernel: bool) -> None:
        self.ambience = PLAIN
        self.in_kernel = in_kernel
        # Held during each call, which closing waits out. Unlike a count, a lock in a `with`
        # statement cannot be left wrong by a KeyboardInterrupt.
        self.lock: Any = threading.RLock()

    @contextlib.contextmanager
    def amid(self, **changes: Any) -> Iterator[None]:
        before = self.ambience
        try:
            self.ambience = dataclasses.replace(before, **changes)
            yield
        finally:
            self.ambience = before


class _Thread(threading.local):
    call: Call | None = None
    has_run_kernels = False
    interrupt: BaseException | None = None  # what a signal's handler raised during a wait


this_thread = _Thread()
