#!/bin/bash
# What the examples share: help, bad options, and the check of their results.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

example() {
    run_example ws 2 "$@"
}

for name in pipeline paged-attention bgemm; do
    "$BUILD_DIR/heddle" run "$name" --rounds 7 --help >out
    grep -q "^Usage: heddle run $name" out || fail "$name has no usage line: $(<out)"
    grep -q -- '--rounds N .*(default 1)' out || fail "$name does not show defaults: $(<out)"
    ends_with 2 "$name: --rounds: \"0\" is not a positive" example "$name" --rounds 0
    ends_with 2 'frobnicate' example "$name" --frobnicate
    ends_with 2 '"stray" is not an option' example "$name" stray
done

ends_with 2 '--nesting: "-1" is not a whole number' example pipeline --nesting -1
ends_with 2 '--nesting: 65 is more than the limit, 64' example pipeline --nesting 65
ends_with 2 '--depth: "0" is not a positive' example pipeline --depth 0
ends_with 2 '--tile: "4k" is not a positive' example bgemm --tile 4k
ends_with 2 'page' example paged-attention --page

ends_with 2 'too large for memory' example pipeline --width 16777216 --height 16777216
ends_with 2 'too large for memory' example paged-attention --batch 1048576 --length 1048576
ends_with 2 'too large for memory' example bgemm --size 65536 --tile 1

example bgemm --batch 2 --size 3 --graph >out
for line in 'size  *3' 'graph  *yes' 'unsealed  *no' 'checked  *18 values.*'; do
    grep -qx "$line" out || fail "the report lacks '$line': $(<out)"
done

echo 'scheduler = "absent";' >bad.conf
HEDDLE_CONFIG=bad.conf ends_with 2 'absent' "$BUILD_DIR/pipeline"
if [[ -w /dev/full ]]; then
    to_full_disk() { "$@" >/dev/full; }
    ends_with 1 'cannot write the results' to_full_disk example bgemm --size 2
fi

double=$BUILD_DIR/example-double
"$double" --rounds 2 >out || fail "a right result was refused"
ends_with 1 'round 1 is wrong: value 0 of result 1 is 1.001,' "$double" --rounds 2 --inexact
ends_with 1 'round 1 is wrong: value 0 of result 1 is nan' "$double" --rounds 2 --forget
ends_with 1 'the double was told to fail' "$double" --rounds 2 --fail
