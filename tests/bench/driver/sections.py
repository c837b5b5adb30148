"""The sections of the benchmark. Each prints its tables and returns its targets."""

import functools
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import allreduce
import gemm
import laboratory
import llm
import opencl
import peers
import python_tasks
import ranks
import rebinding
import report_page
import sealing
import training
from grain import FINALISTS, find_crossings
from report import Target, amount, note, print_table
from runner import EXAMPLES, PROGRAMS, Command, Runner, Runtime, Samples, Variant

PATTERNS = ("independent", "chain", "stencil", "fan-out")
SCHEDULERS = ("ws", "fifo", "debug")
TASKS = PROGRAMS / "tasks"
GUEST = str(PROGRAMS / "guest")
CHOLESKY = EXAMPLES / "cholesky"

HEDDLE = Runtime("Heddle", "heddle", (Variant(TASKS),))
REPLAY = Runtime("Heddle, replay", "heddle-graph", (Variant(TASKS, ("replay",)),))
OWN_RUNTIMES = (HEDDLE, REPLAY)
LARGE_GRAPH_TASKS = 262_144


@dataclass(frozen=True)
class Rivalry:
    """The best runtime of the family `own` may take `limit` times what the best of `rival` does."""

    own: str
    rival: str
    label: str
    limit: float

    def target(self, what: str, figures: dict[Runtime, float]) -> Target:
        def best(family: str) -> float | None:
            return min((figures[each] for each in figures if each.family == family), default=None)

        name = f"{what}, against {self.label}"
        return Target(name, "ns", best(self.own), best(self.rival), self.limit)


REPLAY_RIVALRY = Rivalry("heddle-graph", "taskflow-graph", "Taskflow's graph", 0.6)
OVERHEAD_RIVALRIES = (
    Rivalry("heddle", "openmp", "the fastest OpenMP", 0.33),
    Rivalry("heddle", "taskflow", "Taskflow", 0.8),
    REPLAY_RIVALRY,
)
GRAIN_RIVALRIES = (
    Rivalry("heddle", "taskflow", "Taskflow", 1.0),
    Rivalry("heddle-graph", "taskflow-graph", "Taskflow's graph", 1.0),
    Rivalry("heddle-graph", "tbb-graph", "oneTBB's graph", 1.0),
)


@dataclass
class Bench:
    runner: Runner
    peer_names: Sequence[str]
    patterns: Sequence[str]
    models: Sequence[str]
    quick: bool

    @functools.cached_property
    def runtimes(self) -> list[Runtime]:
        return [*OWN_RUNTIMES, *peers.find(self.peer_names)]


