"""Times one way to run empty tasks from Python: python_submit.py CASE TASKS"""

import json
import sys
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import heddle

SOURCE = "HD_KERNEL(touch, 1) { HD_OUT(float, x, 0); HD_THREADS(t) { x[t] += 1.0f; } }"
BATCH = 1024  # as many as a runtime's window holds


def nothing(*_: object) -> None:
    pass


def on_pool(pool: ThreadPoolExecutor) -> Callable[[int], None]:
    def run(tasks: int) -> None:
        for _ in range(tasks // BATCH):
            futures = [pool.submit(nothing) for _ in range(BATCH)]
            deque((future.result() for future in reversed(futures)), 0)

    return run


def on_runtime(rt: heddle.Runtime, case: str) -> Callable[[int], None]:
    x = rt.zeros((64, 1), np.float32)
    portable, rows = rt.compile(SOURCE), list(x)
    step: Callable[[int], object] = {
        "function": lambda _: rt.submit(nothing),
        "operand": lambda i: rt.submit(nothing, heddle.readwrite(rows[i % 64])),
        "slice": lambda i: rt.submit(nothing, heddle.readwrite(x[i % 64, :1])),
        "portable": lambda i: rt.submit(portable, heddle.readwrite(rows[i % 64])),
        "operator": lambda i: heddle.ops.abs(rows[i % 64], out=rows[i % 64]),
    }[case]

    def run(tasks: int) -> None:
        deque(map(step, range(tasks)), 0)
        rt.wait()

    return run


def main(case: str, tasks: int) -> None:
    with heddle.Runtime() as rt, ThreadPoolExecutor(len(rt.workers)) as pool:
        run = on_pool(pool) if case == "pool" else on_runtime(rt, case)
        run(BATCH)
        before = time.perf_counter_ns(), time.process_time_ns()
        run(tasks)
        wall, processor = time.perf_counter_ns() - before[0], time.process_time_ns() - before[1]
    print(json.dumps({"task_ns": wall / tasks, "processor_ns": processor / tasks}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
