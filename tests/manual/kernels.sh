#!/bin/bash
# The manual's kernels in OpenCL C, CUDA and Metal give the right answer: the first on the machine's
# driver, and the others on test doubles.
# shellcheck source=tests/manual/common.bash
. "$SOURCE_DIR/tests/manual/common.bash"

# settings_of FAMILY: the options that lead it to its double, if it has one.
settings_of() {
    # shellcheck disable=SC2016 # for the inner shell
    [[ $1 == opencl ]] || bash -c '. "$SOURCE_DIR/tests/$1/common.bash"; echo "$settings"' - "$1"
}

families=()
if "$BUILD_DIR/heddle" info opencl >out 2>&1; then families+=(opencl); fi
[[ ! -e $BUILD_DIR/tests/cuda/.libs/libdriver-double.so ]] || families+=(cuda)
[[ ! -e $BUILD_DIR/tests/metal/.libs/metal-double.so ]] || families+=(metal)
((${#families[@]})) || skip "there is no OpenCL driver, and no double was built"

for family in "${families[@]}"; do
    echo "devices = { plugin = \"$family\"; $(settings_of "$family") };" >run.conf
    listing "docs/$family.md" 1 | compile -include heddle/heddle.h -o scale -x c - -x none \
        "$BUILD_DIR/tests/manual/.libs/libscale.a" -L"$BUILD_DIR/.libs" -lheddle -Wl,-rpath,"$BUILD_DIR/.libs"
    HEDDLE_CONFIG=run.conf ./scale || fail "the kernel of docs/$family.md"
done
