"""Runs benchmark programs in fresh processes, interleaved, and keeps their results."""

import json
import os
import shlex
import statistics
import subprocess
import sys
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from report import amount

PROGRAMS = Path("tests/bench")
EXAMPLES = Path(".libs/heddle/examples")
TIME_LIMIT_SECONDS = 300
# Settings in the caller's environment that would change what is measured.
TUNING_PREFIXES = ("HEDDLE_", "OMP_", "GOMP_", "KMP_", "STARPU_", "TF_", "OPENBLAS_NUM_THREADS")

Key = TypeVar("Key", bound=Hashable)


class BenchError(Exception):
    """Something could not be built or measured."""


@dataclass(frozen=True)
class Command:
    """A program that prints one JSON object."""

    words: tuple[str, ...]
    config: str = ""  # the text of Heddle's configuration; empty for the defaults
    environment: tuple[tuple[str, str], ...] = ()  # an empty value unsets


@dataclass(frozen=True)
class Variant:
    """One way to run the patterns on a runtime."""

    program: Path
    words: tuple[str, ...] = ()
    config: str = ""
    environment: tuple[tuple[str, str], ...] = ()

    def command(self, pattern: str, tasks: int, grain_ns: int = 0) -> Command:
        words = (str(self.program), pattern, str(tasks), str(grain_ns), *self.words)
        return Command(words, self.config, self.environment)

    def __str__(self) -> str:
        return " ".join((self.program.name, *self.words))


@dataclass(frozen=True)
class Runtime:
    """A row of a comparison, which counts with the best of its variants."""

    name: str
    family: str
    variants: tuple[Variant, ...]
    tasks: int = 1_000_000


@dataclass
class Samples:
    """What the repeats of one command printed."""

    runs: list[dict[str, Any]] = field(default_factory=list)

    def values(self, key: str) -> list[float]:
        return [float(run[key]) for run in self.runs]

    def median(self, key: str) -> float:
        return statistics.median(self.values(key))

    def spread(self, key: str) -> list[str]:
        values = self.values(key)
        return [amount(self.median(key)), f"{amount(min(values))} to {amount(max(values))}"]

    def shares(self, key: str) -> str:
        """The share of tasks that each thread ran, in the run whose `key` is the median."""
        middle = sorted(self.runs, key=lambda run: float(run[key]))[len(self.runs) // 2]
        return "/".join(f"{100 * share:.0f}" for share in sorted(middle["shares"], reverse=True))


@dataclass
class Runner:
    scratch: Path
    repeats: int
    verbose: bool
    round_trips: list[float] = field(default_factory=list)

    def environment(self, command: Command) -> dict[str, str]:
        """Also writes the command's configuration."""
        config = self.scratch / "heddle.conf"
        config.write_text(command.config, encoding="utf-8")
        environment = {k: v for k, v in os.environ.items() if not k.startswith(TUNING_PREFIXES)}
        environment.update(command.environment, HEDDLE_CONFIG=str(config))
        for name in (name for name, value in command.environment if not value):
            del environment[name]
        return environment

    def run(self, command: Command) -> dict[str, Any]:
        environment = self.environment(command)
        line = shlex.join(command.words)
        try:
            done = subprocess.run(
                command.words,
                env=environment,
                capture_output=True,
                text=True,
                timeout=TIME_LIMIT_SECONDS,
                check=False,
            )
            if done.returncode != 0:
                raise BenchError(f"{line}: status {done.returncode}: {done.stderr.strip()}")
            result: dict[str, Any] = json.loads(done.stdout)
        except (OSError, subprocess.TimeoutExpired, json.JSONDecodeError) as error:
            raise BenchError(f"{line}: {error}") from error
        if self.verbose:
            print(line, command.config, done.stdout.strip(), file=sys.stderr)
        return result

    def interleave(self, commands: Mapping[Key, Command], repeats: int = 0) -> dict[Key, Samples]:
        """Runs all the commands in turn, and again, so that a slow spell hits them alike."""
        samples = {key: Samples() for key in commands}
        order = list(commands)
        for _ in range(repeats or self.repeats):
            trip = self.run(Command((str(PROGRAMS / "round-trip"),)))
            self.round_trips.append(trip["round_trip_ns"])
            for key in order:
                samples[key].runs.append(self.run(commands[key]))
            order.reverse()
        return samples

    def take_round_trips(self) -> list[float]:
        taken, self.round_trips = self.round_trips, []
        return taken
