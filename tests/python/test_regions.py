import copy
import gc
import random
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import heddle


def fill(x, value):
    x[...] = value


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.float64).reshape(shape)


@pytest.mark.parametrize(
    "array",
    [
        numbered(3, 4),
        np.asfortranarray(numbered(3, 4)),
        numbered(2, 3, 4).transpose(1, 2, 0),
        numbered(5, 4)[1:3],
        np.array(7, np.int16),
        np.ones(3, [("a", "i4"), ("b", "f8")]),
        np.ones(4, ">i4"),
        np.array(["2020-01-01"], "M8[D]"),
    ],
)
def test_a_kernel_works_on_the_array_itself(rt, array):
    buffer = rt.wrap(array)
    seen = rt.submit(lambda x: x, heddle.readwrite(buffer)).wait()
    assert np.shares_memory(seen, array)
    assert_array_equal(seen, array, strict=True)
    assert np.shares_memory(buffer.unwrap(), array)


def random_index(chance, extent):
    if chance.random() < 0.25:
        return chance.randrange(-extent, extent)
    start, stop = (chance.choice([None, chance.randint(-7, 7)]) for _ in range(2))
    return slice(start, stop, chance.choice([None, None, 1, 2, 3]))


def test_slices_declare_exactly_the_elements_of_numpys():
    """On a device with memory of its own, only the declared bytes come back."""
    chance, boxes = random.Random(1), 0
    with heddle.Runtime(devices=["cpu", "ascend-sim"]) as rt:
        for _ in range(300):
            shape = [chance.randint(1, 6) for _ in range(chance.randint(1, 4))]
            array = numbered(*shape).astype(np.float32, order=chance.choice("CF"))
            key = tuple(random_index(chance, n) for n in shape[: chance.randint(1, len(shape))])
            key = chance.choice([key, (*key, ...), (None, *key)])
            expected, buffer = array.copy(), rt.wrap(array)
            assert buffer[key].shape == expected[key].shape
            with rt.defaults(on="ascend-sim"):
                heddle.ops.affine(buffer, 1, 1, out=buffer)
            try:
                assert_array_equal(buffer[key].numpy(), expected[key] + 1)
            except heddle.InvalidError as error:
                assert "not a box" in str(error)
                continue
            boxes += 1
            expected[key] += 1
            assert_array_equal(array, expected)
    assert boxes > 250


def test_tiles_are_independent_and_overlaps_are_ordered(rt, blockade):
    cube = rt.zeros((4, 4, 4))
    blockade.begin(rt, heddle.write(cube[:2, :2, :2]))
    for apart in (cube[:2, :2, 2:], cube[:2, 2:], cube[2:], cube[1, :, 3], cube[:0]):
        rt.submit(fill, heddle.write(apart), 1).wait()
    behind = rt.submit(fill, heddle.write(cube[1:3, 1:3, 1:3]), 2)
    with pytest.raises(TimeoutError):
        behind.wait(0.01)
    blockade.lift()
    assert cube[1, 1, 1].numpy() == 2


def test_views_match_numpys(rt):
    array = numbered(4, 6)
    buffer = rt.wrap(array)
    for view in (
        lambda x: x.T[1:],
        lambda x: x.reshape(2, -1, 3).swapaxes(0, -1),
        lambda x: x[:, :4].reshape((2, 2, 1, 4)),
        lambda x: x[:, ::2].reshape(12),
        lambda x: x[..., np.int64(-2)],
    ):
        assert_array_equal(view(buffer).numpy(), view(array), strict=True)
    assert [row.shape for row in buffer] == [(6,)] * 4
    with pytest.raises(heddle.InvalidError, match="cannot express"):
        buffer[:, :4].reshape(16)
    with pytest.raises(heddle.InvalidError, match="24 elements"):
        buffer.reshape(5, -1)


@pytest.mark.parametrize(
    ("key", "words"),
    [
        (slice(None, None, -1), "negative step"),
        ([0, 1], "type list"),
        (np.array([True, False, True]), "type ndarray"),
        (True, "type bool"),
        (1.0, "type float"),
        (3, "out of bounds"),
        (-4, "out of bounds"),
        ((0, 0, 0), "too many"),
        ((..., ...), "type ellipsis"),
    ],
)
def test_an_index_that_gives_no_region_is_refused(rt, key, words):
    with pytest.raises(IndexError, match=words):
        rt.zeros((3, 4))[key]


@pytest.mark.parametrize(
    ("array", "kind", "words"),
    [
        (numbered(4, 4)[:, :2], heddle.InvalidError, "gaps"),
        (numbered(4)[::-1], heddle.InvalidError, "reversed"),
        (np.broadcast_to(1.0, 4), heddle.InvalidError, "repeats"),
        (np.zeros(17, np.uint8)[1:].view(np.float64), heddle.InvalidError, "aligned"),
        (np.array([None]), TypeError, "plain bytes"),
        ([1.0], TypeError, "not list"),
    ],
)
def test_what_cannot_be_wrapped_is_refused(rt, array, kind, words):
    with pytest.raises(kind, match=words):
        rt.wrap(array)


def test_a_region_is_not_taken_for_an_array(rt):
    for mistake in (np.asarray, np.sum, bool, copy.copy):
        with pytest.raises(TypeError, match="a region"):
            mistake(rt.zeros(3))
    with pytest.raises(TypeError, match="Runtime.wrap"):
        heddle.read(np.zeros(3))