def fastest_variants(runner: Runner, runtime: Runtime, pattern: str) -> Iterable[Variant]:
    """Short trials leave only the best variants to be measured in full. Noise only slows."""
    if len(runtime.variants) <= FINALISTS:
        return runtime.variants
    commands = {each: each.command(pattern, runtime.tasks // 10) for each in runtime.variants}
    trials = runner.interleave(commands, min(runner.repeats, 4))
    return sorted(trials, key=lambda each: min(trials[each].values("task_ns")))[:FINALISTS]


def time_pattern(
    runner: Runner, runtimes: Sequence[Runtime], pattern: str
) -> dict[Runtime, tuple[Variant, Samples]]:
    commands = {
        (runtime, variant): variant.command(pattern, runtime.tasks)
        for runtime in runtimes
        for variant in fastest_variants(runner, runtime, pattern)
    }
    results = runner.interleave(commands)
    best: dict[Runtime, tuple[Variant, Samples]] = {}
    for runtime, variant in sorted(results, key=lambda key: results[key].median("task_ns")):
        best.setdefault(runtime, (variant, results[runtime, variant]))
    return best


def compare_empty_tasks(
    bench: Bench, runtimes: Sequence[Runtime], rivalries: Sequence[Rivalry], remark: str = ""
) -> list[Target]:
    targets = []
    for pattern in bench.patterns:
        best = time_pattern(bench.runner, runtimes, pattern)
        rows = []
        for runtime in runtimes:
            variant, runs = best[runtime]
            shares = runs.shares("task_ns")
            rows.append([runtime.name, *runs.spread("task_ns"), shares, str(variant)])
        what = pattern + remark
        print_table((f"Empty tasks: {what}", "ns", "range", "% by thread", "variant"), rows)
        times = {runtime: runs.median("task_ns") for runtime, (_, runs) in best.items()}
        targets += [rivalry.target(what, times) for rivalry in rivalries]
    return targets


def overhead(bench: Bench) -> list[Target]:
    return compare_empty_tasks(bench, bench.runtimes, OVERHEAD_RIVALRIES)


def with_large_graph(runtime: Runtime) -> Runtime:
    variants = tuple(replace(each, words=(*each.words, "large")) for each in runtime.variants)
    return replace(runtime, variants=variants, tasks=20 * LARGE_GRAPH_TASKS)


def large_graphs(bench: Bench) -> list[Target]:
    runtimes = [with_large_graph(each) for each in bench.runtimes if each.family.endswith("-graph")]
    return compare_empty_tasks(bench, runtimes, [REPLAY_RIVALRY], f", {LARGE_GRAPH_TASKS} tasks")


def grain(bench: Bench) -> list[Target]:
    crossings = find_crossings(bench.runner, bench.runtimes)
    rows = [
        [runtime.name, amount(found.grain_ns), found.shares, str(found.variant)]
        if found
        else [runtime.name, "never", "-", "-"]
        for runtime, found in crossings.items()
    ]
    print_table(("Stencil task for 50% efficiency", "ns", "% by thread", "variant"), rows)
    grains = {runtime: found.grain_ns for runtime, found in crossings.items() if found}
    return [rivalry.target("50% grain", grains) for rivalry in GRAIN_RIVALRIES]


def tiles(bench: Bench) -> list[Target]:
    layouts = {"separate buffers": Variant(TASKS), "one buffer": Variant(TASKS, ("boxes",))}
    counts = (100, 10_000)
    commands = {
        (count, layout): variant.command(f"tiles-{count}", HEDDLE.tasks)
        for count in counts
        for layout, variant in layouts.items()
    }
    results = bench.runner.interleave(commands)
    rows = [[f"{n} tiles, {how}", *runs.spread("task_ns")] for (n, how), runs in results.items()]
    print_table(("Empty tasks on three tiles", "ns", "range"), rows)

    boxes = [results[count, "one buffer"].median("task_ns") for count in counts]
    apart = [results[count, "separate buffers"].median("task_ns") for count in counts]
    return [
        *(
            Target(f"{count} tiles, against separate buffers", "ns", figure, reference, 2)
            for count, figure, reference in zip(counts, boxes, apart, strict=True)
        ),
        Target("100 and 10000 tiles, slower against faster", "ns", max(boxes), min(boxes), 2),
    ]


def memory(bench: Bench) -> list[Target]:
    commands = {each: Variant(TASKS).command(each, 10_000_000) for each in bench.patterns}
    results = bench.runner.interleave(commands, repeats=1)
    peaks = {pattern: runs.median("peak_bytes") / 2**20 for pattern, runs in results.items()}
    rows = [[pattern, amount(peak)] for pattern, peak in peaks.items()]
    print_table(("Ten million tasks", "peak resident MiB"), rows)
    return [Target("ten million tasks, highest peak", "MiB", max(peaks.values()), 16)]


def idle(bench: Bench) -> list[Target]:
    modes = ("idle", "sleeping-task")
    commands = {
        (scheduler, mode): Command((GUEST, mode), config=f'scheduler = "{scheduler}";')
        for scheduler in SCHEDULERS
        for mode in modes
    }
    results = bench.runner.interleave(commands, repeats=1)
    loads = {key: runs.median("cpu_percent") for key, runs in results.items()}
    rows = [[each, *(amount(loads[each, mode]) for mode in modes)] for each in SCHEDULERS]
    print_table(("% of a core over 2 s", *modes), rows)
    return [Target("idle, highest load", "%", max(loads.values()), 1)]


def open_and_close(bench: Bench) -> list[Target]:
    runs = bench.runner.interleave({"open": Command((GUEST, "open"))})["open"]
    rows = [[f"{which} in a process", *runs.spread(f"{which}_ms")] for which in ("first", "second")]
    print_table(("Open and close", "ms", "range"), rows)
    return [Target("open and close, first in a process", "ms", runs.median("first_ms"), 5)]


def trace(bench: Bench) -> list[Target]:
    output = bench.runner.scratch / "trace.json"
    path = json.dumps(str(output), ensure_ascii=False)
    traced = Variant(TASKS, config=f'profilers = ( {{ plugin = "trace"; output = {path}; }} );')
    tasks = 500_000
    rows, targets = [], []
    for pattern in bench.patterns:
        results = bench.runner.interleave(
            {"off": Variant(TASKS).command(pattern, tasks), "on": traced.command(pattern, tasks)}
        )
        off, on = results["off"].median("task_ns"), results["on"].median("task_ns")
        writing = results["on"].median("shutdown_ns") - results["off"].median("shutdown_ns")
        figures = (off, on, on - off, writing, output.stat().st_size / tasks)
        rows.append([pattern, *map(amount, figures)])
        targets.append(Target(f"added by trace, {pattern}", "ns", on - off, 50))
    header = ("Trace, per task", "ns without", "ns with", "ns added", "ns at close", "bytes")
    print_table(header, rows)
    return targets


def cholesky(bench: Bench) -> list[Target]:
    order = "4096"
    if not CHOLESKY.exists():
        note("skipping cholesky, since that example was not built")
        return [Target(f"Cholesky {order}, against dpotrf", "GFLOP/s", None, None, at_least=True)]
    commands = {"Heddle": Command((str(CHOLESKY), "--size", order, "--json"))}
    try:
        program = str(peers.dpotrf())
        for half in ("lower", "upper"):
            for padding in ("0", "8", "72"):
                words = (program, order, half, padding)
                commands[f"dpotrf, {half}, padded by {padding}"] = Command(words)
    except peers.Absent as absent:
        note(f"skipping dpotrf, which needs {absent}")
    results = bench.runner.interleave(commands)
    rows = [[name, *runs.spread("gflops")] for name, runs in results.items()]
    print_table((f"Cholesky {order}", "GFLOP/s", "range"), rows)
    own, *others = (runs.median("gflops") for runs in results.values())
    best = max(others, default=None)
    return [Target(f"Cholesky {order}, against dpotrf", "GFLOP/s", own, best, at_least=True)]


SECTIONS: dict[str, Callable[[Bench], list[Target]]] = {
    "overhead": overhead,
    "large": large_graphs,
    "grain": grain,
    "rebinding": lambda bench: rebinding.measure(bench.runner),
    "python": lambda bench: python_tasks.measure(bench.runner),
    "sealing": lambda bench: sealing.measure(bench.runner),
    "tiles": tiles,
    "memory": memory,
    "idle": idle,
    "open": open_and_close,
    "trace": trace,
    "report": lambda bench: report_page.measure(bench.runner),
    "cholesky": cholesky,
    "ranks": lambda bench: ranks.measure(bench.runner),
    "allreduce": lambda bench: allreduce.measure(bench.runner),
    "sim-speed": lambda bench: laboratory.speed(bench.runner),
    "sim-accuracy": lambda bench: laboratory.accuracy(bench.runner),
    "heft": lambda bench: laboratory.gpu_node(bench.runner),
    "prio": lambda bench: laboratory.real_cores(bench.runner),
    "opencl": lambda bench: opencl.chain(bench.runner),
    "copies": lambda bench: opencl.copies(bench.runner),
    "pending": lambda bench: opencl.pending(bench.runner, SCHEDULERS),
    "gemm": lambda bench: gemm.measure(bench.runner, bench.quick),
    "llm": lambda bench: llm.measure(bench.runner, bench.models, bench.quick),
    "train": lambda bench: training.measure(bench.runner, bench.quick),
}
