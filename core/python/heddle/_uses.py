"""How a task uses a region."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import InvalidError
from ._native import lib
from ._reducers import Combine, reducer_for
from ._region import Region, expect_region

READ: int = lib.HD_READ
_WRITE, _READWRITE, _COMMUTE = lib.HD_WRITE, lib.HD_READWRITE, lib.HD_COMMUTE


class Use:
    """A region and a mode. Among the arguments of `Runtime.submit` it orders the task, and the
    kernel gets the data in its place."""

    __slots__ = ("_mode", "_reducer", "_region")

    def __init__(self, region: Region, mode: int, reducer: int = 0) -> None:
        self._region = region if isinstance(region, Region) else expect_region(region, "a use")
        self._mode = mode
        self._reducer = reducer

    def __repr__(self) -> str:
        return f"<heddle.Use of {self._region!r}>"

    def __array__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError("a use becomes an array only as an argument of `submit` itself")

    def _array(self) -> NDArray[Any] | None:
        """What the kernel will work on, if that is known already."""
        region = self._region
        memory = None if self._reducer else region._storage.show()
        if memory is None:
            return None
        array = region._layout.over(memory)
        if self._mode == READ:
            array.setflags(write=False)
        return array


def read(region: Region) -> Use:
    """The kernel only reads. Readers run together."""
    return Use(region, READ)


def write(region: Region) -> Use:
    """The kernel writes every element, and reads none first."""
    return Use(region, _WRITE)


def readwrite(region: Region) -> Use:
    """The kernel reads and writes."""
    return Use(region, _READWRITE)


def commute(region: Region) -> Use:
    """Like `readwrite`, but a run of these on the same region takes effect in any order."""
    return Use(region, _COMMUTE)


def untracked(region: Region) -> Use:
    """It orders nothing."""
    return Use(region, lib.HD_UNTRACKED)


def reduce(region: Region, combine: Combine = np.add, identity: ArrayLike | None = None) -> Use:
    """The kernel accumulates into a private copy, which starts as `identity`.

    The copies are later folded into the region, element by element, with `combine(a, b)`. The
    identity defaults to that of a ufunc."""
    expect_region(region, "a use")
    if identity is None:
        identity = getattr(combine, "identity", None)
    if identity is None:
        raise InvalidError(f"{combine!r} has no identity of its own, so give one")
    return Use(region, lib.HD_REDUCE, reducer_for(region._core, combine, identity, region.dtype))
