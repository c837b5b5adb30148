#!/bin/bash
# The configurations, the machine file and the workflow that the manual shows are accepted.
# shellcheck source=tests/manual/common.bash
. "$SOURCE_DIR/tests/manual/common.bash"

cut_blocks cfg
cut_blocks json
mv simulator-*.cfg machine
"$BUILD_DIR/heddle" sim "$(grep -l schemaVersion ./*.json)" --machine ./machine --scheduler ws \
    --json >out 2>err || fail "heddle sim: $(<err)"
[[ $(json_number tasks "$(head -c 200 out | tr '\n' ' ')") == 2 ]] || fail "heddle sim printed: $(<out)"

configurations=(*.cfg)
((${#configurations[@]} >= 8)) || fail "only these were found: ${configurations[*]}"
for file in "${configurations[@]}"; do
    "$BUILD_DIR/heddle" config "$file" >out 2>err || fail "$(<err)"
done
