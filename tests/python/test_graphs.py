import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import heddle
from heddle import ops


def scale(target, source, factor, offset):
    target[...] = source * factor + offset


def test_a_replay_works_on_other_buffers_and_numbers(any_rt):
    def step(x, factor, y, offset):
        between = any_rt.empty((3, 2), np.float32)
        first = any_rt.submit(scale, heddle.write(between.T), heddle.read(x[:, 1:]), factor, offset)
        any_rt.submit(int, after=first)
        ops.add(ops.exp(between), y, out=y)

    x, y = any_rt.zeros((2, 4), np.float32), any_rt.zeros((3, 2), np.float32)
    graph = any_rt.record(step, x, float, y, np.int8)
    assert not y.numpy().any()
    assert "scale" in graph.graphviz()
    inputs = np.random.default_rng(0).random((20, 2, 4), np.float32)
    for i, each in enumerate(inputs):
        graph.replay(any_rt.wrap(each.copy()), i / 10, y, -i % 3)
    del graph
    gc.collect()
    expected = sum(np.exp(each[:, 1:].T * i / 10 + -i % 3) for i, each in enumerate(inputs))
    assert_allclose(y.numpy(), expected, rtol=1e-5)


def test_graphs_nest_and_recorded_kernels_have_blocks_and_children(rt):
    def mark(x, base):
        x[heddle.current_call().block] = base

    def delegate(*_):
        target, source = heddle.current_call().regions
        rt.submit(scale, heddle.write(target), heddle.read(source), 2, 0)

    def inner(x, base):
        between = rt.empty(4)
        rt.submit(mark, heddle.write(between), base, blocks=4)
        rt.submit(delegate, heddle.write(x), heddle.read(between))

    def outer(x, base):
        rt.record(inner, x, float).replay(x, base)

    graph = rt.record(outer, rt.zeros(4), float)
    gc.collect()
    graph.replay(x := rt.zeros(4), 3)
    assert_array_equal(x.numpy(), [6] * 4)


def test_a_recorded_kernels_exception_is_the_cause(rt):
    graph = rt.record(lambda n: rt.submit(divmod, 1, n), int)
    graph.replay(1).wait()
    with pytest.raises(heddle.TaskError) as caught:
        graph.replay(0).wait()
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_a_graph_lets_go_of_its_arguments(rt):
    argument = np.ones(1)
    watched = weakref.ref(argument)
    rt.record(lambda given=argument: rt.submit(len, given)).replay()
    del argument
    rt.wait()
    gc.collect()
    rt.wait()
    assert watched() is None


def test_mistakes_are_refused(rt):
    x, y, leaked = rt.zeros(4, np.float32), rt.zeros(4, np.float32), []
    graph = rt.record(lambda a, b, n: leaked.extend([ops.add(a, b), n]), x, y, int)
    for mistake, words in [
        (lambda: graph.replay(x, 1), "takes 2 buffers"),
        (lambda: graph.replay(x, y), "int64"),
        (lambda: graph.replay(x, x, 1), "same"),
        (lambda: graph.replay(x, rt.zeros(2), 1), "recorded with shape"),
        (lambda: leaked[0].numpy(), "recording that has ended"),
        (lambda: rt.submit(int, leaked[1]), "only in the recording"),
        (lambda: rt.record(lambda _: ops.exp(y), x), "neither among the buffers"),
        (lambda: rt.record(lambda a: a.numpy(), x), "runs nothing"),
        (lambda: rt.record(lambda: rt.zeros(1)), "scratch from `empty`"),
    ]:
        with pytest.raises(heddle.InvalidError, match=words):
            mistake()
    with pytest.raises(TypeError, match="whole buffers"):
        graph.replay(x[:], y, 1)
    assert rt.submit(int).wait() == 0
