"""Measures Heddle and its peers on two cores, and judges each speed target.

Run it through `make bench BENCH_ARGS='...'`. Taskflow and a recent libomp come from the prefix in
PEERS_PREFIX, or else from conda-forge when micromamba is installed. llama.cpp comes from
LLAMA_PREFIX, and model files are kept in MODELS_DIR. The exit status is 1 if a program fails or
gives a wrong checksum; a missed target is only reported.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path

from llm import MODELS
from peers import PEERS
from report import note, print_round_trips, print_targets
from runner import PROGRAMS, BenchError, Runner
from sections import PATTERNS, SECTIONS, Bench


def names_among(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = text.split(",")
        for name in names:
            if name not in known:
                raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(known)}")
        return list(dict.fromkeys(names))

    return parse


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above zero")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    lists = {"--sections": SECTIONS, "--patterns": PATTERNS, "--peers": PEERS, "--models": MODELS}
    for option, known in lists.items():
        text = f"some of {','.join(known)} (default: all)"
        parser.add_argument(option, type=names_among(known), default=list(known), help=text)
    parser.add_argument("--repeats", type=positive, help="runs per median (default: 7)")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="two repeats, one order of GEMM, and llama.cpp at its usual best without trials",
    )
    parser.add_argument("--verbose", action="store_true", help="show every run and its result")
    return parser.parse_args()


def keep_to_two_cores() -> None:
    """Children inherit the mask. `taskset` chooses which two; by default, no two siblings."""
    if not hasattr(os, "sched_setaffinity"):
        note("this system has no affinity masks, so Heddle will use every core and its peers two")
        return
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        raise BenchError("the benchmark needs two processors")
    second = next((cpu for cpu in others if core_of(cpu) != core_of(first)), others[0])
    os.sched_setaffinity(0, {first, second})
    print(f"Processors {first} and {second}; medians of interleaved runs in fresh processes.")


def core_of(cpu: int) -> str:
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return siblings.read_text(encoding="ascii") if siblings.exists() else str(cpu)


def measure(arguments: argparse.Namespace) -> None:
    if not (PROGRAMS / "round-trip").exists():
        raise BenchError("run `make bench` in the build folder")
    keep_to_two_cores()
    targets = []
    with tempfile.TemporaryDirectory(prefix="heddle-bench-") as scratch:
        repeats = arguments.repeats or (2 if arguments.quick else 7)
        runner = Runner(Path(scratch), repeats, arguments.verbose)
        quick = arguments.quick
        bench = Bench(runner, arguments.peers, arguments.patterns, arguments.models, quick)
        for section in arguments.sections:
            targets += SECTIONS[section](bench)
            if round_trips := runner.take_round_trips():
                print_round_trips(round_trips)
    print_targets(targets)


def main() -> int:
    try:
        measure(parse_arguments())
    except BenchError as error:
        note(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
