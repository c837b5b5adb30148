#!/bin/bash
# Every sample configuration starts a runtime.
# shellcheck source=tests/config/common.sh
. "$SOURCE_DIR/tests/config/common.sh"

for sample in "$SOURCE_DIR"/config/*.conf; do
    reads_back "$sample"
    [ "${sample##*/}" != mpi.conf ] || continue # tests/ranks starts it, on loopback alone
    exits 0 heddle run -c "$sample" "$EMBEDDER" "$LIBRARY" .
    has out 'workers: '
done
[ -s run.json ] || fail "profile.conf wrote no trace"

: >empty.conf
exits 0 heddle config empty.conf
mv out built-in.conf
exits 0 heddle config "$SOURCE_DIR/config/default.conf"
diff <(without_comments built-in.conf) <(without_comments out) || fail "it is not the default"
