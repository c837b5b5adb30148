"""Measures a step of `heddle run train` against PyTorch eager, from the same weights and batches."""

import ctypes.util
import functools
import json
import math
import subprocess
import sys
from dataclasses import dataclass

import peers
from llm import FOLDER
from report import Target, amount, note, print_table
from runner import EXAMPLES, BenchError, Command, Runner, Samples

PYTHON = FOLDER / "tools/bin/python"
SCRIPT = peers.SOURCES.parent / "models/torch_train.py"
TEXT = peers.SOURCES.parent.parent / "docs/architecture.md"
STEP, PEAK = "step_seconds", "peak_memory_bytes"
MIB = 2**20
LOSS_TOLERANCE = 1e-3
COMPARED_STEPS = 5
FINALISTS = 2

Environment = tuple[tuple[str, str], ...]
Settings = tuple[str, ...]  # an allocator, and any of these two
JOINED, POLLING = "one QKV", "polling"
POLLING_THREADS = (("OMP_WAIT_POLICY", "active"), ("OMP_PROC_BIND", "true"))
AS_IT_COMES: Settings = ("malloc",)
USUAL: Settings = ("keeping malloc", POLLING)
LEAN: Settings = ("returning malloc",)


@dataclass(frozen=True)
class Shape:
    title: str
    options: str
    steps: int


SHAPES = (
    Shape("default model", "", 100),
    Shape("larger model", "--layers=4 --width=512 --heads=8 --context=256 --batch=4", 7),
)
# What a process needs to take any step at all: its code, and in Python what is imported late.
SMALLEST = Shape("", "--layers=1 --width=2 --heads=1 --context=1 --batch=1", 2)


@functools.cache
def allocators() -> dict[str, Environment]:
    """Memory that is kept need not be faulted in again; what is returned lowers the peak."""
    keeping = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184"
    found: dict[str, Environment] = {
        "malloc": (),
        "returning malloc": (("GLIBC_TUNABLES", "glibc.malloc.mmap_threshold=65536"),),
        "keeping malloc": (("GLIBC_TUNABLES", keeping),),
        "keeping malloc on huge pages": (("GLIBC_TUNABLES", f"{keeping}:glibc.malloc.hugetlb=1"),),
    }
    if library := ctypes.util.find_library("tcmalloc_minimal"):
        found["tcmalloc"] = (("LD_PRELOAD", library),)
    if library := ctypes.util.find_library("jemalloc"):
        options = "oversize_threshold:0,dirty_decay_ms:-1,muzzy_decay_ms:-1,thp:always"
        found["jemalloc"] = (("LD_PRELOAD", library), ("MALLOC_CONF", options))
    return found


def has_pytorch() -> bool:
    if not PYTHON.exists():
        note(f"installing PyTorch in {FOLDER}")
        command = [sys.executable, "-B", str(SCRIPT.with_name("check.py")), str(FOLDER)]
        options = ["--suite=training", "--prepare=downloads"]
        subprocess.call([*command, *options], stdout=subprocess.DEVNULL)
    return PYTHON.exists()


def own_command(shape: Shape, steps: int, *more: str) -> Command:
    words = (str(TEXT), *shape.options.split(), f"--steps={steps}", "--json", *more)
    return Command((str(EXAMPLES / "train"), *words))


@dataclass(frozen=True)
class Peer:
    words: tuple[str, ...]

    @staticmethod
    def of(runner: Runner, shape: Shape) -> "Peer":
        weights = str(runner.scratch / "first.gguf")
        plan = json.dumps(runner.run(own_command(shape, 0, "--output", weights)))
        return Peer((str(PYTHON), "-B", str(SCRIPT), str(TEXT), weights, plan))

    def command(self, settings: Settings, steps: int) -> Command:
        words = (*self.words, str(steps), *(["--join"] if JOINED in settings else []))
        environment = allocators()[settings[0]] + (POLLING_THREADS if POLLING in settings else ())
        return Command(words, environment=environment)

    def winners(self, runner: Runner, steps: int) -> list[Settings]:
        """The fastest and the leanest in short trials: of allocators, and then of the rest."""

        def try_out(choices: list[Settings]) -> dict[Settings, Samples]:
            return runner.interleave({each: self.command(each, steps) for each in choices}, 1)

        trials = try_out([(name,) for name in allocators()])
        best = min(trials, key=lambda each: trials[each].median(STEP))
        trials |= try_out([(*best, JOINED), (*best, POLLING), (*best, JOINED, POLLING)])
        fastest = sorted(trials, key=lambda each: trials[each].median(STEP))[:FINALISTS]
        return [*fastest, min(trials, key=lambda each: trials[each].median(PEAK))]


