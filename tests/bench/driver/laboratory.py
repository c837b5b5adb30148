"""Measures the simulator's speed and accuracy, and the schedulers against each other."""

import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from report import Target, amount, note, print_table
from runner import EXAMPLES, PROGRAMS, BenchError, Command, Runner

HEDDLE = "./heddle"
CHOLESKY = EXAMPLES / "cholesky"
SCHEDULERS = ("ws", "fifo", "prio", "numa", "heft")
MACHINES = (("--workers", "64"), *(("--machine", name) for name in ("gpu4", "gpu8", "ascend-a2")))
# Tiles on a side that give 1,004,731 and 10,039,316 tasks.
MILLION, TEN_MILLION = 181, 391
SMALL_TILE = 512
# Order 98,304: 39 GB in the lower half, in tiles large enough for a GPU to reach its full rate.
GPU_TILES, GPU_TILE = 48, 2048
REAL_ORDER = "4096"


@dataclass(frozen=True)
class Cost:
    """Of one whole `heddle sim`, from loading the graph to printing the result."""

    seconds: float
    megabytes: float
    tasks: int


def present() -> list[str]:
    found = [
        name for name in SCHEDULERS if Path(f".libs/heddle/heddle-scheduler-{name}.so").exists()
    ]
    for name in sorted(set(SCHEDULERS) - set(found)):
        note(f"skipping {name}, since that scheduler was not built")
    return found


def cholesky_graph(runner: Runner, tiles: int, tile: int) -> Path:
    path = runner.scratch / f"cholesky-{tiles}-{tile}.record"
    words = (str(PROGRAMS / "cholesky-graph"), str(tiles), str(tile), str(path))
    if subprocess.run(words, env=runner.environment(Command(words)), check=False).returncode:
        raise BenchError(f"{path.name} could not be written")
    return path


def simulation(graph: Path, *options: str) -> Command:
    return Command((HEDDLE, "sim", str(graph), "--json", *options))


def cost_of(runner: Runner, command: Command) -> Cost:
    """The memory is the peak of the largest process, which has inherited the graph."""
    start = time.monotonic()
    environment = runner.environment(command)
    with subprocess.Popen(command.words, env=environment, stdout=subprocess.PIPE) as process:
        output = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.monotonic() - start
    if process.returncode:
        raise BenchError(f"{' '.join(command.words)}: status {process.returncode}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(seconds, usage.ru_maxrss * unit / 1e6, json.loads(output)["tasks"])


def speed(runner: Runner) -> list[Target]:
    """Ten million tasks run once each, and on the first two machines only."""
    schedulers = present()
    small, large = (cholesky_graph(runner, tiles, SMALL_TILE) for tiles in (MILLION, TEN_MILLION))
    rows, seconds = [], []
    time_growth: list[list[float]] = []
    memory_growth: list[list[float]] = []
    for machine in MACHINES:
        for name in schedulers:
            command = simulation(small, *machine, "--scheduler", name)
            costs = [cost_of(runner, command) for _ in range(min(runner.repeats, 3))]
            one = sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]
            seconds.append(one.seconds)
            row = [f"{name}, {' '.join(machine)}", amount(one.seconds), amount(one.megabytes)]
            if machine not in MACHINES[:2]:
                rows.append([*row, "-", "-"])
                continue
            ten = cost_of(runner, simulation(large, *machine, "--scheduler", name))
            rows.append([*row, amount(ten.seconds), amount(ten.megabytes)])
            for growth, key in ((time_growth, "seconds"), (memory_growth, "megabytes")):
                growth.append([1e6 * getattr(cost, key) / cost.tasks for cost in (ten, one)])
    large.unlink()
    print_table(("Simulating Cholesky", "1M tasks, s", "MB", "10M tasks, s", "MB"), rows)
    ten_time, one_time = max(time_growth, key=lambda pair: pair[0] / pair[1])
    ten_memory, one_memory = max(memory_growth, key=lambda pair: pair[0] / pair[1])
    return [
        Target("simulating a million tasks, slowest", "s", max(seconds), 3),
        Target("simulator's time per million, 10M against 1M, worst", "s", ten_time, one_time, 1.5),
        Target("its memory per million, likewise", "MB", ten_memory, one_memory, 1.1),
    ]


def real_cholesky(scheduler: str, rest: str = "") -> Command:
    words = (str(CHOLESKY), "--size", REAL_ORDER, "--json")
    return Command(words, f'scheduler = "{scheduler}"; {rest}')


def accuracy(runner: Runner) -> list[Target]:
    """Each prediction is for the run that was recorded, against the program's own clock."""
    record = runner.scratch / "real.record"
    recorder = f'profilers = {{ plugin = "record"; output = {json.dumps(str(record))}; }};'
    rows, errors = [], []
    for name in present():
        pairs = []
        for _ in range(runner.repeats):
            real = runner.run(real_cholesky(name, recorder))["seconds"]
            result = runner.run(simulation(record, "--scheduler", name))["results"][0]
            pairs.append((1e3 * result["makespan"], 1e3 * real))
        misses = [100 * abs(simulated / real - 1) for simulated, real in pairs]
        errors += misses
        medians = (statistics.median(column) for column in (*zip(*pairs, strict=True), misses))
        rows.append([name, *map(amount, medians), amount(max(misses))])
    title = f"Cholesky {REAL_ORDER}, recorded"
    print_table((title, "simulated, ms", "real, ms", "error, %", "worst, %"), rows)
    return [Target("error of the simulated Cholesky, worst", "%", max(errors), 10)]


def gpu_node(runner: Runner) -> list[Target]:
    graph = cholesky_graph(runner, GPU_TILES, GPU_TILE)
    output = runner.run(simulation(graph, "--machine", "gpu4"))
    results: dict[str, Any] = {result["scheduler"]: result for result in output["results"]}
    rows = [
        [name, amount(each["makespan"]), amount(each["ratio"]), amount(each["bytes_moved"] / 1e9)]
        for name, each in results.items()
    ]
    title = f"Cholesky {GPU_TILES * GPU_TILE} on gpu4, simulated"
    print_table((title, "makespan, s", "to bound", "GB moved"), rows)
    heft = results["heft"]["makespan"] if "heft" in results else None
    return [
        Target("heft on gpu4, against the lower bound", "s", heft, output["lower_bound"], 1.15),
        *(
            Target(f"heft on gpu4, against {name}", "s", heft, results[name]["makespan"], 0.9)
            for name in ("fifo", "ws")
        ),
    ]


def real_cores(runner: Runner) -> list[Target]:
    results = runner.interleave({name: real_cholesky(name) for name in present()})
    rows = [[name, *runs.spread("gflops")] for name, runs in results.items()]
    print_table((f"Cholesky {REAL_ORDER}, on real cores", "GFLOP/s", "range"), rows)
    prio = results["prio"].median("gflops") if "prio" in results else None
    name = f"Cholesky {REAL_ORDER}, prio against ws"
    return [Target(name, "GFLOP/s", prio, results["ws"].median("gflops"), at_least=True)]
