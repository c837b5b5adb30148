import gc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import heddle
import reference
from heddle import autodiff, ops
from reference import positive, signed

CASES = {
    **reference.SHARED_CASES,
    "arithmetic": (lambda m, x, y: (x * y - x) / y + x, signed(2, 3), signed(3)),
    "numbers": (lambda m, x: 1 - np.float32(2) * abs(-x) / 4 + (3 + x - 1) * 2, signed(3)),
    "reciprocals": (lambda m, x: 2 / x + 3 / x.sum(), positive(2, 3)),
    "unsigned": (lambda m, x: x - np.uint8(3), signed(3)),
    "matmul": (lambda m, a, b: a @ b.T, signed(2, 2, 3), signed(4, 3)),
    "views": (lambda m, x: x.swapaxes(0, 2)[1:, -1, None].reshape(-1), signed(2, 3, 4)),
    "folds": (lambda m, x: x.sum(0) * x.mean(-1).sum(0) + x.mean(), signed(2, 3)),
    "complex": (
        lambda m, x, y: (m.exp(m.complex(x, y)).conj() * x).imag + m.complex(y, x).real,
        signed(3),
        signed(3),
    ),
    "recompute": (
        lambda m, x, w: m.recompute(lambda v: m.tanh(v @ w), x),
        signed(2, 3),
        signed(3, 3),
    ),
}


def central_differences(loss, array):
    gradient = np.zeros_like(array)
    for index in np.ndindex(array.shape):
        middle = array[index]
        for step in (1e-6, -1e-6):
            array[index] = middle + step
            gradient[index] += loss() / (2 * step)
        array[index] = middle
    return gradient


