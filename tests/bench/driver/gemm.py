"""Measures hd_gemm against OpenBLAS's threaded sgemm."""

from pathlib import Path

import peers
from report import Target, note, print_table
from runner import PROGRAMS, Command, Runner

ORDERS = (2048, 512)
TYPES = ("f32", "f16", "bf16", "i8")
# An old OpenBLAS may take a new processor for a very old one, so each that it can run is tried.
CORE_TYPES = {
    "Haswell": {"avx2", "fma"},
    "Zen": {"avx2", "fma"},
    "SkylakeX": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
    "Cooperlake": {"avx512_bf16"},
}
BF16_FEATURES = {"avx512_bf16", "amx_bf16", "bf16"}


def processor_features() -> set[str]:
    path = Path("/proc/cpuinfo")
    return set(path.read_text(encoding="utf-8").split()) if path.exists() else set()


def command(*words: object, core_type: str = "") -> Command:
    environment = (("OPENBLAS_CORETYPE", core_type), ("OPENBLAS_L2_SIZE", ""))
    return Command(tuple(map(str, words)), environment=environment)


def measure(runner: Runner, quick: bool) -> list[Target]:
    features = processor_features()
    peer, core_types = None, []
    try:
        peer = peers.sgemm()
        core_types = ["", *(name for name, needs in CORE_TYPES.items() if needs <= features)]
    except peers.Absent as absent:
        note(f"skipping sgemm, which needs {absent}")
    limits = {"f32": 0.95, "bf16": 1.5} if features & BF16_FEATURES else {"f32": 0.95}
    targets = []
    for order in ORDERS[:1] if quick else ORDERS:
        own = {f"Heddle, {kind}": command(PROGRAMS / "gemm", order, kind) for kind in TYPES}
        others = {
            f"OpenBLAS f32, {name or 'its own choice'}": command(peer, order, core_type=name)
            for name in core_types
        }
        results = runner.interleave(own | others)
        rows = [[name, *x.spread("gflops"), x.runs[0]["kernel"]] for name, x in results.items()]
        print_table((f"GEMM {order}", "GFLOP/s", "range", "kernel"), rows)
        best = max((results[name].median("gflops") for name in others), default=None)
        for kind, limit in limits.items():
            name = f"{kind} GEMM {order}, against OpenBLAS's f32"
            figure = results[f"Heddle, {kind}"].median("gflops")
            targets.append(Target(name, "GFLOP/s", figure, best, limit, at_least=True))
    if "bf16" not in limits:
        note("bf16 has no target here, since this processor shows no bf16 instructions")
    return targets