def test_an_empty_array_is_a_buffer(rt):
    for buffer in (rt.wrap(np.zeros((0, 3))), rt.zeros((0, 3))):
        assert rt.submit(np.shape, heddle.readwrite(buffer)).wait() == (0, 3)
        assert buffer.numpy().shape == buffer.unwrap().shape == (0, 3)


def test_read_only_memory_is_only_read(rt):
    buffer = rt.wrap(np.frombuffer(bytes(16), np.float32))
    assert rt.submit(np.sum, heddle.read(buffer)).wait() == 0
    for use in (heddle.write, heddle.readwrite, heddle.commute, heddle.reduce, heddle.untracked):
        with pytest.raises(heddle.InvalidError, match="read-only"):
            rt.submit(fill, use(buffer[1:]), 1)
    with pytest.raises(heddle.InvalidError, match="read-only"):
        heddle.ops.exp(buffer, out=buffer)
    with pytest.raises(heddle.InvalidError, match="read-only"), buffer.acquire("write"):
        pass
    graph = rt.record(lambda x: heddle.ops.exp(x, out=x), rt.zeros(4, np.float32))
    with pytest.raises(heddle.InvalidError, match="read-only"):
        graph.replay(buffer)


def test_the_same_memory_is_one_buffer_and_a_part_of_it_is_refused(rt, blockade):
    array = numbered(2, 4)
    first = rt.wrap(array, name="grid")
    blockade.begin(rt, heddle.write(first))
    again = rt.wrap(array.T)
    with pytest.raises(TimeoutError), again.acquire(block=False):
        pass
    with pytest.raises(heddle.InvalidError, match='"grid" already wraps.*slice that buffer'):
        rt.wrap(array[1])
    blockade.lift()
    first.unwrap()
    with pytest.raises(heddle.InvalidError, match="has been unwrapped"):
        again.numpy()
    assert_array_equal(rt.wrap(array[1]).numpy(), [4, 5, 6, 7])


def test_wrapping_again_waits_for_the_tasks_of_a_collected_buffer(any_rt):
    array = np.zeros(8)
    for step in range(20):
        any_rt.submit(lambda x: x.__iadd__(1), heddle.readwrite(any_rt.wrap(array[step % 2 :])))
    any_rt.wait()
    assert_array_equal(array, [10] + [20] * 7)


def test_an_array_lives_as_long_as_its_tasks_and_no_longer(rt, blockade):
    array, gate = np.ones(1000, np.float32), rt.zeros(1, np.float32)
    watched = weakref.ref(array)
    blockade.begin(rt, heddle.write(gate))
    total = heddle.ops.sum(heddle.ops.add(rt.wrap(array), gate), 0)
    del array
    gc.collect()
    rt.zeros(1)  # a call that tidies up
    assert watched() is not None
    blockade.lift()
    assert total.numpy() == 1000
    rt.wait()
    assert watched() is None


def test_a_view_that_is_kept_stays_valid_and_turns_read_only():
    kept = []
    with heddle.Runtime() as rt:
        big = rt.zeros(1 << 18)  # large enough to be unmapped when it is freed
        rt.submit(kept.append, heddle.readwrite(big))
        rt.submit(kept.append, heddle.reduce(big))
        graph = rt.record(lambda: rt.submit(kept.append, heddle.write(rt.empty(1 << 18))))
        graph.replay()
        with big.acquire("readwrite") as view:
            kept.append(view)
        del big, graph, view
    gc.collect()
    assert len(kept) == 4
    for view in kept:
        assert len(view.tobytes()) == 8 << 18
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 1


def test_results_that_nothing_keeps_do_not_add_up_and_those_shown_are_kept(script):
    done = script("""
        import resource
        with heddle.Runtime() as rt:
            ones, x = np.ones(1 << 18, np.float32), rt.zeros(1 << 18, np.float32)
            with x.acquire("readwrite"):  # so that all are submitted before any runs
                before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
                y = x
                for step in range(400):
                    y = heddle.ops.affine(y, 1, 1)
                    if step == 300:
                        shown = rt.submit(lambda array: array, heddle.read(y))
                        y = heddle.ops.multiply(y, rt.wrap(ones))
            print(y[-1].numpy(), shown.wait().min(), ones.min())
            print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) // 1024)
    """)
    results, mebibytes = done.stdout.splitlines()
    assert results == "400.0 301.0 1.0"
    assert int(mebibytes) < 100


def test_an_access_is_ordered_like_a_task(rt):
    buffer = rt.zeros(2)
    with buffer.acquire("write") as view:
        later = rt.submit(np.sum, heddle.read(buffer))
        view[:] = 4
        with pytest.raises(heddle.StalledError, match="own acquire"):
            later.wait()
        with pytest.raises(heddle.StalledError, match="own acquire"):
            buffer.unwrap()
    assert later.wait() == 8
    with pytest.raises(ValueError, match="read-only"), buffer.acquire() as view:
        view[0] = 0
    assert_array_equal(buffer.unwrap(), [4, 4])


def test_a_devices_results_come_back_at_an_unwrap_a_collection_or_the_close():
    arrays = [np.zeros(4, np.float32) for _ in range(3)]
    with heddle.Runtime(devices="ascend-sim") as rt:
        buffers = [*map(rt.wrap, arrays), rt.zeros(4, np.float32)]
        buffers = [heddle.ops.exp(each, out=each) for each in buffers]
        assert buffers.pop().unwrap().sum() == buffers.pop().unwrap().sum() == 4
        del buffers[1]
        rt.wait()
        assert [array.sum() for array in arrays] == [0, 4, 4]
    assert arrays[0].sum() == 4
