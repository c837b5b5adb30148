"""The operators in NumPy, under the names and parameters that the package gives them."""

import math

import numpy as np
from numpy import add, divide, exp, log, maximum, minimum, multiply, sqrt, subtract, tanh

__all__ = ["add", "divide", "exp", "log", "maximum", "minimum", "multiply", "sqrt", "subtract"]


def sigmoid(x):
    return 1 / (1 + exp(-x))


def relu(x):
    return maximum(x, 0)


def silu(x):
    return x * sigmoid(x)


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / sqrt(2))) / 2


def gelu_tanh(x):
    return x * (1 + tanh(sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2


def swiglu(gate, x):
    return silu(gate) * x


def softmax(x):
    return exp(x) / exp(x).sum(-1, keepdims=True)


def rms_norm(x, gain=1, epsilon=1e-5):
    return x / sqrt((x * x).mean(-1, keepdims=True) + epsilon) * gain


def layer_norm(x, gain=1, bias=0, epsilon=1e-5):
    return rms_norm(x - x.mean(-1, keepdims=True), gain, epsilon) + bias


def linear(x, weights):
    return x @ weights.T


def gather(table, indices):
    return table[indices]


def cross_entropy(logits, targets):
    return -log(softmax(logits))[np.arange(len(targets)), targets]


def complex(real, imag):
    return real + 1j * imag


def recompute(part, x):
    return part(x)


def rope(x, frequencies, position=0, halves=False):
    angles = (position + np.arange(len(x)))[:, None, None] * frequencies
    half = x.shape[-1] // 2
    first, second = (np.s_[..., :half], np.s_[..., half:])
    if not halves:
        first, second = np.s_[..., ::2], np.s_[..., 1::2]
    turned, y = (x[first] + 1j * x[second]) * exp(1j * angles), np.empty_like(x)
    y[first], y[second] = turned.real, turned.imag
    return y


def attend(q, keys, values, causal=False, scale=None):
    keys, values = (np.repeat(each, q.shape[2] // each.shape[2], 2) for each in (keys, values))
    scores = np.einsum("sihd,sjhd->shij", q, keys) * (scale or q.shape[-1] ** -0.5)
    if causal:
        scores = np.where(np.tri(q.shape[1], dtype=bool), scores, -np.inf)
    return np.einsum("shij,sjhd->sihd", softmax(scores), values)


def conv2d(x, weights, bias, stride, padding):
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, weights.shape[2:], (2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1]]
    return np.einsum("ncyxij,fcij->nfyx", windows, weights) + bias[:, None, None]


def positive(*shape):
    """Each call gives other numbers, and each run the same ones."""
    return _chance.uniform(0.5, 1.5, shape).astype(np.float32)


def signed(*shape):
    return positive(*shape) * _chance.choice(np.float32([-1, 1]), shape)


_chance = np.random.default_rng(0)
INDICES = np.int32([2, 0, 2])
UNARY = ("exp", "tanh", "sigmoid", "relu", "silu", "gelu", "gelu_tanh", "softmax")

# Each is a function of a module and of operands, for this module and for one of the package's.
SHARED_CASES = {
    **{name: (lambda m, x, name=name: getattr(m, name)(x), signed(2, 5)) for name in UNARY},
    "sqrt and log": (lambda m, x: m.log(m.sqrt(x)), positive(2, 3)),
    "maximum": (lambda m, x, y: m.maximum(x, y), signed(3), signed(2, 3)),
    "minimum": (lambda m, x, y: m.minimum(x, y), signed(2, 1), signed(3)),
    "swiglu": (lambda m, g, x: m.swiglu(g, x), signed(2, 3), signed(2, 3)),
    "rms_norm": (lambda m, x, g: m.rms_norm(x, g, epsilon=0.1), signed(2, 4), signed(4)),
    "layer_norm": (lambda m, *given: m.layer_norm(*given), signed(2, 4), signed(4), signed(4)),
    "linear": (lambda m, x, w: m.linear(x, w), signed(2, 4), signed(3, 4)),
    "gather": (lambda m, table, i: m.gather(table, i), signed(4, 2), INDICES),
    "cross_entropy": (lambda m, x, i: m.cross_entropy(x, i), signed(3, 4), INDICES),
    "attend": (
        lambda m, *given: m.attend(*given, causal=True, scale=0.3),
        signed(2, 3, 2, 4),
        signed(2, 3, 1, 4),
        signed(2, 3, 1, 4),
    ),
    "conv2d": (
        lambda m, *given: m.conv2d(*given, stride=(2, 1), padding=1),
        signed(1, 2, 4, 3),
        signed(3, 2, 3, 2),
        signed(3),
    ),
}
