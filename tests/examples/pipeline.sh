#!/bin/bash
# Every ring depth and nesting level gives the right image, or a refusal that names the hazard.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

width=33
height=21

# try SCHEDULER WORKERS DEPTH NESTING [OPTION]...
try() {
    local depth=$3 nesting=$4
    local command=("$1" "$2" pipeline --width "$width" --height "$height" --depth "$depth"
        --nesting "$nesting" --rounds 2 "${@:5}")
    if ((depth >= 4 || depth >= height)); then
        expect_checked $((width * height)) "${command[@]}"
        return
    fi
    ends_with 2 "hazard: in a ring of $depth, row $depth of scan would overwrite row 0" \
        run_example "${command[@]}"
    ((nesting == 0)) || grep -q 'the runtime refused it: .*parent' err ||
        fail "the runtime's refusal is missing from '${command[*]}': $(<err)"
}

# A sanitizer gets a third of the mixes, in which any two values still meet.
turn=0
for workers in 1 2 4; do
    for depth in 1 2 3 4 5 8 21; do
        for nesting in 0 1 2 3 8; do
            turn=$((turn + 1))
            [[ ${SANITIZER:-no} == no ]] || ((turn % 3 == 0)) || continue
            try ws "$workers" "$depth" "$nesting"
            ((nesting == 0)) || try ws "$workers" "$depth" "$nesting" --wait --unsealed
        done
    done
done

for scheduler in fifo debug debug:reverse debug:random; do
    try "$scheduler" 1 4 3 --wait
    try "$scheduler" 1 3 1
    try "$scheduler" 2 5 0 --unsealed
    try "$scheduler" 2 2 2 --wait
    try "$scheduler" 4 4 1
    try "$scheduler" 4 8 2 --wait --unsealed
done

try ws 1 4 64 --wait
try ws 2 100 1

# A ring that holds the whole image is deep enough, however shallow.
width=1
for height in 1 2 3 4; do
    try ws 2 "$height" 1
    ((height == 1)) || try ws 2 $((height - 1)) 1
done

# Children must get through a window that their parents fill.
for workers in 1 2; do
    settings='runtime = { window = 2; };' \
        expect_checked 800 ws "$workers" pipeline --width 8 --height 100 --nesting 3 --wait
done