def check_gradients(rt, on_tape, in_numpy, arrays):
    exact = [each.astype(float) if each.dtype.kind == "f" else each for each in arrays]
    expected = in_numpy(*exact)
    seed = signed(*expected.shape)
    tape = autodiff.Tape(rt)
    gradients = [rt.zeros(each.shape, np.float32) for each in arrays]
    leaves = [
        tape.parameter(rt.wrap(each), gradient) if each.dtype.kind == "f" else rt.wrap(each)
        for each, gradient in zip(arrays, gradients, strict=True)
    ]
    output = on_tape(*leaves)
    tape.backward(output, rt.wrap(seed))
    assert output.shape == expected.shape
    assert_allclose(output.value().numpy(), expected, rtol=1e-4, atol=1e-5)
    for array, gradient in zip(exact, gradients, strict=True):
        if array.dtype.kind == "f":
            wanted = central_differences(lambda: (in_numpy(*exact) * seed).sum(), array)
            assert_allclose(gradient.numpy(), wanted, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", CASES)
def test_gradients_match_numpys_differences(rt, name):
    function, *arrays = CASES[name]
    check_gradients(
        rt,
        lambda *given: function(autodiff, *given),
        lambda *given: function(reference, *given),
        arrays,
    )


def test_rope_and_regions_as_constants(rt):
    frequencies, c = positive(2), signed(4)
    check_gradients(
        rt,
        lambda x: (
            rt.wrap(c) / (rt.wrap(c) - autodiff.rope(x, rt.wrap(frequencies), position=2) * 0.1)
        ),
        lambda x: c / (c - reference.rope(x, frequencies, position=2) * 0.1),
        [signed(3, 2, 4)],
    )


def test_an_operation_of_python_kernels(rt):
    kept = []

    def forward(inputs, result):
        kept.append(result)
        rt.submit(np.sin, heddle.read(inputs[0]), heddle.write(result))

    def accumulate(dx, x, dy):
        dx += np.cos(x) * dy

    def backward(inputs, result, dresult, dinputs):
        uses = heddle.commute(dinputs[0]), heddle.read(inputs[0]), heddle.read(dresult)
        rt.submit(accumulate, *uses)

    check_gradients(
        rt,
        lambda x: autodiff.custom(forward, backward, [x * x], x.shape) * x,
        lambda x: np.sin(x * x) * x,
        [signed(2, 3)],
    )
    with pytest.raises(heddle.InvalidError, match="has returned"):
        kept[0].numpy()


def test_complex_values_detach_watch_and_adding(rt):
    z = (signed(3) + 1j * signed(3)).astype(np.complex64)
    gradient, watched = rt.wrap(np.ones(3, np.complex64)), rt.zeros(3, np.float32)
    tape = autodiff.Tape(rt)
    variable = tape.parameter(rt.wrap(z), gradient, accumulate=True)
    assert_allclose((variable * 2).value().numpy(), 2 * z)
    size = abs(variable).watch(watched)
    tape.backward((size * size.detach()).sum())
    assert_allclose(watched.numpy(), abs(z), rtol=1e-5)
    assert_allclose(gradient.numpy(), 1 + z, rtol=1e-5, atol=1e-6)


def test_a_recorded_step_trains(rt):
    inputs, truth = signed(16, 3), signed(3, 1)

    def step(x, y, weights, loss):
        tape, gradient = autodiff.Tape(rt), rt.empty((3, 1), np.float32)
        miss = x @ tape.parameter(weights, gradient) - y
        mean = (miss * miss).mean()
        mean.value(out=loss)
        tape.backward(mean * 0.3)
        ops.subtract(weights, gradient, out=weights)
        leaked.append(miss)

    leaked = []
    weights, loss = rt.zeros((3, 1), np.float32), rt.zeros((), np.float32)
    buffers = rt.wrap(inputs), rt.wrap(inputs @ truth), weights, loss
    graph = rt.record(step, *buffers)
    for _ in range(60):
        graph.replay(*buffers)
    assert_allclose(weights.numpy(), truth, atol=1e-4)
    assert loss.numpy() < 1e-8
    with pytest.raises(heddle.InvalidError, match="recording"):
        leaked[0].value()


def test_a_tape_keeps_its_leaves_and_reuses_its_memory(rt):
    tape, sizes = autodiff.Tape(rt), set()
    for _ in range(3):
        gradient = rt.zeros(4096, np.float32)
        x = tape.parameter(rt.wrap(np.ones(4096, np.float32)), gradient)
        gc.collect()
        rt.wait()
        tape.backward((x * x).sum())
        sizes.add(tape.memory)
        tape.reset()
        assert (gradient.numpy() == 2).all()
    assert len(sizes) == 1
    assert sizes.pop() >= 4 * 4096


def test_mistakes_are_refused(rt):
    tape, region = autodiff.Tape(rt), rt.zeros((2, 3), np.float32)

    def in_scope(x):
        with rt.scope():
            x + 1

    for mistake, words in [
        (lambda x: x @ x, r"submitted at .*test_autodiff.py:\d+"),
        (lambda x: x + autodiff.Tape(rt).constant(region), "another tape"),
        (lambda x: (tape.reset(), x + 1), "before a reset"),
        (lambda x: (x.release(), x.value()), "given up"),
        (lambda x: (tape.backward(x), x + 1), "has run backward"),
        (lambda x: autodiff.recompute(lambda _: tape.reset(), x), "from within"),
        (in_scope, "only in the scope"),
    ]:
        tape.reset()
        with pytest.raises(heddle.InvalidError, match=words):
            mistake(tape.constant(region) + 1)
    tape.reset()
    x = tape.constant(region)
    for mistake in (lambda: x + np.ones(3), lambda: autodiff.exp(region), lambda: tape.backward(0)):
        with pytest.raises(TypeError, match="Variable"):
            mistake()
    with pytest.raises(ZeroDivisionError):
        autodiff.custom(lambda *_: 1 / 0, print, [x], 1)


def test_a_number_over_a_variable_in_a_recording(rt):
    def step(x, y):
        (2 / autodiff.Tape(rt).constant(x)).value(out=y)

    x, y = rt.wrap(np.float32([np.inf, 4, 0])), rt.empty(3, np.float32)
    rt.record(step, x, y).replay(x, y)
    assert_allclose(y.numpy(), [0, 0.5, np.inf])
