#!/bin/bash
# The opencl device from the command line, without a platform and with one.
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
