#!/bin/bash
# The mpi transport, under its launcher.
# shellcheck source=tests/ranks/common.sh
. "$SOURCE_DIR/tests/ranks/common.sh"

tests=$BUILD_DIR/tests/ranks
export JOB_TRANSPORT=mpi
exits 0 on_ranks 4 "$tests/data"
exits 0 on_ranks 2 "$tests/outcomes"
exits 0 on_ranks 2 "$tests/replays"

LSAN_OPTIONS=$FIND_LEAKS exits 0 on_ranks 2 --profiler trace --set trace.output=run.json \
    "$tests/launched" two
[ -s run.rank0.json ] || fail "rank 0 has no trace of its own"
[ -s run.rank1.json ] || fail "rank 1 has no trace of its own"
exits 0 on_ranks 2 "$tests/launched" multiple
exits 0 on_ranks 2 "$tests/launched" again
has out 'rank 1 has ended without opening this runtime'
if getconf GNU_LIBC_VERSION >/dev/null 2>&1 && [ "$SANITIZER" = no ]; then
    exits 0 on_ranks 2 "$tests/launched" threadless
    has out 'rank 0: on rank 1, cannot start a thread' 'rank 1: cannot start a thread'
fi
exits 0 on_ranks 2 "$tests/launched" afresh
for how in finalize exit; do
    exits 0 on_ranks 2 "$tests/launched" "$how"
    has out 'transport "mpi": rank 1 has left the job'
done

# Launchers differ in the status that they give, but it must not be that of the time limit.
for how in kill fail single; do
    status=0
    last="launched $how"
    on_ranks 2 "$tests/launched" "$how" >out 2>err || status=$?
    [ "$status" != 0 ] || fail "it succeeded"
    [ "$status" != 124 ] || fail "it hung"
done
has out 'without MPI_THREAD_MULTIPLE'

HEDDLE_OVERRIDES=transport=mpi exits 0 heddle config --json
has out '"transport": { "plugin": "mpi",'
exits 0 heddle config --json
has out '"transport": null'
exits 0 heddle info mpi
has out 'transport mpi'
exits 0 heddle run -c "$SOURCE_DIR/config/mpi.conf" "$tests/launched" sum
has out 'rank 0 of 1'
exits 0 "$MPIEXEC" -n 2 "$tests/launched" sum
has err '2 ranks were launched, but each runs alone: no transport joins them'
HEDDLE_OVERRIDES=runtime.warn_if_alone=false exits 0 "$MPIEXEC" -n 2 "$tests/launched" sum
has out 'rank 0 of 1'
lacks err 'runs alone'
