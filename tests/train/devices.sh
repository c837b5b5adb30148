#!/bin/bash
# The same numbers on every device.
# shellcheck source=tests/config/common.sh
. "$SOURCE_DIR/tests/config/common.sh"
# shellcheck source=tests/train/common.bash
. "$SOURCE_DIR/tests/train/common.bash"

agrees_with_plain heddle run --device ascend-sim
has run.json '"devices": ["ascend-sim0"]'
agrees_with_plain heddle run --device cpu --device ascend-sim -- --eager --local-steps 3
agrees_with_plain heddle run --set runtime.check_access=true -- --isa reference
agrees_with_plain heddle run -- --isa portable
resumes_exactly heddle run --device ascend-sim

if heddle info opencl >/dev/null 2>&1; then
    agrees_with_plain heddle run --device opencl
    has run.json '"devices": ["opencl0"'
fi
