"""Compares an allreduce on two ranks with MPI_Allreduce, in each of the ways that might be best."""

import launcher
from report import Target, note, print_table
from runner import PROGRAMS, Command, Runner

LARGE = 16 << 20
SMALL = 8
# Open MPI's, by its numbers. Other implementations ignore the choice.
ALGORITHMS = {"its own choice": "0", "ring": "4", "segmented ring": "5", "Rabenseifner": "6"}
# Otherwise glibc may map MPI's temporary buffer, and fault it in, at each call.
KEEP_MEMORY = (("MALLOC_MMAP_THRESHOLD_", str(2 * LARGE)), ("MALLOC_TRIM_THRESHOLD_", str(1 << 30)))


def command(how: str, size: int, algorithm: str = "0") -> Command:
    choice = (
        ("OMPI_MCA_coll_tuned_use_dynamic_rules", "1"),
        ("OMPI_MCA_coll_tuned_allreduce_algorithm", algorithm),
    )
    environment = () if how == "heddle" else KEEP_MEMORY + choice
    words = (str(PROGRAMS / "allreduce"), how, str(size))
    return launcher.on_two_ranks(Command(words, environment=environment))


def measure(runner: Runner) -> list[Target]:
    name = "allreduce of 16 MiB, against MPI_Allreduce"
    if not launcher.is_present():
        note("skipping allreduce, since configure found no MPI")
        return [Target(name, "us", None, None, 1.1)]
    peers = {
        f"MPI, 16 MiB, {how.replace('-', ' ')}, {label}": command(f"mpi-{how}", LARGE, algorithm)
        for how in ("in-place", "apart")
        for label, algorithm in ALGORITHMS.items()
    }
    own = "Heddle, 16 MiB"
    small = {
        "Heddle, 8 bytes": command("heddle", SMALL),
        "MPI, 8 bytes": command("mpi-in-place", SMALL),
    }
    results = runner.interleave({own: command("heddle", LARGE), **peers, **small})
    rows = [[label, *runs.spread("us")] for label, runs in results.items()]
    print_table(("Sum of f32 on two ranks", "us", "range"), rows)
    best = min(results[label].median("us") for label in peers)
    return [Target(name, "us", results[own].median("us"), best, 1.1)]
