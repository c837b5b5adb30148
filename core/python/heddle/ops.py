"""The standard operators. Each submits its tasks and returns; the data orders them.

Each gives its result in `out`, or else in a new buffer. Operands are float32 and have at most four
axes, unless said otherwise. "Any weight type" adds float16, `bf16` and the quantised types, whose
elements are whole blocks of a row."""

from __future__ import annotations

import dataclasses
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from ._buffers import allocate
from ._errors import InvalidError
from ._layout import to_axis
from ._native import lib
from ._region import Region, expect_region
from ._scalars import Scalar
from ._tensors import (
    NAMED_DTYPES,
    Operator,
    Pair,
    attention_fields,
    geometry,
    name_functions,
    numbers_shape,
    type_of,
)

__all__ = [
    "Cache", "abs", "adamw", "add", "affine", "argmax", "attend", "attention", "bf16", "conv2d",
    "convert", "cross_entropy", "divide", "exp", "gather", "gelu", "gelu_tanh", "layer_norm",
    "linear", "log", "matmul", "max", "maximum", "mean", "min", "minimum", "multiply", "q4_0",
    "q4_1", "q4_k", "q5_0", "q5_1", "q5_k", "q6_k", "q8_0", "relu", "rms_norm", "rope", "sigmoid",
    "silu", "softmax", "sqrt", "store_kv", "subtract", "sum", "swiglu", "tanh",
]  # fmt: skip

bf16 = NAMED_DTYPES["bf16"]
q4_0 = NAMED_DTYPES["q4_0"]
q4_1 = NAMED_DTYPES["q4_1"]
q5_0 = NAMED_DTYPES["q5_0"]
q5_1 = NAMED_DTYPES["q5_1"]
q8_0 = NAMED_DTYPES["q8_0"]
q4_k = NAMED_DTYPES["q4_k"]
q5_k = NAMED_DTYPES["q5_k"]
q6_k = NAMED_DTYPES["q6_k"]


def _shape(value: object, role: str, least_axes: int = 0) -> tuple[int, ...]:
    shape = numbers_shape(expect_region(value, role)._layout)
    if len(shape) < least_axes:
        raise InvalidError(f"{role} needs {least_axes} axes, and has the shape {shape}")
    return shape


def _result(
    call: Operator, out: Region | None, shape: tuple[int, ...], dtype: DTypeLike = np.float32
) -> Region:
    return allocate(call.core, shape, dtype) if out is None else expect_region(out, "out")


