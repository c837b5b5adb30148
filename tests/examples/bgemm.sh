#!/bin/bash
# Submitted and replayed products give the serial result, and a graph is recorded only once.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

# multiply RECORDINGS SCHEDULER WORKERS SIZE TILE [OPTION]...
multiply() {
    expect_checked $((5 * $4 * $4)) "$2" "$3" bgemm --batch 5 --rounds 3 --size "$4" --tile "$5" \
        "${@:6}"
    [[ $(json_number recordings "$(<out)") == "$1" ]] || fail "'$*' printed: $(<out)"
}

for scheduler in ws fifo debug:reverse debug:random; do
    for workers in 1 4; do
        multiply 0 "$scheduler" "$workers" 19 5
        multiply 0 "$scheduler" "$workers" 19 5 --unsealed
        multiply 1 "$scheduler" "$workers" 19 5 --graph
        multiply 1 "$scheduler" "$workers" 19 5 --graph --unsealed
    done
done

for shape in '1 1' '7 100' '12 1' '16 8' '17 8'; do
    read -r size tile <<<"$shape"
    multiply 0 ws 2 "$size" "$tile" --unsealed
    multiply 1 ws 2 "$size" "$tile" --graph
done
