import numpy as np
import pytest
from numpy.testing import assert_array_equal

import heddle

SOURCE = """
typedef struct { int8_t offset; float factor; uint16_t last; } arguments;

HD_KERNEL(number, 1)
{
    HD_EXACT_ARGS(arguments, args);
    HD_OUT(float, x, 0);
    if (args.last == 0)
        HD_FAIL("nothing to do in %u groups", HD_GROUPS);
    for (uint r = HD_GROUP; r < HD_ROWS(x); r += HD_GROUPS)
        HD_THREADS(t) {
            for (uint p = 0; p < HD_PLANES(x); p++)
                for (uint c = 0; c < HD_WIDTH(x); c++)
                    x[p * HD_PLANE_PITCH(x) + r * HD_PITCH(x) + c] =
                        args.factor * (float)(100 * p + 10 * r + c) + args.offset + args.last;
        }
}
"""
ARGS = [np.int8, np.float32, np.uint16]


@pytest.fixture
def number(rt):
    return rt.compile(SOURCE, args=ARGS, groups=100)


@pytest.mark.parametrize("key", [..., (1,), (slice(1, 3),) * 3, (0, 0), (slice(None), slice(1))])
def test_the_last_axes_are_planes_rows_and_columns(rt, number, key):
    buffer, expected = rt.zeros((3, 4, 5), np.float32), np.zeros((3, 4, 5))
    rt.submit(number, heddle.write(buffer[key]), -3, 2.0, 4)
    indices = np.indices(expected[key].shape)[::-1]
    expected[key] = 1 + 2 * sum(10**axis * index for axis, index in enumerate(indices))
    assert_array_equal(buffer.numpy(), expected)


def test_a_replay_gives_its_numbers(rt, number):
    def step(x, factor):
        rt.submit(number, heddle.write(x), 0, factor, 1)

    graph = rt.record(step, rt.zeros(3, np.float32), np.float32)
    for factor in (2, 5):
        graph.replay(x := rt.zeros(3, np.float32), factor)
        assert_array_equal(x.numpy(), 1 + factor * np.arange(3))


def test_mistakes_are_refused(rt, number):
    x = rt.zeros((2, 2), np.float32)
    for arguments, words in [
        ((heddle.write(rt.zeros(2)), 0, 1, 1), "float64 have 8"),
        ((heddle.write(rt.zeros(2, x.dtype.newbyteorder())), 0, 1, 1), "byte order"),
        ((heddle.write(rt.zeros(4, bool)), 0, 1, 1), "bool have 1"),
        ((heddle.write(x.T), 0, 1, 1), "transposed"),
        ((heddle.write(x), 0, 1), r"takes \(int8, float32, uint16\)"),
        ((heddle.write(x), 128, 1, 1), "takes"),
        ((heddle.read(x), 0, 1, 1), "HD_OUT"),
        ((0, 1, 1), "has 0 uses"),
    ]:
        with pytest.raises(heddle.InvalidError, match=words):
            rt.submit(number, *arguments)
    with pytest.raises(heddle.InvalidError, match="12 bytes of arguments"):
        rt.compile(SOURCE, args=[np.float32])
    with pytest.raises(heddle.TaskError, match="nothing to do") as caught:
        rt.submit(number, heddle.write(x), 0, 1, 0).wait()
    assert (caught.value.kernel, caught.value.file) == ("number", __file__)


def test_wrong_source_is_refused_with_its_place(rt, tmp_path):
    file = tmp_path / "wrong.hdk"
    file.write_text("\nHD_KERNEL(wrong, 1) { goto away; }")
    with pytest.raises(heddle.InvalidError, match="wrong.hdk:2"):
        rt.compile(file)


def test_a_queued_device_runs_it_in_groups():
    if not list(heddle.prefix.rglob("heddle-device-opencl.so")):
        pytest.skip("the opencl device was not built")
    try:
        rt = heddle.Runtime(devices="opencl")
    except heddle.UnavailableError as error:
        pytest.skip(str(error))
    with rt:
        number, x = rt.compile(SOURCE, args=ARGS, groups=5), rt.zeros((2, 2), np.float32)
        rt.submit(number, heddle.write(x), 0, 1, 1)
        assert_array_equal(x.numpy(), [[1, 2], [11, 12]])
        with pytest.raises(heddle.TaskError, match="in 4 groups"):
            rt.submit(number, heddle.write(x), 0, 1, 0).wait()
        with pytest.raises(heddle.InvalidError, match="opencl0"):
            rt.submit(int)
