"""The arithmetic of strided views. Strides are in bytes, and never negative."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidError

Index = SupportsIndex | slice | EllipsisType | None
Shape = SupportsIndex | Sequence[SupportsIndex]
Axis = tuple[int, int]  # an extent and a stride
Box = tuple[int, int, int, int, int]  # as in hd_region: width, rows, pitch, planes, plane pitch


def to_shape(shape: Shape) -> tuple[int, ...]:
    return tuple(map(operator.index, shape if isinstance(shape, (tuple, Iterable)) else [shape]))


def fill_shape(shape: Sequence[Any], size: int) -> tuple[int, ...]:
    """From the arguments of a `reshape`, where one extent may be -1."""
    extents = list(to_shape(shape[0] if len(shape) == 1 else shape))
    known = -math.prod(extents)
    if extents.count(-1) == 1 and known > 0:
        extents[extents.index(-1)] = size // known
    if math.prod(extents) != size or min(extents, default=0) < 0:
        raise InvalidError(f"cannot reshape {size} elements to {shape}")
    return tuple(extents)


def to_axis(axis: SupportsIndex, rank: int) -> int:
    index = operator.index(axis)
    if not -rank <= index < rank:
        raise InvalidError(f"there is no axis {index} among {rank}")
    return index % rank


def spell_out(key: Index | tuple[Index, ...], rank: int) -> Sequence[Any]:
    """An index with an entry for every axis, and no ellipsis."""
    items = key if isinstance(key, tuple) else (key,)
    missing, gap = rank, None
    for place, item in enumerate(items):
        if item is ... and gap is None:
            gap = place
        elif item is not None:
            missing -= 1
    if missing < 0:
        raise IndexError(f"too many indices for {rank} axes")
    if gap is None:
        return items + (slice(None),) * missing if missing else items
    return items[:gap] + (slice(None),) * missing + items[gap + 1 :]


def to_position(item: Any, extent: int) -> int:
    if isinstance(item, (bool, np.bool_)) or np.ndim(item) or not hasattr(item, "__index__"):
        raise IndexError(
            f"an index of type {type(item).__name__} does not give a strided region; "
            "use integers and slices"
        )
    position = operator.index(item)
    if not -extent <= position < extent:
        raise IndexError(f"index {position} is out of bounds for an axis of {extent}")
    return position % extent


def _join(axes: Iterable[Axis]) -> list[Axis]:
    """Joins those, from the inside out, that are evenly spaced together."""
    runs: list[Axis] = []
    for extent, stride in axes:
        if runs and stride == runs[-1][0] * runs[-1][1]:
            runs[-1] = (runs[-1][0] * extent, runs[-1][1])
        elif extent != 1:
            runs.append((extent, stride))
    return runs


class Layout(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @staticmethod
    def dense(dtype: np.dtype[Any], shape: tuple[int, ...]) -> Layout:
        strides, stride = [], dtype.itemsize
        for extent in reversed(shape):
            strides.append(stride)
            stride *= extent
        return Layout(dtype, shape, tuple(strides[::-1]), 0)

    def over(self, memory: NDArray[np.uint8]) -> NDArray[Any]:
        """NumPy checks the bounds."""
        return np.ndarray(self.shape, self.dtype, memory, self.offset, self.strides)

    def select(self, key: Index | tuple[Index, ...]) -> Layout:
        dtype, extents, steps, offset = self
        shape, strides, axis = [], [], 0
        for item in spell_out(key, len(extents)):
            if type(item) is slice:
                start, stop, step = item.indices(extents[axis])
                if step < 0:
                    raise IndexError(
                        "a region cannot have a negative step; reverse it in the kernel"
                    )
                count = (stop - start + step - 1) // step if stop > start else 0
                shape.append(count)
                strides.append(steps[axis] * step if count > 1 else steps[axis])
            elif item is None:
                shape.append(1)
                strides.append(dtype.itemsize)
                continue
            elif type(item) is int and 0 <= item < extents[axis]:
                start = item
            else:
                start = to_position(item, extents[axis])
            offset += start * steps[axis]
            axis += 1
        return Layout(dtype, tuple(shape), tuple(strides), 0 if 0 in shape else offset)

    def permute(self, axes: Sequence[int]) -> Layout:
        shape = tuple(self.shape[axis] for axis in axes)
        return self._replace(shape=shape, strides=tuple(self.strides[axis] for axis in axes))

    def reshape(self, shape: tuple[int, ...]) -> Layout:
        if 0 in shape:
            return Layout.dense(self.dtype, shape)
        runs = iter(_join(zip(self.shape[::-1], self.strides[::-1], strict=True)))
        left, stride, strides = 1, self.dtype.itemsize, []
        for extent in reversed(shape):
            if left == 1 and extent != 1:
                left, stride = next(runs)
            if left % extent:
                raise InvalidError(f"this region's strides cannot express the shape {shape}")
            strides.append(stride)
            left, stride = left // extent, stride * extent
        return Layout(self.dtype, shape, tuple(strides[::-1]), self.offset)

    def outermost_first(self) -> list[int]:
        return sorted(range(len(self.shape)), key=lambda axis: -self.strides[axis])

    def packed(self) -> Layout:
        """The same order in memory, with no gaps."""
        order = self.outermost_first()
        dense = Layout.dense(self.dtype, self.permute(order).shape)
        return dense.permute([order.index(axis) for axis in range(len(order))])

    def box(self) -> Box:
        """Its bytes, in the fewest dimensions."""
        if 0 in self.shape:
            return 0, 1, 0, 1, 0
        width = self.dtype.itemsize
        gapped: list[Axis] = []
        for stride, extent in sorted(zip(self.strides, self.shape, strict=True)):
            if stride == width and not gapped:
                width *= extent
            else:
                gapped.append((extent, stride))
        return self._box(width, _join(gapped) if len(gapped) > 1 else gapped)

    def box_of_rows(self) -> Box:
        """Its bytes as portable source sees them, where the last axis is a row."""
        width = self.dtype.itemsize
        axes = list(zip(self.shape, self.strides, strict=True))[::-1]
        steps = [stride for extent, stride in axes if extent > 1]
        if steps != sorted(steps):
            raise InvalidError("portable source cannot see that a region is transposed")
        if axes and (axes[0][0] <= 1 or axes[0][1] == width):
            width *= axes.pop(0)[0]
        return self._box(width, axes if len(axes) <= 2 else [axes[0], *_join(axes[1:])])

    def _box(self, width: int, axes: Sequence[Axis]) -> Box:
        if len(axes) > 2:
            raise InvalidError(
                f"a region of shape {self.shape} and strides {self.strides} is not a box: "
                "it may have gaps between rows and between planes, and no others"
            )
        rows, pitch = axes[0] if axes else (1, 0)
        planes, plane_pitch = axes[1] if len(axes) > 1 else (1, 0)
        return width, rows, pitch, planes, plane_pitch
