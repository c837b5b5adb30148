"""Measures `heddle run llm` against llama.cpp, on a real model and on a larger random one."""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import peers
import random_model
from report import Target, amount, note, print_table
from runner import EXAMPLES, PROGRAMS, Command, Runner, Samples

PROGRAM = EXAMPLES / "llm"
FOLDER = Path(os.environ.get("MODELS_DIR") or "models")
DECODE_TARGETS = {"q8_0": 1.15, "q4_0": 1.15, "q4_k_m": 1.0}
PREFILL, DECODE = "prefill_tokens_per_second", "decode_tokens_per_second"
MEMORY = "peak_memory_bytes"

# The words of peers/llama.c, and "huge-pages". Flash attention is on unless they say otherwise.
USUAL = "no-mmap huge-pages"
CHALLENGERS = ("", *(f"{USUAL} {x}" for x in ("no-flash", "batch=128", "polling pinned")))
LEANEST = "no-mmap batch=64"
ENVIRONMENTS = {
    "huge-pages": ("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"),
    "polling": ("OMP_WAIT_POLICY", "active"),
}


@dataclass(frozen=True)
class Shape:
    title: str
    context: int
    tokens: tuple[int, int]  # to prefill, and to decode
    trial_tokens: tuple[int, int]
    share_of_repeats: float


SHAPES = {
    "smol": Shape("SmolLM2 135M", 512, (512, 128), (256, 64), 0.7),
    "1b": Shape("Llama 1B shape", 256, (128, 24), (32, 8), 0.4),
}
MODELS = tuple(f"{shape}-{kind}" for shape in SHAPES for kind in DECODE_TARGETS)


def find_file(model: str) -> Path | None:
    path = FOLDER / f"{model}.gguf"
    shape, kind = model.split("-")
    if not path.exists():
        note(f"making {path}")
        if shape == "1b":
            random_model.write(path, random_model.MIXES[kind])
        else:
            script = peers.SOURCES.parent / "models/check.py"
            words = [str(script), str(FOLDER), "--prepare", "weights", "--types", kind]
            if subprocess.call([sys.executable, "-B", *words], stdout=subprocess.DEVNULL) != 0:
                note(f"skipping {model}")
                return None
    return path


def own_command(path: Path, shape: Shape) -> Command:
    prefill, decode = shape.tokens
    sizes = (f"--context={shape.context}", f"--prefill={prefill}", f"--decode={decode}")
    return Command((str(PROGRAM), str(path), "--bench", *sizes, "--json"))


@dataclass(frozen=True)
class Peer:
    program: Path
    shape: Shape

    def command(self, path: Path, settings: str, prefill: int, decode: int) -> Command:
        words = settings.split()
        environment = tuple(ENVIRONMENTS[word] for word in words if word in ENVIRONMENTS)
        start = map(str, (self.program, path, self.shape.context, prefill, decode))
        return Command((*start, *(x for x in words if x != "huge-pages")), environment=environment)

    def trial_winners(self, runner: Runner, path: Path) -> dict[str, str]:
        """The fastest settings for each measure in short trials. Noise only slows."""
        sizes = self.shape.trial_tokens
        commands = {each: self.command(path, each, *sizes) for each in (USUAL, *CHALLENGERS)}
        trials = runner.interleave(commands, 2)
        return {
            key: max((max(runs.values(key)), each) for each, runs in trials.items())[1]
            for key in (PREFILL, DECODE)
        }

    def finalists(self, path: Path, winners: dict[str, str]) -> dict[str, Command]:
        """The usual settings always run, so an unlucky trial cannot handicap the peer."""
        prefill, decode = self.shape.tokens
        commands = {USUAL: self.command(path, USUAL, prefill, decode)}
        for each in set(winners.values()) - {USUAL}:
            sizes = (prefill * (winners[PREFILL] == each), decode * (winners[DECODE] == each))
            commands[each] = self.command(path, each, *sizes)
        return commands


def compare(
    runner: Runner, model: str, path: Path, peer: Peer | None, winners: dict[str, str]
) -> list[Target]:
    size, kind = model.split("-")
    shape = SHAPES[size]
    commands = {
        "Heddle": own_command(path, shape),
        "bandwidth": Command((str(PROGRAMS / "bandwidth"), str(path.stat().st_size))),
        **(peer.finalists(path, winners) if peer else {}),
    }
    results = runner.interleave(commands, max(1, round(shape.share_of_repeats * runner.repeats)))
    own, bandwidth = results.pop("Heddle"), results.pop("bandwidth").median("bytes_per_second")
    peaks = {each: runs.median(MEMORY) for each, runs in results.items() if runs.median(PREFILL)}
    if peer:
        peaks[LEANEST] = runner.run(peer.command(path, LEANEST, shape.tokens[0], 1))[MEMORY]

    def row(name: str, runs: Samples) -> list[str]:
        rates = [runs.spread(key) if runs.median(key) else ["-", "-"] for key in (PREFILL, DECODE)]
        share = runs.median(DECODE) * own.median("weight_bytes_per_token") / bandwidth
        peak = amount(runs.median(MEMORY) / 2**20)
        return [name, *rates[0], *rates[1], amount(100 * share or None), peak]

    name = f"{shape.title} {kind.upper()}"
    rows = [row(f"Heddle, {own.runs[0]['isa']}", own)]
    rows += [row(f"llama.cpp, {each or 'mmap'}", runs) for each, runs in results.items()]
    rates = (f"prefill {shape.tokens[0]}", "range", f"decode {shape.tokens[1]}", "range")
    print_table((f"{name}, tokens/s", *rates, f"% of {bandwidth / 1e9:.1f} GB/s", "MiB"), rows)

    def against_fastest(what: str, key: str, limit: float) -> Target:
        best = max((runs.median(key) for runs in results.values()), default=None)
        title = f"{name} {what}, against llama.cpp"
        return Target(title, "tokens/s", own.median(key), best, limit, at_least=True)

    least = min(peaks.values()) / 2**20 if peaks else None
    return [
        against_fastest("decode", DECODE, DECODE_TARGETS[kind]),
        against_fastest("prefill", PREFILL, 1),
        Target(f"{name} peak, against llama.cpp's least", "MiB", own.median(MEMORY) / 2**20, least),
    ]


def measure(runner: Runner, models: Sequence[str], quick: bool) -> list[Target]:
    program = None
    try:
        program = peers.llama()
    except peers.Absent as absent:
        note(f"skipping llama.cpp, which needs {absent}")
    files = {model: path for model in models if (path := find_file(model))}
    targets = [Target(model, "", None, None) for model in models if model not in files]
    for size, shape in SHAPES.items():
        chosen = {model: path for model, path in files.items() if model.startswith(size)}
        peer = Peer(program, shape) if program else None
        winners = {}
        if peer and chosen and not quick:
            winners = peer.trial_winners(runner, min(chosen.values()))
        for model, path in chosen.items():
            targets += compare(runner, model, path, peer, winners)
    return targets
