#!/bin/bash
# Tiles with halos give the serial grid, and the reduction the serial count, on each sort of device.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

expect() {
    [[ $(json_number "$1" "$(<out)") == "$2" ]] || fail "expected $1 to be $2, but got: $(<out)"
}

for scheduler in ws heft debug:reverse debug:random; do
    expect_checked $((21 * 21)) "$scheduler" 3 stencil --size 19 --tile 5 --rounds 2 --tolerance 0.01
    expect moving 0
    (($(json_number sweeps "$(<out)") > 8)) || fail "it stopped at the first test: $(<out)"
done

for shape in '1 1' '7 100' '6 1' '17 8'; do
    read -r size tile <<<"$shape"
    expect_checked $(((size + 2) ** 2)) ws 2 stencil --size "$size" --tile "$tile" --tolerance 0.01
done

# With no tolerance, each of the random cells moves in each of a test's eight sweeps.
expect_checked $((22 * 22)) ws 2 stencil --size 20 --tile 7 --tolerance 0 --tests 1
expect sweeps 8
expect moving $((8 * 20 * 20))

# on WAY DEVICE [OPTION]...: that device ran tiles in that way.
on() {
    "$BUILD_DIR/heddle" run --device "${@:2}" --profiler stats stencil --size 24 --tile 10 --tests 2 \
        >out 2>err || fail "status $? on '${*:2}': $(<err)"
    grep -qE "^diffuse +${2}0 +$1 +[1-9]" err || fail "on '${*:2}' the profile is: $(<err)"
}
on cpu ascend-sim
on cpu ascend-sim --set ascend-sim.count=2 --set 'ascend-sim.memory_limit=2 KiB'
if "$BUILD_DIR/heddle" info opencl >out 2>&1; then
    on portable opencl
else
    skip "the rest passed, but there is no OpenCL device"
fi
