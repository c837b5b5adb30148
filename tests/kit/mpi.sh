#!/bin/bash
# The mpi transport passes heddle check, whoever starts the ranks.
# shellcheck source=tests/ranks/common.sh
. "$SOURCE_DIR/tests/ranks/common.sh"

exits 0 timeout 120 "$MPIEXEC" -n 3 "$BUILD_DIR/heddle" check mpi </dev/null
has out 'pass order' 'pass program' '10 passed, 0 failed, 2 not supported'
[[ $(grep -c passed out) == 1 ]] || fail "several ranks printed"

exits 0 heddle check mpi --case alone --case lost-rank --launcher "$MPIEXEC -n 2"
has out '2 passed'

if [[ $(command -v mpiexec) -ef $(command -v "$MPIEXEC") ]]; then
    exits 0 heddle check mpi --case ranks
    has out '1 passed'
fi
