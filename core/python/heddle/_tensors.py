"""Regions as the operators see them."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._context import PLAIN, Ambience
from ._core import Core
from ._errors import InvalidError
from ._layout import Layout
from ._native import call_site, ffi, from_c, lib
from ._region import Region, expect_region
from ._scalars import Scalar

Pair = int | tuple[int, int]

_NUMPY_TYPES = {"f64": "f8", "f32": "f4", "f16": "f2", "i8": "i1", "i32": "i4", "c64": "c8"}


def _element_types() -> Iterator[tuple[int, str, np.dtype[Any], int]]:
    """One that NumPy lacks is a struct of opaque bytes; for a quantised type, a whole block."""
    for code in ffi.typeof("hd_type").elements:
        info = lib.hd_type_describe(code)
        if not info.name:  # the value that only widens the enum
            continue
        name = from_c(info.name)
        yield code, name, np.dtype(_NUMPY_TYPES.get(name) or [(name, f"V{info.size}")]), info.block


_TYPES = {dtype: (code, block) for code, _, dtype, block in _element_types()}
_DTYPES = {code: dtype for dtype, (code, _) in _TYPES.items()}
NAMED_DTYPES = {name: dtype for _, name, dtype, _ in _element_types()}


def type_of(dtype: np.dtype[Any]) -> tuple[int, int]:
    """Its hd_type, and how many numbers an element holds."""
    if dtype not in _TYPES:
        raise InvalidError(f"no operator takes {dtype}; most take float32, and indices as int32")
    return _TYPES[dtype]


def numbers_shape(layout: Layout) -> tuple[int, ...]:
    """Its shape, with blocks counted as their numbers."""
    block = type_of(layout.dtype)[1]
    return (*layout.shape[:-1], layout.shape[-1] * block) if layout.shape else ()


def check_rank(shape: tuple[int, ...]) -> None:
    if len(shape) > lib.HD_MAX_RANK:
        raise InvalidError(f"operators take up to {lib.HD_MAX_RANK} axes, not the shape {shape}")


def to_tensor(core: Core, ambience: Ambience, value: object, role: str, writes: bool) -> Any:
    region = expect_region(value, role)
    buffer = region._admit(core, ambience, writes)
    if "tensor" not in region._cache:
        layout = region._layout
        check_rank(layout.shape)
        fields = {"buffer": buffer, "offset": layout.offset, "type": type_of(layout.dtype)[0]}
        fields |= {"rank": region.ndim, "shape": numbers_shape(layout), "strides": layout.strides}
        region._cache["tensor"] = ffi.new("hd_tensor *", fields)[0]
    return region._cache["tensor"]


def layout_of(tensor: Any) -> Layout:
    """For one whose type is not quantised."""
    shape, strides = (tuple(each[0 : tensor.rank]) for each in (tensor.shape, tensor.strides))
    return Layout(_DTYPES[tensor.type], shape, strides, tensor.offset)


def via_for(core: Core, ambience: Ambience) -> Any:
    if ambience is PLAIN and (via := core.made.get(via_for)):
        return via
    if core.ops is None:
        made = ffi.new("hd_ops **")
        with core.ops_lock:
            if core.ops is None:
                core.call(lib.hd_ops_create, core.pointer, made)
                core.ops = made[0]
    via = ffi.new("hd_via *", {"size": ffi.sizeof("hd_via"), "ops": core.ops})
    via.where, via.priority = ambience.where, ambience.priority
    ambience.fill(via)
    if ambience is PLAIN:
        core.made[via_for] = via
    return via


@functools.cache
def _descriptor_of(function: Any) -> tuple[Any, int]:
    kind = ffi.typeof(function).args[-1]
    return kind, ffi.sizeof(kind.item)


class Operator:
    """One call of an operator."""

    def __init__(self, first: object, role: str = "x") -> None:
        self.core = expect_region(first, role)._core
        self.ambience = self.core.context().ambience

    def reads(self, **regions: Region | None) -> dict[str, Any]:
        """Fields of a descriptor. Those that are None stay absent."""
        return self._fields(regions, writes=False)

    def writes(self, **regions: Region | None) -> dict[str, Any]:
        return self._fields(regions, writes=True)

    def _fields(self, regions: dict[str, Region | None], writes: bool) -> dict[str, Any]:
        return {
            role: to_tensor(self.core, self.ambience, region, role, writes)
            for role, region in regions.items()
            if region is not None
        }

    def positions(self, position: int | Scalar, tokens: Region | None) -> dict[str, Any]:
        """An hd_positions."""
        if not isinstance(position, Scalar):
            return self.reads(tokens=tokens) | {"position": position}
        offset = position._offset_in(self.ambience.recording, np.dtype(np.uint32))
        return self.reads(tokens=tokens) | {"is_bound": 1, "scalars_offset": offset}

    def apply(self, function: Any, /, **fields: Any) -> None:
        kind, size = _descriptor_of(function)
        via = via_for(self.core, self.ambience)
        self.core.call(function, size, *call_site(), via, ffi.new(kind, fields))


def geometry(stride: Pair, padding: Pair, dilation: Pair, groups: int) -> dict[str, Any]:
    """An hd_conv2d_geometry."""
    given = {"stride": stride, "padding": padding, "dilation": dilation}
    pairs = {name: np.broadcast_to(value, 2).tolist() for name, value in given.items()}
    if min(*pairs["stride"], *pairs["dilation"], groups) < 1 or min(pairs["padding"]) < 0:
        raise InvalidError("stride, dilation and groups start at 1, and padding at 0")
    return pairs | {"groups": groups}


def attention_fields(causal: bool, scale: float | None) -> dict[str, Any]:
    if scale == 0:
        raise InvalidError("the scale of attention cannot be 0")
    return {"scale": scale or 0, "flags": lib.HD_CAUSAL if causal else 0}


def name_functions(module: dict[str, Any]) -> None:
    """Those that a factory made take their public names, for `help` and for errors."""
    for name in module["__all__"]:
        if "<locals>" in getattr(module[name], "__qualname__", ""):
            module[name].__name__ = module[name].__qualname__ = name
