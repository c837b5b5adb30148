#!/bin/bash
# The opencl device from the command line: absent, checked, and under the cholesky example.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

heddle() {
    "$BUILD_DIR/heddle" "$@"
}

mkdir no-drivers
OCL_ICD_VENDORS=$PWD/no-drivers ends_with 1 'the OpenCL loader finds no platform; install' \
    heddle run --device opencl first

export OCL_ICD_VENDORS=pocl.icd
heddle info opencl >out || skip "PoCL is not installed"
grep -q 'on Portable Computing Language' out || fail "heddle info printed: $(<out)"

order=192 tile=32
on_opencl() {
    heddle run --device opencl --profiler stats --set stats.format=json \
        --set stats.output=stats.json "$@" cholesky --size $order --tile $tile --json
}

# figure KEY: from the row of opencl0.
figure() {
    json_number "$1" "$(tr -d '\n' <stats.json | tr -s ' ' | sed 's/ }/}/g' |
        grep -o '{[^{}]*"device": "opencl0"[^{}]*"bytes_in"[^{}]*}')"
}

# expect_logdet adds --json at the end, which on_opencl has already put in its place.
factor() {
    on_opencl "${@:1:$#-1}"
}

side=$((order / tile))
lower=$((side * (side + 1) * tile * tile * 4))
expect_logdet "$(covariance_logdet $order)" factor
(($(figure launches) == side * (side + 1) * (side + 2) / 6)) || fail "launches: $(<stats.json)"
(($(figure bytes_in) == lower)) || fail "$(figure bytes_in) bytes went in, not $lower"
# Each diagonal tile also gives a status of four bytes.
(($(figure bytes_out) == lower + 4 * side)) || fail "$(figure bytes_out) bytes came out"

expect_logdet "$(covariance_logdet $order)" factor --set opencl.memory_limit=$((order * order * 2))
(($(figure bytes_in) > lower)) || fail "nothing was evicted in a quarter of the matrix"
