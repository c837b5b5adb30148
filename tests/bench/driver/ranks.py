"""Compares Cholesky on two ranks of one worker with one rank of two workers, on the same cores."""

import launcher
from report import Target, amount, note, print_table
from runner import EXAMPLES, BenchError, Command, Runner

ORDER = "4096"
LEAST_RATIO = 0.85


def with_workers(count: int) -> Command:
    words = (str(EXAMPLES / "cholesky"), "--size", ORDER, "--json")
    return Command(words, f'devices = {{ plugin = "cpu"; workers = {count}; }};')


def measure(runner: Runner) -> list[Target]:
    name = f"Cholesky {ORDER} on two ranks, against one"
    if not launcher.is_present():
        note("skipping ranks, since configure found no MPI")
        return [Target(name, "GFLOP/s", None, None, LEAST_RATIO, at_least=True)]
    results = runner.interleave(
        {
            "two ranks of one worker": launcher.on_two_ranks(with_workers(1)),
            "one rank of two workers": with_workers(2),
        }
    )
    two, one = results.values()
    if two.median("ranks") != 2:
        raise BenchError("the launcher did not join the two ranks")
    rows = [
        [label, *runs.spread("gflops"), amount(runs.median("peak_memory_bytes") / (1 << 20))]
        for label, runs in results.items()
    ]
    print_table((f"Cholesky {ORDER}", "GFLOP/s", "range", "MiB of a rank"), rows)
    own, reference = two.median("gflops"), one.median("gflops")
    return [Target(name, "GFLOP/s", own, reference, LEAST_RATIO, at_least=True)]
