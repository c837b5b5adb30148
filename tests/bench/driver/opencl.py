"""Measures queued devices through the first OpenCL device."""

import json
from collections.abc import Sequence

from report import Target, amount, note, print_table
from runner import EXAMPLES, PROGRAMS, BenchError, Command, Runner

PROGRAM = PROGRAMS / "opencl"
CHOLESKY = EXAMPLES / "cholesky"
DEVICE = '{ plugin = "opencl"; device = "0"; }'
ALONE = f"devices = ( {DEVICE} );"
WITH_CPU = f'devices = ( "cpu", {DEVICE} );'
# Enqueued directly, a long chain is all in the driver's queue at once, and a short one fits the caches.
CHAINS = (2000, 50_000)
ORDER, TILE = 1024, 128


def is_present(runner: Runner) -> bool:
    if PROGRAM.exists() and runner.run(Command((str(PROGRAM), "probe"), ALONE))["present"]:
        return True
    note("skipping OpenCL; `heddle info opencl` says what is missing")
    return False


def chain(runner: Runner) -> list[Target]:
    if not is_present(runner):
        return [Target("OpenCL chain, against direct calls", "ns", None, None, 1.15)]
    targets = []
    for count in CHAINS:
        commands = {
            way: Command((str(PROGRAM), way, str(count)), WITH_CPU)
            for way in ("direct", "opencl-c", "portable")
        }
        results = runner.interleave(commands, 3 * runner.repeats)
        rows = [[way, *runs.spread("task_ns")] for way, runs in results.items()]
        print_table((f"Chain of {count} OpenCL kernels", "ns each", "range"), rows)
        direct = results.pop("direct").median("task_ns")
        for way, runs in results.items():
            name = f"{count} {way} kernels, against direct calls"
            targets.append(Target(name, "ns", runs.median("task_ns"), direct, 1.15))
    return targets


def pending(runner: Runner, schedulers: Sequence[str]) -> list[Target]:
    name = "pending device task, highest load"
    if not is_present(runner):
        return [Target(name, "%", None, None)]
    commands = {
        each: Command((str(PROGRAM), "pending"), f'scheduler = "{each}"; {WITH_CPU}')
        for each in schedulers
    }
    results = runner.interleave(commands, repeats=1)
    loads = {each: runs.median("cpu_percent") for each, runs in results.items()}
    rows = [[each, amount(load)] for each, load in loads.items()]
    print_table(("% of a core over 2 s", "pending device task"), rows)
    return [Target(name, "%", max(loads.values()), 1)]


def copies(runner: Runner) -> list[Target]:
    if not CHOLESKY.exists() or not is_present(runner):
        return [Target("Cholesky's bytes copied, against those needed", "B", None, None)]
    output = runner.scratch / "stats.json"
    path = json.dumps(str(output), ensure_ascii=False)
    profiler = f'profilers = ( {{ plugin = "stats"; format = "json"; output = {path}; }} );'
    words = (str(CHOLESKY), "--size", str(ORDER), "--tile", str(TILE), "--json")
    runner.run(Command(words, ALONE + profiler))
    (device,) = json.loads(output.read_text(encoding="utf-8"))["devices"]
    if not device["launches"]:
        raise BenchError("cholesky did not run on the OpenCL device")

    side = ORDER // TILE
    tiles = side * (side + 1) // 2 * TILE * TILE * 8
    needed = {"in": tiles, "out": tiles + 4 * side}  # each diagonal tile also gives a status
    rows = [
        [way, str(device[f"copies_{way}"]), str(device[f"bytes_{way}"]), str(least)]
        for way, least in needed.items()
    ]
    print_table((f"Cholesky {ORDER} in tiles of {TILE}", "copies", "bytes", "needed"), rows)
    return [
        Target(f"Cholesky's bytes {way}, against those needed", "B", device[f"bytes_{way}"], least)
        for way, least in needed.items()
    ]
