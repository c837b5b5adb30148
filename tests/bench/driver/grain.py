"""Finds the smallest stencil task that gives 50% efficiency on two cores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from runner import Command, Runner, Runtime, Samples, Variant

# Neighbouring rungs lie a factor of sqrt(2) apart, from 12 ns to 51 us.
LADDER = [round(12.5 * 2 ** (rung / 2)) for rung in range(25)]
FIRST_RUNG = 8
WORK_NS = 40_000_000
FINALISTS = 2


@dataclass(frozen=True)
class Crossing:
    grain_ns: float
    shares: str
    variant: Variant


@dataclass(eq=False)
class Curve:
    """The efficiency of one variant, on the rungs measured so far."""

    runtime: Runtime
    variant: Variant
    rungs: dict[int, Samples] = field(default_factory=dict)

    def command(self, rung: int) -> Command:
        tasks = min(WORK_NS // LADDER[rung], self.runtime.tasks // 4)
        return self.variant.command("stencil", tasks, LADDER[rung])

    def inefficient(self) -> list[int]:
        return [rung for rung, runs in self.rungs.items() if runs.median("efficiency") < 0.5]

    def next_rung(self, stride: int) -> int | None:
        """Where to look next; None once the crossing is bracketed, or the ladder ends."""
        if not self.inefficient():
            rung = min(self.rungs) - stride
        elif max(self.rungs) in self.inefficient():
            rung = max(self.rungs) + stride
        else:
            return None
        return rung if 0 <= rung < len(LADDER) else None

    def efficient_rung(self) -> int | None:
        """The lowest rung from which efficiency stays at 50% or more."""
        floor = max(self.inefficient(), default=-1)
        return min((rung for rung in self.rungs if rung > floor), default=None)

    def crossing(self) -> Crossing | None:
        """A task's size is the time that it takes in the serial loop, not the spin asked for."""
        rung = self.efficient_rung()
        if rung is None:
            return None
        above = self.rungs[rung]
        grain = above.median("serial_ns")
        if self.inefficient():
            below = self.rungs[max(self.inefficient())]
            low, high = below.median("efficiency"), above.median("efficiency")
            grain *= (below.median("serial_ns") / grain) ** ((high - 0.5) / (high - low))
        return Crossing(grain, above.shares("efficiency"), self.variant)

    def grain_ns(self) -> float:
        crossing = self.crossing()
        return crossing.grain_ns if crossing else math.inf


def climb(runner: Runner, wanted: list[tuple[Curve, int]], stride: int, repeats: int) -> None:
    """Measures the wanted rungs, and then further ones until every curve has crossed."""
    curves = dict.fromkeys(curve for curve, _ in wanted)
    while wanted:
        commands = {(curve, rung): curve.command(rung) for curve, rung in wanted}
        for (curve, rung), samples in runner.interleave(commands, repeats).items():
            curve.rungs[rung] = samples
        following = [(curve, curve.next_rung(stride)) for curve in curves]
        wanted = [(curve, rung) for curve, rung in following if rung is not None]


def best_curves(curves: Sequence[Curve], runtime: Runtime) -> list[Curve]:
    return sorted((curve for curve in curves if curve.runtime == runtime), key=Curve.grain_ns)


def find_crossings(runner: Runner, runtimes: Sequence[Runtime]) -> dict[Runtime, Crossing | None]:
    """A coarse pass picks each runtime's best variants and the rungs worth measuring well."""
    coarse = [
        Curve(runtime, variant)
        for runtime in runtimes
        for variant in runtime.variants
        if "one-worker" not in variant.words  # one thread cannot pass 50%
    ]
    climb(runner, [(curve, FIRST_RUNG) for curve in coarse], stride=2, repeats=1)

    fine, wanted = [], []
    for runtime in runtimes:
        for trial in best_curves(coarse, runtime)[:FINALISTS]:
            centre = trial.efficient_rung()
            if centre is None:
                centre = len(LADDER)
            curve = Curve(runtime, trial.variant)
            fine.append(curve)
            rungs = range(max(centre - 2, 0), min(centre + 2, len(LADDER)))
            wanted += [(curve, rung) for rung in rungs]
    climb(runner, wanted, stride=1, repeats=runner.repeats)
    return {runtime: best_curves(fine, runtime)[0].crossing() for runtime in runtimes}
