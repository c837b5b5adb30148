"""Signals, threads, closing, the interpreter's exit and fork."""

import contextlib
import gc
import itertools
import os
import signal
import subprocess
import threading
import time

import numpy as np
import pytest

import heddle
from heddle import autodiff, ops


@contextlib.contextmanager
def signal_soon(number=signal.SIGINT):
    """It comes from another thread, so the wait must also have released the GIL."""
    timer = threading.Timer(0.02, os.kill, (os.getpid(), number))
    timer.start()
    try:
        yield
    finally:
        timer.join()


def fill_window(rt, buffer):
    for _ in range(100):
        rt.submit(len, heddle.read(buffer))


def wait_in_scope(rt, buffer):
    with rt.scope():
        rt.submit(len, heddle.read(buffer))


WAITS = {
    "task": lambda rt, buffer: rt.submit(len, heddle.read(buffer)).wait(),
    "timed": lambda rt, buffer: rt.wait(timeout=1000),
    "all": lambda rt, buffer: rt.wait(),
    "any": lambda rt, buffer: rt.wait_any([rt.event()]),
    "scope": wait_in_scope,
    "acquire": lambda rt, buffer: buffer.numpy(),
    "unwrap": lambda rt, buffer: buffer.unwrap(),
    "window": fill_window,
    "window of operators": lambda rt, buffer: [ops.exp(buffer) for _ in range(100)],
}


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_ends_any_wait_and_cancels(wait, blockade):
    ran = []
    with heddle.Runtime(set={"runtime.window": 8}) as rt:
        buffer = rt.zeros(1, np.float32)
        running = blockade.begin(rt, heddle.write(buffer))
        pending = rt.submit(ran.append, 1, after=running)
        with pytest.raises(KeyboardInterrupt), signal_soon():
            WAITS[wait](rt, buffer)
        assert not running.done()
        blockade.lift()
        with pytest.raises(heddle.CancelledError):
            pending.wait()
        assert rt.submit(int, "7").wait() == 7
    assert not ran


def test_ctrl_c_in_a_close_cancels_and_still_closes():
    rt, ran = heddle.Runtime(), []
    rt.submit(ran.append, 1, after=rt.submit(rt.event().wait))
    with pytest.raises(KeyboardInterrupt), signal_soon():
        rt.close()
    assert rt.closed
    assert not ran


def test_other_handlers_run_in_a_wait_and_cancel_nothing(rt):
    event = rt.event()
    task = rt.submit(event.wait)
    try:
        signal.signal(signal.SIGUSR1, lambda *_: rt.close())
        with pytest.raises(heddle.InvalidError, match="within a call"), signal_soon(signal.SIGUSR1):
            task.wait()
        signal.signal(signal.SIGUSR1, lambda *_: event.set())
        with signal_soon(signal.SIGUSR1):
            task.wait()
    finally:
        signal.signal(signal.SIGUSR1, signal.SIG_DFL)


def test_a_kernels_subprocess_gets_signals(rt):
    with rt.submit(subprocess.Popen, ["sleep", "5"]).wait() as child:
        child.terminate()
    assert child.returncode == -signal.SIGTERM


def make_one_of_each(rt):
    buffer = rt.zeros(2, np.float32)
    graph = rt.record(lambda x: rt.submit(len, heddle.read(ops.exp(x))), buffer)
    tape = autodiff.Tape(rt)
    return [buffer, graph, tape, tape.constant(buffer) * 2, graph.replay(buffer), rt.event()]


def test_nothing_works_after_a_close():
    with heddle.Runtime() as rt:
        buffer, graph, tape, variable, task, event = make_one_of_each(rt)
        access, scope = buffer.acquire(), rt.scope()
        view = access.__enter__()
        scope.__enter__()
        with pytest.raises(heddle.TaskError, match="may not close"):
            rt.submit(rt.close).wait()
    rt.close()
    assert view.sum() == 0
    access.__exit__(None, None, None)
    for use in (
        lambda: scope.__exit__(None, None, None),
        lambda: rt.submit(int),
        lambda: rt.submit(len, heddle.reduce(buffer[1:])),
        lambda: rt.zeros(1),
        lambda: rt.compile("HD_KERNEL(a, 1) {}"),
        lambda: rt.record(int),
        lambda: ops.exp(buffer),
        lambda: graph.replay(buffer),
        lambda: variable + 1,
        lambda: tape.memory,
        *(rt.wait, rt.cancel, rt.event, rt.dump, rt.__enter__, buffer.numpy, buffer.unwrap),
        *(graph.graphviz, tape.reset, variable.value, task.wait, task.done, task.cancel, event.set),
    ):
        with pytest.raises(heddle.ClosedError):
            use()


