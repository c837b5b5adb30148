"""The models of tests/autodiff/cases.def in PyTorch, in double precision.

It takes a file that tests/autodiff/print wrote, and the same word. For each model it prints how far
off the value and each gradient are, as a fraction of the largest element or of 1.
"""

# mypy: disable-error-code="import-not-found"

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

INDICES = torch.tensor([3, 0, 3, 1])
TARGETS = torch.tensor([4, -1, 0, 2])
FREQUENCIES = torch.tensor([1, 0.25], dtype=torch.float64)
EPSILON = 1e-2


def rope(x: Any, positions: Sequence[int], halves: bool = False) -> Any:
    angles = (torch.tensor(positions)[:, None] * FREQUENCIES)[:, None]
    first, second = ([0, 1], [2, 3]) if halves else ([0, 2], [1, 3])
    y = x.clone()
    y[..., first] = x[..., first] * angles.cos() - x[..., second] * angles.sin()
    y[..., second] = x[..., first] * angles.sin() + x[..., second] * angles.cos()
    return y


def attend(q: Any, keys: Any, values: Any, scale: float | None = None, causal: bool = True) -> Any:
    by_head = (each.transpose(1, 2) for each in (q, keys, values))
    return functional.scaled_dot_product_attention(
        *by_head, is_causal=causal, scale=scale, enable_gqa=True
    ).transpose(1, 2)


def swiglu(gate: Any, x: Any) -> Any:
    return functional.silu(gate) * x


def cross_entropy(logits: Any) -> Any:
    return functional.cross_entropy(logits, TARGETS, ignore_index=-1, reduction="none")


def of_own_views(x: Any) -> Any:
    return x.T * x[:, 2:3] + x.reshape(16)[6:10] + x + x.T


def fan_out(x: Any, y: Any) -> Any:
    total = x + y + x * y + x
    return total + y.exp() + total


def with_itself(x: Any) -> Any:
    x = swiglu(x * x, x * x)
    return functional.layer_norm(x, [6], x, x, 1).tanh()


def layers_on_slices(x: Any, gain: Any) -> Any:
    left, right, flat = x[:, :2, :4], x[:, 1:, 5:], x.reshape(4, 27)
    heads = flat[:, 3:11].reshape(4, 2, 4)
    y = functional.layer_norm(left, [4], gain, gain, EPSILON) + right.softmax(-1)
    seen = attend(*(each.reshape(2, 2, 2, 4) for each in (heads, left, right)))
    return y + rope(heads, range(4)) + seen.reshape(4, 2, 4) + cross_entropy(flat[:, 20:25])


def language_model(table: Any, gain: Any, mixer: Any, feeder: Any) -> Any:
    x = functional.embedding(INDICES, table)
    mixed = functional.linear(functional.rms_norm(x, [8], gain, EPSILON), mixer) / 4
    q, keys, values = (part.reshape(4, 2, 4) for part in mixed.split(8, 1))
    heads = rope(q, range(4))[None], rope(keys, range(4))[None], values[None]
    x = x + attend(*heads).reshape(4, 8)
    fed = functional.linear(x, feeder) / 8
    x = x + swiglu(fed[:, :8], fed[:, 4:])
    return cross_entropy(functional.linear(x, table) / 4).mean().reshape(1)


def inner_part(x: Any, weights: Any) -> Any:
    return (x @ weights).tanh()


def nested_part(x: Any, weights: Any) -> Any:
    return x * checkpoint(inner_part, inner_part(x, weights), weights, use_reentrant=False)


