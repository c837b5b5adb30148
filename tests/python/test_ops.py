import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import heddle
import reference
from heddle import ops
from reference import positive, signed

CASES = {
    **reference.SHARED_CASES,
    "add": (lambda m, x, y: m.add(x.T, y), signed(3, 2), signed(3)),
    "subtract": (lambda m, x, y: m.subtract(x, y), signed(3), signed(2, 1)),
    "multiply": (lambda m, x, y: m.multiply(x[::2], y), signed(4), signed(3, 2)),
    "divide": (lambda m, x, y: m.divide(x, y), signed(2, 3), np.array(3, np.float32)),
    "rope": (lambda m, x, f: m.rope(x, f, position=3), signed(3, 2, 4), positive(2)),
    "rope by halves": (lambda m, x, f: m.rope(x, f, halves=True), signed(3, 2, 4), positive(2)),
}


def close_to(region, expected, tolerance=1e-5):
    assert region.shape == np.shape(expected)
    assert_allclose(region.numpy(), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("device", ["cpu", "ascend-sim"])
@pytest.mark.parametrize("name", CASES)
def test_an_operator_matches_numpy(name, device):
    function, *arrays = CASES[name]
    with heddle.Runtime(devices=device) as rt:
        close_to(function(ops, *map(rt.wrap, arrays)), function(reference, *arrays))


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "argmax"])
def test_a_fold_matches_numpy(rt, name):
    x = signed(2, 3, 4)
    for axis, keepdims in [(0, False), (1, True), (-1, False)]:
        result = getattr(ops, name)(rt.wrap(x), axis, keepdims=keepdims)
        close_to(result, getattr(x, name)(axis, keepdims=keepdims))


def test_abs_and_affine_in_place(rt):
    x = signed(2, 3)
    buffer = rt.wrap(x.copy())
    assert ops.affine(ops.abs(buffer), 2, 1, out=buffer) is buffer
    close_to(buffer, 2 * abs(x) + 1)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.int8])
def test_matmul(rt, dtype):
    a, b = (4 * signed(2, 3, 4)).round(), (4 * signed(5, 4)).round()
    left, right = rt.wrap(a.astype(dtype)), rt.wrap(b.astype(dtype)).T
    product = ops.matmul(left, right)
    close_to(ops.matmul(left, right, alpha=2, beta=3, out=product), 5 * a @ b.T)


@pytest.mark.parametrize(
    "name", ["bf16", "q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q4_k", "q5_k", "q6_k"]
)
def test_types_that_numpy_lacks(rt, name):
    x, weights = signed(2, 256), signed(3, 256)
    packed = ops.convert(rt.wrap(weights), getattr(ops, name))
    unpacked = ops.convert(rt.wrap(packed.unwrap()), np.float32)
    close_to(unpacked, weights, 0.15)
    packed = ops.convert(rt.wrap(weights), getattr(ops, name))
    close_to(ops.linear(rt.wrap(x), packed[1:]), x @ unpacked.numpy()[1:].T, 0.2)


def test_linear_with_all_its_parts(rt):
    x, weights, start = signed(2, 4), signed(3, 4), signed(2, 3)
    gate, gain, bias = signed(3, 4), signed(4), signed(3)
    normed = reference.rms_norm(x, gain)
    gated = ops.linear(rt.wrap(x), rt.wrap(weights), gate=rt.wrap(gate), gain=rt.wrap(gain))
    close_to(gated, reference.swiglu(normed @ gate.T, normed @ weights.T))
    out = rt.wrap(start.copy())
    ops.linear(rt.wrap(x), rt.wrap(weights), bias=rt.wrap(bias), accumulate=True, out=out)
    close_to(out, start + x @ weights.T + bias)


def test_one_graph_decodes_every_position(rt):
    q, keys, values = signed(5, 2, 4), signed(5, 1, 4), signed(5, 1, 4)

    def decode(query, key, value, result, stored_keys, stored_values, pages, position):
        cache = ops.Cache(stored_keys, stored_values, pages, page_size=2)
        ops.store_kv(key, value, cache, position=position)
        ops.attention(query, cache, position=position, causal=True, out=result)

    def token(i):
        return [rt.wrap(each[i : i + 1].copy()) for each in (q, keys, values)]

    result = rt.zeros((1, 2, 4), np.float32)
    cache = [rt.zeros((6, 1, 4), np.float32) for _ in range(2)] + [rt.wrap(np.int32([[2, 0, 1]]))]
    graph = rt.record(decode, *token(0), result, *cache, np.uint32)
    expected = reference.attend(q[None], keys[None], values[None], causal=True)[0]
    for i in range(5):
        graph.replay(*token(i), result, *cache, i)
        close_to(result, expected[i : i + 1])
    assert_array_equal(cache[0][4].numpy(), keys[0])


def test_adamw(rt):
    weights, gradient = signed(6), signed(6)
    state = [rt.wrap(weights.copy()), rt.wrap(gradient), *(rt.zeros(6, np.float32) for _ in "mv")]
    ops.adamw(*state, rt.wrap(np.float32([0.1, 1, 1])), betas=(0.8, 0.5), weight_decay=0.2)
    close_to(state[0], weights * 0.98 - 0.1 * np.sign(gradient))
    close_to(state[2], 0.2 * gradient)
    close_to(state[3], 0.5 * gradient**2)


def test_mistakes_are_refused_with_the_callers_line(rt):
    x = rt.zeros((2, 3), np.float32)
    for mistake, words in [
        (lambda: ops.matmul(x, x), r"submitted at .*test_ops.py:\d+"),
        (lambda: ops.matmul(x[0], x), "2 axes"),
        (lambda: ops.add(x, x.T), "do not broadcast"),
        (lambda: ops.exp(rt.zeros(2)), "f64"),
        (lambda: ops.exp(rt.zeros(2, int)), "no operator takes int64"),
        (lambda: ops.exp(x[None, None, None]), "up to 4 axes"),
        (lambda: ops.exp(x[:, :2], out=x[:, 1:]), "overlaps"),
        (lambda: ops.sum(x, 2), "no axis 2"),
        (lambda: ops.convert(x, ops.q8_0), "whole blocks"),
    ]:
        with pytest.raises(heddle.InvalidError, match=words):
            mistake()
    for mistake in (lambda: ops.exp(np.zeros(2)), lambda: ops.add(x, 1), lambda: ops.swiglu(1, x)):
        with pytest.raises(TypeError, match="must be a Buffer or a Region"):
            mistake()