def test_objects_may_be_collected_in_any_order():
    for order in list(itertools.permutations(range(7)))[::100]:
        rt = heddle.Runtime(set={"cpu.workers": 1})
        objects = [*make_one_of_each(rt), None]
        task = objects[4]
        for index in order:
            objects[index] = None
            gc.collect(0)
            if index == 6:
                task.wait()
                rt.close()
            elif not rt.closed:
                rt.wait(timeout=60)
    assert not [each for each in gc.get_objects() if isinstance(each, heddle.Graph)]


@pytest.mark.parametrize("attempt", range(5))
def test_a_close_ends_other_threads_calls(attempt):
    rt, outcomes = heddle.Runtime(), []
    buffer, event = rt.zeros(4, np.float32), rt.event()
    started = threading.Barrier(5)

    def repeat(action):
        started.wait()
        try:
            while True:
                action()
        except heddle.Error as error:
            outcomes.append(type(error))

    actions = (event.wait, lambda: rt.submit(int), lambda: ops.exp(buffer), buffer.numpy)
    threads = [threading.Thread(target=repeat, args=(action,)) for action in actions]
    for thread in threads:
        thread.start()
    started.wait()
    rt.submit(int).wait()
    rt.close()
    for thread in threads:
        thread.join()
    assert outcomes == [heddle.ClosedError] * 4


def test_a_close_releases_an_access_that_its_thread_no_longer_can():
    rt, held = heddle.Runtime(), threading.Event()
    buffer = rt.zeros(1)

    def hold_until_refused():
        in_a_call = rt._core.context().lock  # so that the close goes on only after the block
        with in_a_call, buffer.acquire(), contextlib.suppress(heddle.ClosedError, TimeoutError):
            held.set()
            rt.event().wait(2)

    def start_holder():
        """It comes after the close has listed the tasks to wait for."""
        holder.start()
        held.wait()

    holder = threading.Thread(target=hold_until_refused)
    rt.submit(start_holder, after=rt.submit(time.sleep, 0.02))
    rt.close()
    holder.join()
    assert rt.closed


def test_the_exit_finishes_the_tasks_of_an_open_runtime(script):
    done = script("""
        rt = heddle.Runtime()
        threading.Thread(target=rt.event().wait, daemon=True).start()
        count = rt.zeros(1)
        held = count.acquire("readwrite")
        held.__enter__()
        for _ in range(500):
            rt.submit(lambda x: x.__iadd__(1), heddle.readwrite(count))
        rt.submit(print, heddle.read(count))
        rt.submit(divmod, 1, 0)
        rt.submit(rt.event().wait)
    """)
    assert done.stdout == "[500.]\n"
    assert "left open has failed" in done.stderr
    assert "ZeroDivisionError" in done.stderr


def test_an_exit_by_an_exception_cancels_them(script):
    done = script(
        """
        def poll():
            while not heddle.current_call().cancelled:
                time.sleep(0.001)

        rt = heddle.Runtime()
        rt.submit(print, "ran", after=rt.submit(poll))
        raise KeyError
        """,
        status=1,
    )
    assert not done.stdout
    assert done.stderr.endswith("KeyError\n")


def test_more_ctrl_cs_give_up_on_a_kernel_that_never_returns(script):
    script(
        """
        def interrupt_for_ever(x):
            while True:
                time.sleep(0.15)
                x += 1
                os.kill(os.getpid(), signal.SIGINT)

        with heddle.Runtime() as rt:
            rt.submit(interrupt_for_ever, heddle.readwrite(rt.zeros(1 << 18))).wait()
        """,
        status=-signal.SIGINT,
    )


def test_a_forked_child_is_refused_and_may_open_its_own(script):
    done = script("""
        rt, go_on = heddle.Runtime(), threading.Event()
        with rt:
            buffer = rt.zeros(1, np.float32)
            running = rt.submit(lambda x: go_on.wait() and x.fill(5), heddle.write(buffer))
            if os.fork() == 0:
                for use in (running.wait, buffer.numpy, lambda: rt.submit(int), rt.event):
                    try:
                        use()
                    except heddle.ForkedError:
                        print("refused")
                del buffer, running
                with heddle.Runtime() as own:
                    print(heddle.ops.exp(own.zeros(1, np.float32)).numpy(), own.submit(int).wait())
                sys.exit()
            print(os.wait()[1])
            go_on.set()
            print(buffer.numpy())
    """)
    assert done.stdout == "refused\n" * 4 + "[1.] 0\n0\n[5.]\n"