def _broadcast(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return first if first == second else np.broadcast_shapes(first, second)
    except ValueError:
        raise InvalidError(f"the shapes {first} and {second} do not broadcast") from None


def _like(
    function: Any, x: Region, out: Region | None, reads: dict[str, Region | None], /, **fields: Any
) -> Region:
    """For an operator whose result is shaped like x."""
    call = Operator(x)
    y = _result(call, out, x.shape)
    call.apply(function, **call.reads(x=x, **reads), **call.writes(y=y), **fields)
    return y


def matmul(
    a: Region, b: Region, *, alpha: float = 1, beta: float = 0, out: Region | None = None
) -> Region:
    """`alpha * a @ b + beta * out`, for float64, float32, float16, `bf16` or int8. Without `out`,
    the result is float64, int32 for int8, and otherwise float32."""
    call = Operator(a, "a")
    left, right = _shape(a, "a", 2), _shape(b, "b", 2)
    if beta and out is None:
        raise InvalidError("with `beta`, the product needs an `out` to add to")
    dtype = {"d": "f8", "b": "i4"}.get(a.dtype.char, "f4")
    c = _result(call, out, (*_broadcast(left[:-2], right[:-2]), left[-2], right[-1]), dtype)
    call.apply(
        lib.hd_gemm_sized, **call.reads(a=a, b=b), **call.writes(c=c), alpha=alpha, beta=beta
    )
    return c


def linear(
    x: Region,
    weights: Region,
    *,
    bias: Region | None = None,
    gate: Region | None = None,
    gain: Region | None = None,
    epsilon: float = 1e-5,
    accumulate: bool = False,
    out: Region | None = None,
) -> Region:
    """`x @ weights.T + bias`, for any weight type. With `gain`, x first goes through `rms_norm`.
    With `gate`, the result is multiplied by `silu(x @ gate.T)`."""
    call = Operator(x)
    if accumulate and out is None:
        raise InvalidError("with `accumulate`, the result needs an `out` to be added to")
    y = _result(call, out, (*x.shape[:-1], _shape(weights, "weights", 2)[0]))
    call.apply(
        lib.hd_linear_sized,
        **call.reads(x=x, weights=weights, bias=bias, gate=gate, gain=gain),
        **call.writes(y=y),
        epsilon=0 if gain is None else epsilon,
        flags=lib.HD_ACCUMULATE if accumulate else 0,
    )
    return y


def conv2d(
    x: Region,
    weights: Region,
    bias: Region | None = None,
    *,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    out: Region | None = None,
) -> Region:
    """Cross-correlates (images, channels, height, width) with (filters, channels of a group,
    height, width)."""
    call = Operator(x)
    window = geometry(stride, padding, dilation, groups)
    images, filters = _shape(x, "x", 4), _shape(weights, "weights", 4)
    sides = []
    for axis in range(2):
        reach = window["dilation"][axis] * (filters[2 + axis] - 1) + 1
        room = images[2 + axis] + 2 * window["padding"][axis] - reach
        if room < 0:
            raise InvalidError(f"filters of {filters[2:]} do not fit images of {images[2:]}")
        sides.append(room // window["stride"][axis] + 1)
    y = _result(call, out, (images[0], filters[0], *sides))
    reads = call.reads(x=x, weights=weights, bias=bias)
    call.apply(lib.hd_conv2d_sized, **reads, **call.writes(y=y), geometry=window)
    return y


def gather(table: Region, indices: Region, *, out: Region | None = None) -> Region:
    """`table[indices]`, for a matrix of any weight type and a vector of int32."""
    call = Operator(table, "table")
    y = _result(call, out, (_shape(indices, "indices", 1)[0], _shape(table, "table", 2)[1]))
    call.apply(lib.hd_gather_sized, **call.reads(table=table, indices=indices), **call.writes(y=y))
    return y


def convert(x: Region, dtype: DTypeLike | None = None, *, out: Region | None = None) -> Region:
    """Copies, casts, quantises or dequantises, to `dtype` or to that of `out`."""
    call = Operator(x)
    shape = _shape(x, "x")
    wanted = x.dtype if dtype is None else np.dtype(dtype)
    if out is None:
        block = type_of(wanted)[1]
        if (shape[-1] if shape else 1) % block:
            raise InvalidError(f"the shape {shape} has rows that are not whole blocks of {block}")
        out = _result(call, None, (*shape[:-1], shape[-1] // block) if shape else (), wanted)
    elif dtype is not None and wanted != expect_region(out, "out").dtype:
        raise InvalidError(f"`dtype` is {wanted}, but `out` is of {out.dtype}")
    call.apply(lib.hd_convert_sized, **call.reads(x=x), **call.writes(y=out))
    return out


def rms_norm(
    x: Region, gain: Region | None = None, *, epsilon: float = 1e-5, out: Region | None = None
) -> Region:
    """Along the last axis, as are the next two."""
    return _like(lib.hd_rms_norm_sized, x, out, {"gain": gain}, epsilon=epsilon)


def layer_norm(
    x: Region,
    gain: Region | None = None,
    bias: Region | None = None,
    *,
    epsilon: float = 1e-5,
    out: Region | None = None,
) -> Region:
    return _like(lib.hd_layer_norm_sized, x, out, {"gain": gain, "bias": bias}, epsilon=epsilon)


def softmax(x: Region, *, out: Region | None = None) -> Region:
    return _like(lib.hd_softmax_sized, x, out, {})


def cross_entropy(logits: Region, targets: Region, *, out: Region | None = None) -> Region:
    """The loss of each row, or 0 where its int32 target is negative."""
    call = Operator(logits, "logits")
    losses = _result(call, out, logits.shape[:1])
    reads = call.reads(logits=logits, targets=targets)
    call.apply(lib.hd_cross_entropy_sized, **reads, **call.writes(losses=losses))
    return losses


def swiglu(gate: Region, x: Region, *, out: Region | None = None) -> Region:
    """`silu(gate) * x`."""
    return _like(lib.hd_swiglu_sized, x, out, {"gate": gate})


def affine(x: Region, alpha: float = 1, beta: float = 0, *, out: Region | None = None) -> Region:
    """`alpha * x + beta`."""
    return _like(lib.hd_map_sized, x, out, {}, function=lib.HD_AFFINE, alpha=alpha, beta=beta)


class _Unary(Protocol):
    def __call__(self, x: Region, *, out: Region | None = None) -> Region: ...


class _Binary(Protocol):
    def __call__(self, x: Region, other: Region, *, out: Region | None = None) -> Region: ...


class _Fold(Protocol):
    def __call__(
        self, x: Region, axis: int, *, keepdims: bool = False, out: Region | None = None
    ) -> Region: ...


def _unary(function: int) -> _Unary:
    def unary(x: Region, *, out: Region | None = None) -> Region:
        """Element by element."""
        return _like(lib.hd_map_sized, x, out, {}, function=function)

    return unary


def _spread(x: Region, shape: tuple[int, ...]) -> Region:
    layout = x._layout.select((None,) * (len(shape) - x.ndim))
    axes = zip(layout.shape, shape, layout.strides, strict=True)
    strides = tuple(stride if extent == wanted else 0 for extent, wanted, stride in axes)
    return x._with(layout._replace(shape=shape, strides=strides))


def _binary(function: int, commutes: bool) -> _Binary:
    def binary(x: Region, other: Region, *, out: Region | None = None) -> Region:
        """Element by element; both broadcast."""
        shape = _broadcast(_shape(x, "x"), _shape(other, "other"))
        if x.shape != shape and commutes:  # only the second operand broadcasts at no cost
            x, other = other, x
        if x.shape != shape:
            x = convert(_spread(x, shape))
        return _like(lib.hd_map_sized, x, out, {"other": other}, function=function)

    return binary


def _fold(function: int, dtype: DTypeLike = np.float32) -> _Fold:
    def fold(x: Region, axis: int, *, keepdims: bool = False, out: Region | None = None) -> Region:
        """Along one axis."""
        call = Operator(x)
        axis = to_axis(axis, x.ndim)
        y = _result(
            call, out, (*x.shape[:axis], *[1] * bool(keepdims), *x.shape[axis + 1 :]), dtype
        )
        fields = call.reads(x=x) | call.writes(y=y)
        call.apply(lib.hd_fold_sized, **fields, function=function, axis=axis)
        return y

    return fold


abs = _unary(lib.HD_ABS)
sqrt = _unary(lib.HD_SQRT)
exp = _unary(lib.HD_EXP)
log = _unary(lib.HD_LOG)
tanh = _unary(lib.HD_TANH)
sigmoid = _unary(lib.HD_SIGMOID)
relu = _unary(lib.HD_RELU)
silu = _unary(lib.HD_SILU)
gelu = _unary(lib.HD_GELU)
gelu_tanh = _unary(lib.HD_GELU_TANH)
add = _binary(lib.HD_ADD, commutes=True)
subtract = _binary(lib.HD_SUBTRACT, commutes=False)
multiply = _binary(lib.HD_MULTIPLY, commutes=True)
divide = _binary(lib.HD_DIVIDE, commutes=False)
maximum = _binary(lib.HD_MAXIMUM, commutes=True)
minimum = _binary(lib.HD_MINIMUM, commutes=True)
sum = _fold(lib.HD_SUM)
mean = _fold(lib.HD_MEAN)
max = _fold(lib.HD_MAX)
min = _fold(lib.HD_MIN)
argmax = _fold(lib.HD_ARGMAX, np.int32)


def attend(
    q: Region,
    keys: Region,
    values: Region,
    *,
    causal: bool = False,
    scale: float | None = None,
    out: Region | None = None,
) -> Region:
    """Attention within whole sequences, each operand being (sequences, tokens, heads, head size).
    The scale defaults to 1 / sqrt(head size)."""
    call = Operator(q, "q")
    y = _result(call, out, q.shape)
    fields = call.reads(q=q, keys=keys, values=values) | call.writes(y=y)
    call.apply(lib.hd_attend_sized, **fields, **attention_fields(causal, scale))
    return y


@dataclasses.dataclass(frozen=True)
class Cache:
    """Keys and values of (slots, heads, head size). `pages`, int32 of (sequences, pages), says
    where each run of `page_size` positions lies."""

    keys: Region
    values: Region
    pages: Region | None = None
    page_size: int = 0

    def _fields(self, call: Operator, writes: bool) -> dict[str, Any]:
        both = (call.writes if writes else call.reads)(keys=self.keys, values=self.values)
        return both | call.reads(pages=self.pages) | {"page_size": self.page_size}


def rope(
    x: Region,
    frequencies: Region,
    *,
    position: int | Scalar = 0,
    tokens: Region | None = None,
    halves: bool = False,
    out: Region | None = None,
) -> Region:
    """Rotary embedding of (tokens, heads, head size), turning neighbours or the two `halves`.

    Here and below, token r stands at `position + r`, unless `tokens`, int32 of (tokens, 2), gives
    each its sequence and what to add to `position`. A Scalar for that is a uint32."""
    at, flags = Operator(x).positions(position, tokens), lib.HD_HALVES if halves else 0
    return _like(lib.hd_rope_sized, x, out, {"frequencies": frequencies}, at=at, flags=flags)


def store_kv(
    keys: Region,
    values: Region,
    cache: Cache,
    *,
    position: int | Scalar = 0,
    tokens: Region | None = None,
) -> None:
    """Writes each token's key and value to its slot."""
    call = Operator(keys, "keys")
    call.apply(
        lib.hd_store_kv_sized,
        **call.reads(keys=keys, values=values),
        cache=cache._fields(call, writes=True),
        at=call.positions(position, tokens),
    )


def attention(
    q: Region,
    cache: Cache,
    *,
    position: int | Scalar = 0,
    tokens: Region | None = None,
    causal: bool = False,
    scale: float | None = None,
    length: int = 0,
    window: int = 0,
    slopes: Region | None = None,
    out: Region | None = None,
) -> Region:
    """Attention of (tokens, heads, head size) over a cache. A token sees the positions up to its
    own if `causal`, and otherwise the first `length`, or all. `slopes` are ALiBi's."""
    call = Operator(q, "q")
    y = _result(call, out, q.shape)
    call.apply(
        lib.hd_attention_sized,
        **call.reads(q=q, slopes=slopes),
        **call.writes(y=y),
        **attention_fields(causal, scale),
        cache=cache._fields(call, writes=False),
        at=call.positions(position, tokens),
        length=length,
        window=window,
    )
    return y


def adamw(
    weights: Region,
    gradient: Region,
    first_moment: Region,
    second_moment: Region,
    controls: Region,
    *,
    betas: tuple[float, float] = (0.9, 0.999),
    epsilon: float = 1e-8,
    weight_decay: float = 0.01,
    rounded: Region | None = None,
) -> None:
    """One step of AdamW, in place. `controls` holds the learning rate, the step's number from 1,
    and a factor for the gradient. `rounded`, of float16 or `bf16`, gets the new weights too."""
    call = Operator(weights, "weights")
    call.apply(
        lib.hd_adamw_sized,
        **call.reads(gradient=gradient, controls=controls),
        **call.writes(weights=weights, first_moment=first_moment, second_moment=second_moment),
        **call.writes(rounded=rounded),
        beta1=betas[0],
        beta2=betas[1],
        epsilon=epsilon,
        weight_decay=weight_decay,
    )


name_functions(globals())
