import functools
import gc
import random
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import heddle


def mix(target, source, factor):
    target[...] = (target * factor + source.sum()) % 1009


def add(x, amount):
    x += amount


def test_the_result_is_that_of_the_serial_order(any_rt):
    chance = random.Random(2)
    expected = np.arange(64).reshape(8, 8)
    buffer = any_rt.wrap(expected.copy())
    for factor in range(300):
        target, source = (
            tuple(slice(*sorted(chance.sample(range(9), 2))) for _ in range(2)) for _ in range(2)
        )
        mix(expected[target], expected[source], factor)
        any_rt.submit(mix, heddle.readwrite(buffer[target]), heddle.read(buffer[source]), factor)
    assert_array_equal(buffer.unwrap(), expected)


def test_arguments_and_results_are_any_objects(rt):
    marker = object()
    assert rt.submit(lambda *given: given, marker, [1]).wait() == (marker, [1])
    assert rt.submit(functools.partial(int, base=2), "11").wait() == 3


def test_a_full_window_holds_the_submitter_and_loses_nothing():
    for scheduler in ("ws", "debug"):
        with heddle.Runtime(scheduler=scheduler, set={"runtime.window": 4}) as rt:
            count = rt.zeros((), int)
            for _ in range(500):
                rt.submit(add, heddle.readwrite(count), 1)
            assert count.numpy() == 500


def test_commuting_tasks_overtake_each_other(rt, blockade):
    total, late = rt.zeros(1), rt.zeros(1)
    blockade.begin(rt, heddle.write(late))
    rt.submit(lambda x, _: add(x, 1), heddle.commute(total), heddle.read(late))
    rt.submit(add, heddle.commute(total), 2).wait()
    rt.submit(len, heddle.untracked(late)).wait()
    blockade.lift()
    assert total.numpy() == 3


def test_reductions_fold_private_copies_into_the_region(any_rt):
    array = np.ones((4, 4))
    buffer = any_rt.wrap(array)
    step = np.arange(6).reshape(2, 3)
    for i in range(10):
        any_rt.submit(add, heddle.reduce(buffer[:3, 1:3].T), step, blocks=2)
        any_rt.submit(
            lambda x, value: np.maximum(x, value, out=x),
            heddle.reduce(buffer[3], np.maximum, -np.inf),
            [-i, i, 0, 2],
        )
    buffer.unwrap()
    assert_array_equal(array[:3, 1:3].T, 1 + 20 * step)
    assert_array_equal(array[3], [1, 9, 1, 2])
    with pytest.raises(heddle.InvalidError, match="no identity"):
        heddle.reduce(any_rt.zeros(1), np.maximum)


def test_after_orders_tasks_that_share_no_data(rt, blockade):
    first = blockade.begin(rt)
    second = rt.submit(int, after=first)
    third = rt.submit(int, after=[first, second])
    free = rt.submit(int)
    assert rt.wait_any([third, second, free]) is free
    with pytest.raises(heddle.TimeoutError, match="has not finished"):
        rt.wait([second], timeout=0.01)
    with pytest.raises(heddle.TimeoutError):
        rt.wait_any([second], timeout=0)
    assert not second.done()
    assert "Blockade" in rt.dump()
    blockade.lift()
    rt.wait([third])
    assert second.done()


def test_priority_reaches_the_scheduler(blockade):
    order = []
    with heddle.Runtime(scheduler="prio", set={"cpu.workers": 1}) as rt:
        blockade.begin(rt)
        rt.submit(order.append, 1, priority=1)
        with rt.defaults(priority=3):
            rt.submit(order.append, 3)
            rt.submit(order.append, 2, priority=2)
        blockade.lift()
    assert order == [3, 2, 1]


def test_blocks_share_the_operands(rt):
    def mark(x):
        call = heddle.current_call()
        x[call.block] = call.block + call.blocks

    marks = rt.zeros(5, int)
    rt.submit(mark, heddle.write(marks), blocks=5)
    assert_array_equal(marks.numpy(), [5, 6, 7, 8, 9])
    with pytest.raises(heddle.InvalidError, match="0 blocks"):
        rt.submit(int, blocks=0)


def test_placement(rt):
    def worker():
        return heddle.current_call().worker

    assert rt.workers == (heddle.Worker("cpu0", "cpu", "core"),) * 2
    assert [rt.submit(worker, on=index).wait() for index in (0, 1, 1, 0)] == [0, 1, 1, 0]
    with rt.defaults(on=1):
        assert {rt.submit(worker).wait() for _ in range(10)} == {1}
    rt.wait([rt.submit(int, on="cpu"), rt.submit(int, on="cpu0")])
    for nowhere in ("cuda", 2, -1):
        with pytest.raises(heddle.InvalidError, match=str(nowhere)):
            rt.submit(int, on=nowhere)


def test_a_shut_gate_elides_the_task(rt):
    gates, total, unwritten = rt.wrap(np.array([0, 1])), rt.zeros(1), rt.zeros(1)
    rt.submit(add, heddle.readwrite(total), 1, gate=gates[0])
    rt.submit(add, heddle.readwrite(total), 2, gate=gates[1])
    rt.submit(add, heddle.write(unwritten), 1, gate=gates[0]).wait()
    assert total.numpy() == 2
    with pytest.raises(heddle.ElidedError):
        unwritten.numpy()


