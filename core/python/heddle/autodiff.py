"""Reverse-mode differentiation. An operation on variables submits its forward tasks at once, and
`Tape.backward` submits the reverse work. No call waits for a task.

The functions compute what their namesakes in `heddle.ops` do. Each needs one Variable among its
operands, and takes a Region for any other as a constant."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._callbacks import Callbacks
from ._layout import Shape, to_shape
from ._native import NULL, ffi, lib, to_c
from ._region import Region
from ._scalars import Scalar
from ._tape import Tape, Variable
from ._tensors import (
    Operator,
    Pair,
    attention_fields,
    check_rank,
    geometry,
    name_functions,
    type_of,
)

__all__ = [
    "Tape", "Variable", "attend", "complex", "conv2d", "cross_entropy", "custom", "exp", "gather",
    "gelu", "gelu_tanh", "layer_norm", "linear", "log", "maximum", "minimum", "recompute", "relu",
    "rms_norm", "rope", "sigmoid", "silu", "softmax", "sqrt", "swiglu", "tanh",
]  # fmt: skip

Tape.__module__ = Variable.__module__ = __name__
_Input = Variable | Region


def _tape_of(*inputs: object) -> Tape:
    for each in inputs:
        if isinstance(each, Variable):
            return each._tape
    raise TypeError("one of the operands must be a Variable; for regions alone, use heddle.ops")


def _operate(function: Any, inputs: Sequence[_Input | None], *rest: Any) -> Variable:
    tape = _tape_of(*inputs)
    lifted = [NULL if each is None else tape._lift(each) for each in inputs]
    return tape._operate(function, *lifted, *rest)


def _unary(function: int) -> Callable[[Variable], Variable]:
    def unary(x: Variable) -> Variable:
        """Element by element."""
        return _tape_of(x)._operate(lib.hd_ad_unary_at, function, x)

    return unary


sqrt = _unary(lib.HD_SQRT)
exp = _unary(lib.HD_EXP)
log = _unary(lib.HD_LOG)
tanh = _unary(lib.HD_TANH)
sigmoid = _unary(lib.HD_SIGMOID)
relu = _unary(lib.HD_RELU)
silu = _unary(lib.HD_SILU)
gelu = _unary(lib.HD_GELU)
gelu_tanh = _unary(lib.HD_GELU_TANH)


def _binary(function: int, x: _Input, other: _Input) -> Variable:
    tape = _tape_of(x, other)
    return tape._operate(lib.hd_ad_binary_at, function, tape._lift(x), tape._lift(other))


def maximum(x: _Input, other: _Input) -> Variable:
    return _binary(lib.HD_MAXIMUM, x, other)


def minimum(x: _Input, other: _Input) -> Variable:
    return _binary(lib.HD_MINIMUM, x, other)


def complex(real: _Input, imag: _Input) -> Variable:
    """`real + 1j * imag`."""
    return _operate(lib.hd_ad_complex_at, [real, imag])


def linear(x: _Input, weights: _Input) -> Variable:
    return _operate(lib.hd_ad_linear_at, [x, weights])


def conv2d(
    x: _Input,
    weights: _Input,
    bias: _Input | None = None,
    *,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Variable:
    window = ffi.new("hd_conv2d_geometry *", geometry(stride, padding, dilation, groups))
    return _operate(lib.hd_ad_conv2d_at, [x, weights, bias], window)


def rms_norm(x: _Input, gain: _Input | None = None, *, epsilon: float = 1e-5) -> Variable:
    return _operate(lib.hd_ad_rms_norm_at, [x, gain], epsilon)


def layer_norm(
    x: _Input, gain: _Input | None = None, bias: _Input | None = None, *, epsilon: float = 1e-5
) -> Variable:
    return _operate(lib.hd_ad_layer_norm_at, [x, gain, bias], epsilon)


def softmax(x: Variable) -> Variable:
    return _operate(lib.hd_ad_softmax_at, [x])


def swiglu(gate: _Input, x: _Input) -> Variable:
    return _operate(lib.hd_ad_swiglu_at, [gate, x])


def attend(
    q: _Input, keys: _Input, values: _Input, *, causal: bool = False, scale: float | None = None
) -> Variable:
    fields = attention_fields(causal, scale)
    return _operate(lib.hd_ad_attend_at, [q, keys, values], fields["scale"], fields["flags"])


def gather(table: Variable, indices: Region) -> Variable:
    tape = _tape_of(table)
    with tape._lock:
        return tape._operate(lib.hd_ad_gather_at, table, tape._tensor(indices, "indices"))


def cross_entropy(logits: Variable, targets: Region) -> Variable:
    tape = _tape_of(logits)
    with tape._lock:
        return tape._operate(lib.hd_ad_cross_entropy_at, logits, tape._tensor(targets, "targets"))


def rope(
    x: Variable,
    frequencies: Region,
    *,
    position: int | Scalar = 0,
    tokens: Region | None = None,
    halves: bool = False,
) -> Variable:
    tape = _tape_of(x)
    with tape._lock:
        turns = tape._tensor(frequencies, "frequencies")
        at = Operator(frequencies).positions(position, None)
        if tokens is not None:
            at["tokens"] = tape._tensor(tokens, "tokens")
        at = ffi.new("hd_positions *", at)[0]
        return tape._operate(lib.hd_ad_rope_at, x, turns, at, lib.HD_HALVES if halves else 0)


def recompute(part: Callable[[Variable], Variable], x: Variable) -> Variable:
    """`part(x)`, keeping none of the values in between. `backward` calls it again, and it must
    then do the same."""
    tape = _tape_of(x)
    with tape._lock:
        handle = Callbacks(tape, part).lasting_handle()
        return tape._operate(lib.hd_ad_recompute_at, lib.python_model_part, x, handle)


def custom(
    forward: Callable[[Sequence[Region], Region], object],
    backward: Callable[[Sequence[Region], Region, Region, Sequence[Region | None]], object],
    inputs: Sequence[_Input],
    shape: Shape,
    dtype: DTypeLike = np.float32,
) -> Variable:
    """An operation of your own, from two functions that submit any tasks.

    `forward(inputs, result)` writes the result. `backward(inputs, result, dresult, dinputs)` adds
    to each of `dinputs` that is not None. The regions serve only until the function returns."""
    tape, extents = _tape_of(*inputs), to_shape(shape)
    check_rank(extents)
    with tape._lock:
        name = to_c(str(getattr(forward, "__name__", "custom")))
        variables = ffi.new("hd_variable *[]", [tape._own(tape._lift(each)) for each in inputs])
        context = ffi.new("void **", Callbacks(tape, forward, backward).lasting_handle())
        desc = ffi.new("hd_custom_desc *", {"name": name, "shape": extents, "rank": len(extents)})
        desc.forward, desc.backward = lib.python_forward, lib.python_backward
        desc.inputs, desc.input_count = variables, len(variables)
        desc.context, desc.context_size = context, ffi.sizeof("void *")
        desc.type = type_of(np.dtype(dtype))[0]
        tape._kept.append(name)

        def operate(file: Any, line: int) -> Any:
            return lib.hd_ad_custom_sized(ffi.sizeof(desc[0]), file, line, tape._pointer(), desc)

        return tape._operate(operate)


name_functions(globals())
