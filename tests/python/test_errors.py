import gc
import inspect
import pickle
import traceback
import weakref

import numpy as np
import pytest

import heddle


def broken(*_):
    raise KeyError("it broke")


def this_line():
    return inspect.currentframe().f_back.f_lineno


def test_every_waiter_gets_the_first_cause(any_rt):
    first, second = any_rt.zeros(2), any_rt.zeros(2)
    task, line = any_rt.submit(broken, heddle.write(first)), this_line()
    skipped = any_rt.submit(np.copyto, heddle.write(second), heddle.read(first))
    any_rt.submit(divmod, 1, 0)
    for wait in (any_rt.wait, task.wait, skipped.wait, second.numpy, second.unwrap):
        with pytest.raises(heddle.TaskError, match="KeyError: 'it broke'") as caught:
            wait()
        error = caught.value
        assert (error.task, error.kernel, error.device) == (task.id, "broken", "cpu0")
        assert (error.file, error.line) == (__file__, line)
        assert isinstance(error.__cause__, KeyError)
        assert traceback.extract_tb(error.__cause__.__traceback__)[-1].name == "broken"
    assert vars(pickle.loads(pickle.dumps(error))) == vars(error)
    any_rt.submit(np.ndarray.fill, heddle.write(first), 3)
    assert first.numpy().sum() == 6


def test_a_childs_exception_is_at_the_end_of_the_chain(rt):
    with pytest.raises(heddle.TaskError) as caught:
        rt.submit(lambda: rt.submit(broken).wait()).wait()
    assert isinstance(caught.value.__cause__.__cause__, KeyError)
    with pytest.raises(heddle.TaskError) as caught:
        rt.submit(lambda: rt.submit(broken)).wait()
    assert caught.value.kernel == "broken"
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize(
    "error",
    [
        SystemExit(3),
        KeyboardInterrupt(),
        ValueError("%s\0\udc80\nmore"),
        SyntaxError("a", ("f", 1, 1, "x")),
    ],
)
def test_any_exception_only_fails_its_task(rt, error):
    def throw():
        raise error

    with pytest.raises(heddle.TaskError, match=type(error).__name__) as caught:
        rt.submit(throw).wait()
    assert caught.value.__cause__ is error


def test_a_reducer_that_raises_is_the_cause(rt):
    total = rt.zeros(1)
    rt.submit(len, heddle.reduce(total, broken, 0))
    with pytest.raises(heddle.TaskError) as caught:
        total.numpy()
    assert isinstance(caught.value.__cause__, KeyError)


def test_functions_that_would_not_run_are_refused(rt):
    async def later():
        pass

    def generate():
        yield

    for function in (later, generate):
        with pytest.raises(TypeError, match="would not run"):
            rt.submit(function)
    with pytest.raises(TypeError, match="not int"):
        rt.submit(3)
    with pytest.raises(heddle.TaskError, match="generator, which nothing runs"):
        rt.submit(lambda: generate()).wait()


def test_mistakes_that_would_give_wrong_results_are_refused(rt):
    x, counts = rt.zeros(2, np.float32), rt.zeros(2, np.uint8)
    variable = heddle.autodiff.Tape(rt).constant(x)
    graph = rt.record(lambda _: None, x)
    for mistake, words in [
        (lambda: rt.wrap(np.ma.array([1, 2], mask=[0, 1])), "mask"),
        (lambda: rt.submit(print, x), "would not order"),
        (lambda: np.sum([heddle.read(x)]), "argument of `submit`"),
        (lambda: rt.submit(int, scratch=8), "only portable"),
        (lambda: heddle.reduce(counts, np.minimum, np.inf), "cannot hold"),
        (lambda: heddle.reduce(counts, np.minimum, 1000), "cannot hold"),
        (lambda: heddle.reduce(x, np.add, [0, 0]), "one element"),
        (lambda: rt.record(print, np.float32(2)), "dtype of a number"),
        (lambda: rt.record(print, None), "dtype of a number"),
        (lambda: graph.replay(np.zeros(2, np.float32)), "wrap them"),
        (lambda: bool(variable), "truth"),
        (lambda: np.asarray(variable), "not an array"),
    ]:
        with pytest.raises((TypeError, heddle.InvalidError), match=words):
            mistake()
    heddle.reduce(counts, np.bitwise_and)


def test_closing_raises_a_failure_that_nothing_else_has():
    with pytest.raises(heddle.TaskError, match="it broke"), heddle.Runtime() as rt:
        rt.submit(broken)
    assert rt.closed
    with heddle.Runtime() as rt, pytest.raises(heddle.TaskError):
        rt.submit(broken).wait()


