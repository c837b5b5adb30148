"""What Python keeps for tasks that have yet to run.

The last block of a task takes its job away. No call says that a task was skipped, so the jobs that
are left are swept from time to time."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ._layout import Layout
from ._native import lib

if TYPE_CHECKING:
    from ._core import Core
    from ._task import Task

# Its place among the arguments, its mode, its layout, and its array if that is known in advance.
Operand = tuple[int, int, Layout, NDArray[Any] | None]

_LEAST_BETWEEN_SWEEPS = 256


class Job:
    """One that has no function only keeps its arguments alive."""

    __slots__ = ("arguments", "blocks_left", "function", "operands", "scalars", "task")

    def __init__(
        self, task: Task[Any], function: Any, arguments: Sequence[Any], operands: list[Operand]
    ) -> None:
        self.task = task
        self.function = function
        self.arguments = arguments
        self.operands = operands
        self.blocks_left: Iterator[int] | None = None  # None for a task that runs once
        self.scalars: Callable[[Any, list[Any]], None] | None = None  # puts a replay's in place


jobs: dict[int, Job] = {}
keys = itertools.count(1)
next_sweep = _LEAST_BETWEEN_SWEEPS  # a key


def sweep(core: Core) -> None:
    """Only for the program's threads, since a kernel may ask only about its descendants."""
    global next_sweep
    for key, job in jobs.copy().items():
        handle = job.task._handle
        may_ask = job.task._core is core and handle.slot  # a recorded task has none
        if may_ask and lib.hd_wait(core.pointer, handle[0], 0) != lib.HD_BUSY:
            jobs.pop(key, None)
    next_sweep = next(keys) + max(16 * len(jobs), _LEAST_BETWEEN_SWEEPS)


def forget_all(core: Core) -> None:
    for key, job in jobs.copy().items():
        if job.task._core is core:
            jobs.pop(key, None)
