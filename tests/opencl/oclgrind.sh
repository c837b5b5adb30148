#!/bin/bash
# Runs the tests, and cholesky, in a simulator that checks every access of every kernel.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"
command -v oclgrind >/dev/null || skip "oclgrind is not installed"

# Oclgrind is preloaded, and so comes before the sanitizer's library.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0

checked() {
    rm -f report
    oclgrind --data-races --uniform-writes --log report "$@" || fail "status $? from: $*"
    [[ -e report ]] || fail "Oclgrind did not run: $*"
    [[ ! -s report ]] || fail "Oclgrind reports on '$*': $(<report)"
}

checked "$BUILD_DIR/tests/opencl/kernels"
checked "$BUILD_DIR/tests/opencl/memory"

echo 'devices = [ "opencl" ];' >opencl.conf
HEDDLE_CONFIG=opencl.conf expect_logdet "$(covariance_logdet 50)" \
    checked "$BUILD_DIR/cholesky" --size 50 --tile 20
