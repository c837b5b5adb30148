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

    # The two round differently, so the bits show where the tasks ran.
    run=("${exactly[@]}" train text "${tiny[@]}" --steps 7 --local-steps 3 -o)
    exits 0 heddle run "${run[@]}" alone.gguf
    exits 0 heddle run --device cpu --device opencl "${run[@]}" beside.gguf
    has err 'under runtime.deterministic only cpu0 is used'
    cmp alone.gguf beside.gguf || fail "another device took part"
fi
