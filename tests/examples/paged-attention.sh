#!/bin/bash
# Inferred and explicit dependencies give the serial result, sealed or not.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

# attend SCHEDULER WORKERS BATCH LENGTH PAGE [OPTION]...
attend() {
    expect_checked $(($3 * 3 * 5)) "$1" "$2" paged-attention --heads 3 --dim 5 --rounds 2 \
        --batch "$3" --length "$4" --page "$5" "${@:6}"
}

for switches in '' --explicit --unsealed '--explicit --unsealed'; do
    read -ra options <<<"$switches"
    for scheduler in ws fifo debug:reverse debug:random; do
        for workers in 1 4; do
            attend "$scheduler" "$workers" 7 37 4 ${options[@]+"${options[@]}"}
        done
    done
done

# In reverse, a task with a missing edge runs too early. With one page, that includes the edge from
# the new token.
attend debug:reverse 1 3 4 4 --explicit

attend ws 2 1 1 1
attend ws 2 3 16 16 --explicit
attend ws 2 3 5 64
# More tasks than the window holds, so that dropped scratch is used again.
attend ws 2 8 200 1 --unsealed
attend ws 2 8 200 1 --unsealed --explicit
