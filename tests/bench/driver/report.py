"""Prints tables, in Markdown, and judges figures against their targets."""

import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """Met when figure / reference is at most `limit`, or with `at_least`, no less."""

    name: str
    unit: str
    figure: float | None
    reference: float | None  # None when the peer is absent
    limit: float = 1.0
    at_least: bool = False

    def row(self) -> list[str]:
        amounts = [amount(value, self.unit) for value in (self.figure, self.reference)]
        wanted = f"{'>=' if self.at_least else '<='} {self.limit:g}"
        if self.reference is None:
            return [self.name, *amounts, "-", wanted, "not measured"]
        if self.figure is None:
            return [self.name, *amounts, "-", wanted, "MISSED"]
        ratio = self.figure / self.reference
        met = ratio >= self.limit if self.at_least else ratio <= self.limit
        return [self.name, *amounts, f"{ratio:.2f}", wanted, "met" if met else "MISSED"]


def amount(value: float | None, unit: str = "") -> str:
    if value is None:
        return "-"
    decimals = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    return f"{value:.{decimals}f} {unit}".strip()


def note(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    print()
    for row in (header, ["-" * width for width in widths], *rows):
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print(f"| {' | '.join(cells)} |", flush=True)


def print_round_trips(times: Sequence[float]) -> None:
    middle, low, high = statistics.median(times), min(times), max(times)
    print(f"\nCache-line round trip: {middle:.0f} ns ({low:.0f} to {high:.0f})", flush=True)


def print_targets(targets: Sequence[Target]) -> None:
    header = ("Target", "Heddle", "against", "ratio", "wanted", "outcome")
    print_table(header, [target.row() for target in targets])
