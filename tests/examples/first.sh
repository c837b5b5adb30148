#!/bin/bash
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

for scheduler in ws prio numa heft fifo debug; do
    output=$("$BUILD_DIR/heddle" run --scheduler "$scheduler" first)
    [[ $output == "even: 2550, odd: 2500" ]] || fail "under $scheduler it printed: $output"
done

echo 'scheduler = "absent";' >bad.conf
HEDDLE_CONFIG=bad.conf "$BUILD_DIR/first" >out 2>err && fail "a bad configuration was accepted"
grep -q '^first: .*absent' err || fail "the error does not name the plugin: $(<err)"
[[ ! -s out ]] || fail "it printed sums after an error"

(($(wc -l <"$SOURCE_DIR/examples/first.c") <= 30)) || fail "first.c is longer than 30 lines"
