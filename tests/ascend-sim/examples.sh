#!/bin/bash
# The examples are right on every chip, alone and beside cpu, and the profile says where they ran.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

# simulate NAME [OPTION]...: on $chip, with more options of `heddle run` in $with.
simulate() {
    local more
    read -ra more <<<"${with:-}"
    "$BUILD_DIR/heddle" run ${more[@]+"${more[@]}"} --device ascend-sim \
        --set "ascend-sim.chip=$chip" --profiler stats --set stats.format=json \
        --set stats.output=stats "$@" --json
}

# expect_right COUNT NAME [OPTION]...
expect_right() {
    what="'${*:2}' on $chip ${with:-}"
    simulate "${@:2}" >out 2>err || fail "status $? from $what: $(<err)"
    [[ $(<out) == *"\"checked\": $1}" ]] || fail "$what printed: $(<out)"
}

# total KEY PATTERN: the sum of a column, over the rows of the profile that match.
total() {
    json_number "$1" "$(grep -E "$2" stats)" | awk '{ sum += $1 } END { print sum + 0 }'
}

# expect_runs CUBE VECTOR: that many tasks ran on cores of each kind.
expect_runs() {
    [[ $(total runs '"engine": "cube"') == "$1" && $(total runs '"engine": "vector"') == "$2" ]] ||
        fail "$what should have run $1 cube and $2 vector tasks: $(<stats)"
}

# expect_shared COUNT KERNELS: that many of their tasks ran, and some of them on the chip.
expect_shared() {
    (($(total tasks "\"kernel\": \"($2)\", \"device\"") == $1)) || fail "$what ran: $(<stats)"
    (($(total tasks '"device": "ascend-sim.*"launches"') > 0)) || fail "$what left the chip idle"
}

# 3 products of 4 by 4 tiles, twice.
bgemm=($((3 * 19 * 19)) bgemm --batch 3 --size 19 --tile 5 --rounds 2)
# Sequences of 37, 31 and 25 tokens, which is 25 pages, twice.
attention=($((3 * 3 * 5)) paged-attention --batch 3 --length 37 --page 4 --heads 3 --dim 5 --rounds 2)
pipeline=($((33 * 20)) pipeline --width 33 --height 20 --depth 4)
beside_cpu='--device cpu --set cpu.workers=1'

for chip in a2 a3 a5; do
    for switches in '' --unsealed --graph '--graph --unsealed'; do
        read -ra options <<<"$switches"
        with='' expect_right "${bgemm[@]}" ${options[@]+"${options[@]}"}
        expect_runs 384 96
        with=$beside_cpu expect_right "${bgemm[@]}" ${options[@]+"${options[@]}"}
        expect_shared 480 'multiply|sum'
    done
    for switches in '' --unsealed --explicit '--explicit --unsealed'; do
        read -ra options <<<"$switches"
        with='' expect_right "${attention[@]}" ${options[@]+"${options[@]}"}
        expect_runs 100 106
        with=$beside_cpu expect_right "${attention[@]}" ${options[@]+"${options[@]}"}
        if [[ $switches == --explicit* ]]; then
            expect_runs 0 0
        else
            expect_shared 206 'append|score|softmax|weigh|merge'
        fi
    done
    for switches in '' --wait '--nesting 0' '--nesting 3 --unsealed'; do
        read -ra options <<<"$switches"
        with=$beside_cpu expect_right "${pipeline[@]}" ${options[@]+"${options[@]}"}
        (($(total tasks '"kernel": "scan", "device": "cpu0"') == 20)) || fail "$what: $(<stats)"
    done

    with='--set ascend-sim.memory_limit=8KiB' expect_right "${bgemm[@]}" --graph
    expect_runs 384 96
    with='--set ascend-sim.memory_limit=8KiB' expect_right "${attention[@]}"
    expect_runs 100 106
done

ends_with 2 'add the device cpu' simulate "${pipeline[@]:1}"
