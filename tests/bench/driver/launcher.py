"""Starts a program as several ranks on this host, each bound to a core of its own."""

import os

from runner import Command

CONFIG = 'transport = "mpi";'
# For Open MPI, and then for MPICH: shared memory and loopback only.
ENVIRONMENT = (
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("HYDRA_IFACE", "lo"),
    ("UCX_TLS", "self,sm"),
    ("FI_PROVIDER", "shm"),
)


def is_present() -> bool:
    return bool(os.environ.get("MPIEXEC"))


def on_two_ranks(command: Command) -> Command:
    """Only rank 0 may print. A launcher's own binding would ignore the benchmark's two cores."""
    words = [os.environ["MPIEXEC"]]
    cpus = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    for rank in range(2):
        pinning = ("taskset", "-c", str(cpus[rank])) if cpus else ()
        words += [*([":"] if rank else []), "-n", "1", *pinning, *command.words]
    return Command(tuple(words), CONFIG + command.config, ENVIRONMENT + command.environment)