def choose_peers(runner: Runner, shape: Shape, quick: bool) -> dict[str, Command]:
    """The usual settings always run, so an unlucky trial cannot handicap the peer."""
    peer = Peer.of(runner, shape)
    chosen = [AS_IT_COMES, USUAL, LEAN, *([] if quick else peer.winners(runner, shape.steps // 2))]
    return {", ".join(("PyTorch", *each)): peer.command(each, shape.steps) for each in chosen}


def check_losses(results: dict[str, Samples]) -> None:
    wanted = results["Heddle"].runs[0]["losses"][COMPARED_STEPS]
    for name, runs in results.items():
        found = runs.runs[0]["losses"][COMPARED_STEPS]
        if not math.isclose(found, wanted, rel_tol=LOSS_TOLERANCE):
            raise BenchError(f"{name} has a loss of {found} where Heddle has {wanted}")


@dataclass(frozen=True)
class Floor:
    """The peaks of a process that takes no step, and of one that trains the smallest model."""

    idle: float
    smallest: float


def find_floors(runner: Runner, has_peer: bool) -> dict[str, Floor]:
    idle, smallest = (runner.run(own_command(SMALLEST, n))[PEAK] for n in (0, SMALLEST.steps))
    floors = {"Heddle": Floor(idle, smallest)}
    if has_peer:
        run = runner.run(Peer.of(runner, SMALLEST).command(AS_IT_COMES, SMALLEST.steps))
        floors["PyTorch"] = Floor(run["idle_memory_bytes"], run[PEAK])
    return floors


def compare(runner: Runner, shape: Shape, floors: dict[str, Floor], quick: bool) -> list[Target]:
    rivals = choose_peers(runner, shape, quick) if "PyTorch" in floors else {}
    commands = {
        "Heddle": own_command(shape, shape.steps),
        "Heddle, eager": own_command(shape, shape.steps, "--eager"),
        "Heddle, recomputing": own_command(shape, shape.steps, "--recompute"),
        **rivals,
    }
    results = runner.interleave(commands, min(runner.repeats, 5))
    check_losses(results)
    figures, rows = {}, []
    for name, runs in results.items():
        floor, peak = floors[name.split(",")[0]], runs.median(PEAK)
        memory = [size / MIB for size in (peak, peak - floor.idle, peak - floor.smallest)]
        times = [1e3 * seconds for seconds in runs.values(STEP)]
        figures[name] = [1e3 * runs.median(STEP), *memory]
        middle, *sizes = map(amount, figures[name])
        rows.append([name, middle, f"{amount(min(times))} to {amount(max(times))}", *sizes])
    first = results["Heddle"].runs[0]
    sizes_text = f"{first['parameters']:,} parameters, {first['batch'] * first['context']} tokens"
    columns = ("ms a step", "range", "peak MiB", "over idle", "over the smallest model")
    print_table((f"Training, {sizes_text}", *columns), rows)

    def against_best(what: str, unit: str, column: int) -> Target:
        best = min((figures[name][column] for name in rivals), default=None)
        title = f"Training, {shape.title}: {what}, against PyTorch's least"
        return Target(title, unit, figures["Heddle"][column], best)

    return [
        against_best("a step", "ms", 0),
        against_best("peak memory", "MiB", 1),
        against_best("growth over the smallest model", "MiB", 3),
    ]


def measure(runner: Runner, quick: bool) -> list[Target]:
    has_peer = has_pytorch()
    if not has_peer:
        note("skipping PyTorch, which needs micromamba")
    floors = find_floors(runner, has_peer)
    return [target for shape in SHAPES for target in compare(runner, shape, floors, quick)]
