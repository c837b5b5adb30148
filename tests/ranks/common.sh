# shellcheck shell=bash
# For scripts that start several ranks on this host. It adds to tests/config/common.sh.
# shellcheck source=tests/config/common.sh
. "$SOURCE_DIR/tests/config/common.sh"

if [ -z "${MPIEXEC:-}" ] || [ "$SANITIZER" = thread ]; then
    echo "skipped: MPI was not found, or ThreadSanitizer cannot follow it"
    exit 77
fi

# Open MPI: allow root and more ranks than cores, and keep to shared memory and loopback.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
    OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader \
    OMPI_MCA_oob_tcp_if_include=lo PMIX_MCA_ptl_tcp_if_include=lo \
    OMPI_MCA_odls_base_sigkill_timeout=0 OMPI_MCA_orte_tmpdir_base=$scratch
# MPICH, likewise.
export HYDRA_IFACE=lo HYDRA_LAUNCHER=fork UCX_TLS=self,sm FI_PROVIDER=shm
# They leak, and only the slow unwinder can tell their leaks from ours, at a second for each rank.
# So leaks are looked for only in a command that has LSAN_OPTIONS=$FIND_LEAKS.
export FIND_LEAKS=${LSAN_OPTIONS:-}:fast_unwind_on_malloc=0
export LSAN_OPTIONS=${LSAN_OPTIONS:-}:detect_leaks=0

# on_ranks COUNT ARG...: `heddle run ARG...` on that many ranks of one worker. Use it after `exits`.
on_ranks() {
    timeout 120 "$MPIEXEC" -n "$1" "$BUILD_DIR/heddle" run --transport mpi --set cpu.workers=1 \
        "${@:2}" </dev/null
}
