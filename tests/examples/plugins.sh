#!/bin/bash
# The example plugins build from the public headers alone, conform, and do what they say.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

heddle=$BUILD_DIR/heddle
export HEDDLE_PLUGIN_PATH=$PWD
read -ra cc <<<"$CC"
[[ ${SANITIZER:-no} == no ]] || cc+=("-fsanitize=$SANITIZER")

# conforms KIND NAME [OPTION]...
conforms() {
    "${cc[@]}" -std=c11 -O1 -Wall -Wextra -Werror -pedantic-errors -shared -fPIC -pthread \
        -I"$SOURCE_DIR/plugin-api" "$SOURCE_DIR/examples/plugins/$2.c" -o "heddle-$1-$2.so"
    "$heddle" check "${@:2}" >out || fail "heddle check $2: $(<out)"
}

# Four tiles on a side make 4 GEMMs, and 16 other tasks.
factors() {
    (expect_logdet "$(covariance_logdet 128)" "$heddle" run "$@" cholesky --size 128 --tile 32) \
        2>err || fail "$(<err)"
}

conforms device matmul
grep -qE '^pass +hd.gemm: its own version took [1-9][0-9]* of [0-9]+ trials$' out ||
    fail "the check did not try the device's own GEMM: $(<out)"
grep -qxE 'pass +hd.syrk' out || fail "the check did not see SYRK fall back: $(<out)"
factors --device matmul --profiler stats
for row in 'gemm +matmul0 +operator +4' 'potrf +matmul0 +cpu +4' {syrk,trsm}' +matmul0 +cpu +6'; do
    grep -qxE "hd.$row" err || fail "the profile lacks '$row': $(<err)"
done

conforms scheduler longest-path
factors --scheduler longest-path --profiler record
"$heddle" sim heddle.record --machine gpu4 --scheduler longest-path >out || fail "heddle sim: $(<out)"

# On two workers, `head` must start at once for all to end in 11 s. It is the shortest ready task,
# and has no longer a chain of successors than the others, so only their estimates tell.
cat >chain.json <<'END'
{"name": "chain", "schemaVersion": "1.5", "workflow": {
  "specification": {"tasks": [
    {"name": "a", "id": "a", "parents": [], "children": ["end"]},
    {"name": "head", "id": "head", "parents": [], "children": ["tail"]},
    {"name": "b", "id": "b", "parents": [], "children": ["end"]},
    {"name": "tail", "id": "tail", "parents": ["head"], "children": []},
    {"name": "end", "id": "end", "parents": ["a", "b"], "children": []}], "files": []},
  "execution": {"tasks": [
    {"id": "a", "runtimeInSeconds": 4}, {"id": "head", "runtimeInSeconds": 1},
    {"id": "b", "runtimeInSeconds": 4}, {"id": "tail", "runtimeInSeconds": 10},
    {"id": "end", "runtimeInSeconds": 1}]}}}
END
for case in '1 11' '0 15'; do
    read -r depth seconds <<<"$case"
    "$heddle" sim chain.json --workers 2 --scheduler longest-path --set "longest-path.depth=$depth" >out
    grep -qE "^longest-path +$seconds\.000 s" out || fail "at a depth of $depth: $(<out)"
done