def test_a_known_failure_or_a_cancellation_hides_no_other():
    with pytest.raises(heddle.TaskError, match="ZeroDivision"), heddle.Runtime() as rt:
        with pytest.raises(heddle.TaskError):
            rt.submit(broken).wait()
        rt.submit(divmod, 1, 0)
    with pytest.raises(heddle.TaskError, match="gather"), heddle.Runtime() as rt:
        rt.submit(rt.event().wait).cancel()
        result = rt.wrap(np.zeros((1, 1), np.float32))
        heddle.ops.gather(rt.zeros((1, 1), np.float32), rt.wrap(np.int32([5])), out=result)
        del result


@pytest.mark.parametrize("waits_for_all", [False, True])
@pytest.mark.parametrize("kind", [heddle.CancelledError, heddle.TaskError])
def test_closing_finds_an_operators_failure_behind_a_known_one(kind, waits_for_all):
    rt = heddle.Runtime()
    first = rt.submit(rt.event().wait if kind is heddle.CancelledError else broken)
    if kind is heddle.CancelledError:
        first.cancel()
    for index in (5, 6):
        heddle.ops.gather(rt.zeros((1, 1), np.float32), rt.wrap(np.int32([index])))
    line = this_line() - 1
    for wait in [first.wait, rt.wait][: 1 + waits_for_all]:
        with pytest.raises(kind):
            wait()
    with pytest.raises(heddle.TaskError, match="gather.* 5") as caught:
        rt.close()
    assert (caught.value.file, caught.value.line) == (__file__, line)


def test_a_failure_that_only_a_kernel_has_caught_is_still_raised():
    def parent():
        with pytest.raises(heddle.TaskError):
            rt.submit(broken).wait()

    with pytest.raises(heddle.TaskError, match="it broke"), heddle.Runtime() as rt:
        rt.submit(parent)
    with heddle.Runtime() as rt:
        rt.submit(lambda: (rt.submit(broken), pytest.raises(heddle.TaskError, rt.wait))).wait()


def test_closing_raises_the_earliest_unheard_though_a_later_task_was_skipped_for_it():
    rt = heddle.Runtime()
    x = rt.zeros(1)
    known = rt.submit(divmod, 1, 0)
    rt.submit(broken, heddle.write(x))
    rt.submit(int, "later")
    rt.submit(print, heddle.read(x))
    pytest.raises(heddle.TaskError, known.wait)
    with pytest.raises(heddle.TaskError, match="it broke"):
        rt.close()


def test_closing_raises_a_second_failure_of_one_replay():
    def step(first, second):
        rt.submit(lambda _: 1 / 0, heddle.write(first))
        rt.submit(broken, heddle.write(second))

    rt = heddle.Runtime()
    first, second = rt.zeros(1), rt.zeros(1)
    rt.record(step, first, second).replay(first, second)
    with pytest.raises(heddle.TaskError, match="ZeroDivisionError"):
        first.numpy()
    with pytest.raises(heddle.TaskError, match="it broke") as caught:
        rt.close()
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize("in_replays", [False, True])
def test_old_exceptions_are_let_go(rt, in_replays):
    class Mine(Exception):
        pass

    alive = weakref.WeakSet()

    def throw():
        alive.add(error := Mine())
        raise error

    def submit_all(*_):
        for _ in range(1100):
            rt.submit(throw)

    x = rt.zeros(1)
    graph = rt.record(submit_all, x)
    for _ in range(3):
        (graph.replay if in_replays else submit_all)(x)
        with pytest.raises(heddle.TaskError) as caught:
            rt.wait()
        assert isinstance(caught.value.__cause__, Mine)
    gc.collect()
    assert len(alive) <= 1025


def test_an_exception_in_the_block_cancels_and_is_not_replaced():
    ran = []
    with pytest.raises(OSError, match="mine"), heddle.Runtime() as rt:
        rt.submit(broken)
        rt.submit(ran.append, 1, after=rt.submit(rt.event().wait))
        raise OSError("mine")
    assert rt.closed
    assert not ran


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"scheduler": "fofi"}, "fofi"),
        ({"set": {"cpu.wrokers": 2}}, 'did you mean "workers"'),
        ({"set": {"workers": 2}}, "PLUGIN.OPTION"),
        ({"config": "absent.conf"}, "absent.conf"),
    ],
)
def test_a_wrong_configuration_is_explained(options, words):
    with pytest.raises(heddle.ConfigError, match=words):
        heddle.Runtime(**options)


def test_overrides_apply_on_top_of_the_file(tmp_path):
    config, trace = tmp_path / "a.conf", tmp_path / "it's a trace.json"
    config.write_text('scheduler = "fifo"; devices = ({ plugin = "cpu"; workers = 3; });')
    settings = {"trace.output": trace, "runtime.check_access": True}
    with heddle.Runtime(config, profilers=["trace"], set=settings) as rt:
        assert (rt.scheduler, len(rt.workers)) == ("fifo", 3)
        array = np.zeros(2)
        task = rt.submit(lambda _: array.fill(1), heddle.write(rt.wrap(array)[:1]))
        with pytest.raises(heddle.TaskError, match="outside its regions"):
            task.wait()
    assert "<lambda>" in trace.read_text()
