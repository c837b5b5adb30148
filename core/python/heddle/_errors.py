"""The exceptions."""

import builtins
from typing import Any

from ._native import from_c, lib


class Error(Exception):
    """Whatever Heddle reports. For a task's failure, the attributes give the earliest cause in
    submission order, and `__cause__` is the exception of a Python kernel. Those that do not apply
    are None."""

    task: int | None = None
    """The `id` of the task that failed."""
    kernel: str | None = None
    file: str | None = None
    """With `line`, where the task was submitted."""
    line: int | None = None
    device: str | None = None
    detail: str | None = None
    """The kernel's or the vendor's own words; Graphviz for a stall."""


class TaskError(Error):
    """A kernel, an event or a plugin failed."""


class InvalidError(Error, ValueError):
    """The call was refused."""


class ClosedError(InvalidError):
    """The runtime is closed."""


class ForkedError(InvalidError):
    """The runtime belongs to the parent process."""


class ConfigError(Error):
    """The configuration is wrong, or one of its plugins cannot be loaded."""


class UnavailableError(Error):
    """Hardware, a library or a system resource is absent."""


class OutOfMemoryError(Error, MemoryError):
    """A buffer, a task or scratch could not be allocated."""


class TimeoutError(Error, builtins.TimeoutError):
    """A wait ran out. The work goes on."""


class CancelledError(Error):
    """The task, or one that it depends on, was cancelled."""


class ElidedError(Error):
    """The data was left unwritten by a task whose gate was shut."""


class StalledError(Error):
    """The wait can never end."""


class DeviceLostError(Error):
    """A device died, and took the task or its data with it."""


_CLASSES: dict[int, type[Error]] = {
    lib.HD_FAILED: TaskError,
    lib.HD_INVALID: InvalidError,
    lib.HD_NO_MEMORY: OutOfMemoryError,
    lib.HD_BAD_CONFIG: ConfigError,
    lib.HD_BAD_PLUGIN: ConfigError,
    lib.HD_UNAVAILABLE: UnavailableError,
    lib.HD_BUSY: TimeoutError,
    lib.HD_TIMEOUT: TimeoutError,
    lib.HD_CANCELLED: CancelledError,
    lib.HD_ELIDED: ElidedError,
    lib.HD_STALLED: StalledError,
    lib.HD_FORKED: ForkedError,
    lib.HD_DEVICE_LOST: DeviceLostError,
}


def last_error() -> Error:
    return to_error(lib.hd_last_error())


def to_error(facts: Any) -> Error:
    error = _CLASSES.get(facts.code, Error)(from_c(facts.message))
    error.task = facts.task or None
    error.line = facts.line or None
    error.kernel, error.file, error.device, error.detail = (
        from_c(text) or None for text in (facts.kernel, facts.file, facts.device, facts.detail)
    )
    return error


def check(status: int) -> None:
    """For calls that involve no runtime."""
    if status:
        raise last_error()
