#!/bin/bash
# Matrices of the SuiteSparse collection, against log-determinants from LAPACK.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"
[[ -n ${HEDDLE_TEST_MATRICES:-} ]] ||
    skip "set HEDDLE_TEST_MATRICES to the absolute path of a folder with 494_bus.mtx," \
        "1138_bus.mtx and bcsstk13.mtx"

for known in 494_bus=1628.40603261 1138_bus=4240.8211845 bcsstk13=38330.0446165; do
    for scheduler in ws fifo debug; do
        expect_logdet "${known#*=}" "$BUILD_DIR/heddle" run --scheduler "$scheduler" \
            cholesky "$HEDDLE_TEST_MATRICES/${known%=*}.mtx"
    done
done
