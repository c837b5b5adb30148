"""A task runtime. Tasks say which parts of which arrays they read and write; Heddle infers the
dependencies, runs the tasks in parallel, and gives the result of running them in order."""

from . import _native, autodiff, ops
from ._call import Call, current_call
from ._errors import (
    CancelledError,
    ClosedError,
    ConfigError,
    DeviceLostError,
    ElidedError,
    Error,
    ForkedError,
    InvalidError,
    OutOfMemoryError,
    StalledError,
    TaskError,
    TimeoutError,
    UnavailableError,
)
from ._event import Event
from ._graph import Graph
from ._kernels import Kernel
from ._native import prefix
from ._region import Buffer, Region
from ._runtime import Runtime, Worker
from ._scalars import Scalar
from ._scope import Scope
from ._task import Task
from ._uses import Use, commute, read, readwrite, reduce, untracked, write

__version__ = _native.from_c(_native.lib.hd_version())

__all__ = [
    "Buffer",
    "Call",
    "CancelledError",
    "ClosedError",
    "ConfigError",
    "DeviceLostError",
    "ElidedError",
    "Error",
    "Event",
    "ForkedError",
    "Graph",
    "InvalidError",
    "Kernel",
    "OutOfMemoryError",
    "Region",
    "Runtime",
    "Scalar",
    "Scope",
    "StalledError",
    "Task",
    "TaskError",
    "TimeoutError",
    "UnavailableError",
    "Use",
    "Worker",
    "autodiff",
    "commute",
    "current_call",
    "ops",
    "prefix",
    "read",
    "readwrite",
    "reduce",
    "untracked",
    "write",
]

# Tracebacks and pickles then name them as programs do.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