MODELS: dict[str, Callable[..., Any]] = {
    "affine": lambda a: -1.5 * a + 2,
    "abs": torch.abs,
    "sqrt": torch.sqrt,
    "exp": torch.exp,
    "log": torch.log,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "relu": torch.relu,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda a: functional.gelu(a, approximate="tanh"),
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "divide": torch.div,
    "maximum": torch.maximum,
    "minimum": torch.minimum,
    "swiglu": swiglu,
    "add_a_row": torch.add,
    "subtract_a_column": torch.sub,
    "subtract_from_a_row": torch.sub,
    "multiply_both_ways": torch.mul,
    "divide_by_a_number": torch.div,
    "divide_a_number": torch.div,
    "sum_first": lambda a: a.sum(0),
    "mean_middle": lambda a: a.mean(1),
    "sum_last": lambda a: a.sum(2),
    "mean_all": lambda a: a.mean().reshape(1),
    "rank_zero": lambda a, b: a.mean().tanh() * b,
    "identity": lambda a: a,
    "reshape": lambda a, b: a.reshape(6, 2) * b,
    "transpose": lambda a: a.transpose(0, 2),
    "slice": lambda a: a[:, 1:3],
    "slice_of_nothing": lambda a, b: a[:, 2:2].sum() + b,
    "reshape_a_transpose": lambda a: a.tanh().T.reshape(2, 6),
    "slices_that_overlap": lambda a: a[:3] * a[1:],
    "slices_apart": lambda a: swiglu(a[:, :3], a[:, 4:]),
    "views_of_a_result": lambda a: of_own_views(a.tanh()),
    "matmul": torch.matmul,
    "matmul_transposed": lambda a, b: a.T @ b.T,
    "matmul_batches": torch.matmul,
    "matmul_heads": lambda a, b: a.transpose(1, 2) @ b.transpose(1, 3),
    "matmul_of_nothing": lambda a, b: a[:, :0] @ b[:0],
    "linear": functional.linear,
    "linear_of_a_row": functional.linear,
    "conv2d": functional.conv2d,
    "conv2d_in_groups": lambda a, b, c: functional.conv2d(a, b, c, (2, 1), (1, 2), (1, 2), 2),
    "gather": lambda a: functional.embedding(INDICES, a),
    "rms_norm": lambda a, b: functional.rms_norm(a, [6], b, EPSILON),
    "rms_norm_plain": lambda a: functional.rms_norm(a, [6], None, EPSILON),
    "layer_norm": lambda a, b, c: functional.layer_norm(a, [6], b, c, EPSILON),
    "layer_norm_with_bias_alone": lambda a, b: functional.layer_norm(a, [6], None, b, EPSILON),
    "rope": lambda a: rope(a, range(3, 7)),
    "rope_halves": lambda a: rope(a, [5, 2, 0, 7], halves=True),
    "attend_causal": attend,
    "attend_across": lambda a, b, c: attend(a, b, c, 0.3, causal=False),
    "softmax": lambda a: a.softmax(-1),
    "softmax_of_columns": lambda a: a.T.softmax(-1),
    "cross_entropy": cross_entropy,
    "language_model": language_model,
    "layers_on_slices": lambda a, b: layers_on_slices(a.tanh(), b),
    "square": lambda a: a * a,
    "twice": lambda a: a + a,
    "less_itself": lambda a, b: a * b - a,
    "maximum_of_itself": lambda a: torch.maximum(a, a),
    "over_its_sum": lambda a: a / a.sum(),
    "gram": lambda a: a @ a.T,
    "attend_to_itself": lambda a: attend(a, a, a),
    "gate_itself": lambda a: swiglu(a, a),
    "normalise_by_itself": lambda a: functional.layer_norm(a, [6], a, a, EPSILON),
    "results_with_themselves": lambda a: with_itself(a.tanh()),
    "fan_out": lambda a, b: fan_out(a.tanh(), b.tanh()),
    "custom": lambda a, b, c: a * b + 2.5 * c,
    "custom_of_one": lambda a: a * a.T + 2.5 * a + a,
    "recompute": lambda a, b: checkpoint(nested_part, a.tanh(), b.tanh(), use_reentrant=False) + a,
    "complex": torch.complex,
    "complex_of_one": lambda a: torch.complex(a, a),
    "real": torch.real,
    "imaginary": torch.imag,
    "conjugate": torch.conj,
    "parts_of_a_real": lambda a: a.real * a.conj(),
    "complex_affine": lambda a: -1.5 * a + 2,
    "complex_abs": torch.abs,
    "complex_exp": torch.exp,
    "complex_log": torch.log,
    "complex_sqrt": torch.sqrt,
    "complex_add": torch.add,
    "complex_subtract": torch.sub,
    "complex_multiply": torch.mul,
    "complex_divide": torch.div,
    "complex_square": lambda a: a * a,
    "complex_norm": lambda a: a * a.conj(),
    "real_with_complex": lambda a, b, c: (a - b * a) / (c + b * b),
    "complex_by_real": lambda a, b: a / b + b,
    "complex_custom": lambda a: torch.complex(a.imag, a.real) * a,
    "complex_sum": lambda a: a.sum(1),
    "complex_mean": lambda a: a.mean(3) + a.mean(),
    "complex_views": lambda a: of_own_views(a.conj()),
    "complex_transpose": lambda a: a.transpose(0, 3).exp(),
    "complex_matmul": torch.matmul,
    "complex_matmul_real": lambda a, b, c: a.to(b.dtype) @ b @ c.to(b.dtype),
    "complex_linear": lambda a, b: functional.linear(a, b.conj()),
}


def tensor_of(printed: dict[str, Any]) -> Any:
    floats = torch.tensor(printed["floats"], dtype=torch.float64)
    numbers = torch.view_as_complex(floats.reshape(-1, 2)) if printed["complex"] else floats
    return numbers.reshape(printed["shape"])


def error_of(printed: dict[str, Any], wanted: Any) -> float:
    found = tensor_of(printed)
    if (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
        return float("inf")
    return float((found - wanted).abs().max() / wanted.abs().max().clamp(min=1))


def errors_of(name: str, case: dict[str, Any]) -> list[float]:
    inputs = [tensor_of(each).requires_grad_() for each in case["inputs"]]
    value = MODELS[name](*inputs)
    gradients = torch.autograd.grad(value, inputs, tensor_of(case["seed"]))
    pairs = zip([case["value"], *case["gradients"]], [value.detach(), *gradients], strict=True)
    return [error_of(printed, wanted) for printed, wanted in pairs]


if __name__ == "__main__":
    cases = json.loads(Path(sys.argv[1]).read_bytes())
    names = {*cases, *(name for name in MODELS if sys.argv[2] in name)}
    json.dump({name: errors_of(name, cases[name]) for name in sorted(names)}, sys.stdout)