def test_cancelling_stops_a_pending_task_and_tells_a_running_one(rt):
    started, ran = threading.Event(), []

    def poll():
        started.set()
        while not heddle.current_call().cancelled:
            started.wait()
        raise heddle.CancelledError

    running = rt.submit(poll)
    pending = rt.submit(ran.append, 1, after=running)
    started.wait()
    pending.cancel()
    running.cancel()
    for task in (running, pending):
        with pytest.raises(heddle.CancelledError):
            task.wait()
    assert not ran


def test_children_take_their_parents_place():
    def total(_, depth):
        call = heddle.current_call()
        (region,) = call.regions
        if len(region) == 1:
            return float(region.numpy()[0])
        middle = len(region) // 2
        parts = (region[:middle], region[middle:])
        children = [call.runtime.submit(total, heddle.read(part), depth + 1) for part in parts]
        return sum(child.wait() for child in children)

    with heddle.Runtime(set={"cpu.workers": 1}) as rt:
        assert rt.submit(total, heddle.read(rt.wrap(np.arange(32.0))), 0).wait() == 496


def test_a_kernel_may_make_buffers_and_use_operators(any_rt):
    def square(x):
        own = any_rt.wrap(x.copy())
        heddle.ops.multiply(own, own, out=own)
        any_rt.wait()
        return own.unwrap().sum(), any_rt.zeros(2)

    buffer = any_rt.wrap(np.arange(4, dtype=np.float32))
    for task in [any_rt.submit(square, heddle.read(buffer)) for _ in range(50)]:
        result, made = task.wait()
        assert result == 14
        assert made.numpy().shape == (2,)


def test_a_child_cannot_exceed_its_parent_and_a_call_ends_with_its_kernel(rt):
    buffer = rt.zeros(4)
    task = rt.submit(lambda _: rt.submit(add, heddle.write(buffer), 1), heddle.read(buffer))
    with pytest.raises(heddle.TaskError, match="declared only for reading"):
        task.wait()
    call, regions = rt.submit(
        lambda _: (heddle.current_call(), heddle.current_call().regions), heddle.read(buffer)
    ).wait()
    for mistake in (lambda: call.block, regions[0].numpy, heddle.current_call):
        with pytest.raises(heddle.InvalidError, match="kernel"):
            mistake()


def test_a_kernel_that_waits_for_an_event_frees_its_worker():
    with heddle.Runtime(set={"cpu.workers": 1}) as rt:
        ready, broken = rt.event(), rt.event("download")
        waiter = rt.submit(ready.wait)
        rt.submit(ready.set)
        waiter.wait()
        ready.fail("too late to count")
        ready.wait()
        broken.fail("no route")
        with pytest.raises(heddle.TaskError, match="no route"):
            broken.wait()


def test_a_scope_waits_for_its_own_tasks(rt, blockade):
    blockade.begin(rt)
    with rt.scope():
        inside = [rt.submit(int) for _ in range(20)]
    assert all(task.done() for task in inside)
    with pytest.raises(heddle.TaskError, match="ZeroDivision"), rt.scope():
        rt.submit(divmod, 1, 0)
    with pytest.raises(KeyError), rt.scope():
        stuck = rt.submit(rt.event().wait)
        raise KeyError
    assert stuck.done()
    with rt.scope() as scope:
        scope.cancel()
        late = rt.submit(int)
    with pytest.raises(heddle.CancelledError):
        late.wait()
    with pytest.raises(heddle.InvalidError, match="own `with` block"):
        scope.wait()
    blockade.lift()


def test_any_thread_may_submit(rt):
    count = rt.zeros((), int)

    def work(_):
        for _ in range(100):
            rt.submit(add, heddle.readwrite(count), 1)
            heddle.ops.exp(rt.zeros(2, np.float32))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert count.numpy() == 400


@pytest.mark.parametrize("fate", ["runs", "has blocks", "is skipped", "fails", "is refused"])
def test_arguments_are_let_go(rt, fate):
    class Argument:
        def use(self):
            return 1 / (fate != "fails")

    argument = Argument()
    watched = weakref.ref(argument)
    options = {
        "has blocks": {"blocks": 2},
        "is skipped": {"gate": rt.zeros(1)},
        "is refused": {"on": "cuda"},
    }
    try:
        rt.submit(Argument.use, argument, **options.get(fate, {}))
        rt.wait()
    except heddle.Error:
        assert fate in ("fails", "is refused")
    del argument
    gc.collect()
    assert watched() is None


def test_skipped_tasks_do_not_pile_up_without_a_wait_for_all(rt):
    argument, shut = np.ones(1), rt.zeros(1)
    watched = weakref.ref(argument)
    rt.submit(len, argument, gate=shut).wait()
    del argument
    for _ in range(20000):
        if watched() is None:
            return
        rt.submit(int)
    pytest.fail("the argument was kept")


def test_handles_of_another_runtime_are_refused(rt):
    with heddle.Runtime() as other:
        task, buffer = other.submit(int), other.zeros(1)
    for mistake in (
        lambda: rt.submit(int, after=task),
        lambda: rt.wait([task]),
        lambda: rt.submit(len, heddle.read(buffer)),
        lambda: rt.submit(int, gate=buffer),
        lambda: rt.record(len, buffer),
    ):
        with pytest.raises(heddle.InvalidError, match="another runtime"):
            mistake()
