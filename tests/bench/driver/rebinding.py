"""Shows whether the cost of giving a replay other buffers follows its boundary or its graph."""

from report import Target, amount, print_table
from runner import PROGRAMS, Command, Runner

GRAPHS = (1024, 16_384, 262_144)
BOUNDARIES = (4, 64, 1024)
COLUMNS = {
    "call_ns": "ns in hd_replay",
    "before_ns": "ns to first task",
    "after_ns": "ns after last",
    "changed_task_ns": "ns per task, new set",
    "kept_task_ns": "same set",
}


def measure(runner: Runner) -> list[Target]:
    small, _, large = GRAPHS
    narrow, medium, wide = BOUNDARIES
    shapes = [(tasks, narrow) for tasks in GRAPHS]
    shapes += [(small, medium), (small, wide), (large, wide)]
    program = str(PROGRAMS / "rebind")
    results = runner.interleave({each: Command((program, *map(str, each))) for each in shapes})
    rows = [
        [f"{tasks} tasks, {buffers} buffers", *(amount(runs.median(key)) for key in COLUMNS)]
        for (tasks, buffers), runs in results.items()
    ]
    print_table(("Rebinding, with cold caches", *COLUMNS.values()), rows)

    cost = {shape: runs.median("outside_ns") for shape, runs in results.items()}
    targets = [
        Target(
            f"rebinding {buffers} buffers, {large} tasks against {small}",
            "ns",
            cost[large, buffers],
            cost[small, buffers],
            1.5,
        )
        for buffers in (narrow, wide)
    ]
    name = f"rebinding per buffer, {wide} against {medium}"
    targets.append(Target(name, "ns", cost[small, wide] / wide, cost[small, medium] / medium, 1.5))
    changed, kept = (results[large, narrow].median(f"{how}_task_ns") for how in ("changed", "kept"))
    targets.append(Target("replayed task, new buffers against the same", "ns", changed, kept, 1.1))
    return targets
