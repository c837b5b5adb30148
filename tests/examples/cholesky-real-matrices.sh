#!/bin/bash
# Matrices of the SuiteSparse collection, against log-determinants from LAPACK.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"
[[ -n ${HEDDLE_TEST_MATRICES:-} ]] ||
    skip "set HEDDLE_TEST_MATRICES to the absolute path of a folder with 494_bus.mtx," \
        "1138_bus.mtx and bcsstk13.mtx"

for known in "${real_matrices[@]}"; do
    read -r name _ logdet <<<"$known"
    for scheduler in ws prio numa heft fifo debug; do
        expect_logdet "$logdet" "$BUILD_DIR/heddle" run --scheduler "$scheduler" \
            cholesky "$HEDDLE_TEST_MATRICES/$name.mtx"
    done
done
