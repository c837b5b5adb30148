"""Compares sealed scopes with unsealed ones on the examples, pair by pair."""

import math
import statistics
from collections.abc import Sequence

from report import Target, amount, print_table
from runner import EXAMPLES, Command, Runner

PAIRS = 30
CONFIDENCE = 0.95
ROUNDS = {"pipeline": 20, "paged-attention": 20, "bgemm": 20}


def median_interval(values: Sequence[float]) -> tuple[float, float]:
    """The sign test's interval, which assumes nothing about the distribution."""
    count = len(values)

    def chance_of_missing(trimmed: int) -> float:
        return 2 * sum(math.comb(count, below) for below in range(trimmed + 1)) / (1 << count)

    trim = max(each for each in range(count // 2) if chance_of_missing(each) <= 1 - CONFIDENCE)
    ordered = sorted(values)
    return ordered[trim], ordered[-1 - trim]


def measure(runner: Runner) -> list[Target]:
    rows, targets = [], []
    for example, rounds in ROUNDS.items():
        words = (str(EXAMPLES / example), "--rounds", str(rounds), "--json")
        commands = {"sealed": Command(words), "unsealed": Command((*words, "--unsealed"))}
        sealed, unsealed = runner.interleave(commands, PAIRS).values()
        pairs = zip(sealed.values("seconds"), unsealed.values("seconds"), strict=True)
        changes = [100 * (one / other - 1) for one, other in pairs]
        low, high = median_interval(changes)
        times = [amount(1e3 * runs.median("seconds") / rounds) for runs in (sealed, unsealed)]
        change = f"{statistics.median(changes):+.1f}"
        rows.append([example, *times, change, f"{low:+.1f} to {high:+.1f}"])
        # Sealing is measurably slower only if the whole interval lies above no change.
        targets.append(Target(f"sealed {example}, low end of the interval", "%", 100 + low, 100))
    title = f"Sealing, {PAIRS} pairs"
    print_table((title, "ms sealed", "ms unsealed", "% change", f"{CONFIDENCE:.0%} interval"), rows)
    return targets
