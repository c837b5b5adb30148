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

# expect_shared TASKS KERNELS COUNT NAME [OPTION]...: beside cpu, each round runs that many tasks of
# those kernels. The processor may finish a short run alone, so it grows until both take part.
expect_shared() {
    local rounds
    for ((rounds = 2; rounds <= 1024; rounds *= 2)); do
        with=$beside_cpu expect_right "${@:3}" --rounds "$rounds"
        (($(total tasks "\"kernel\": \"($2)\", \"device\"") == $1 * rounds)) ||
            fail "$what ran other tasks: $(<stats)"
        (($(total tasks '"device": "ascend-sim.*"launches"') == 0)) || return 0
    done
    fail "$what left the chip idle"
}

# 3 products of 4 by 4 tiles.
bgemm=($((3 * 19 * 19)) bgemm --batch 3 --size 19 --tile 5)
# Sequences of 37, 31 and 25 tokens, which is 25 pages.
attention=($((3 * 3 * 5)) paged-attention --batch 3 --length 37 --page 4 --heads 3 --dim 5)
pipeline=($((33 * 20)) pipeline --width 33 --height 20 --depth 4)
beside_cpu='--device cpu --set cpu.workers=1'
cramped='--set ascend-sim.memory_limit=8KiB'

# The chips share their code, so a sanitizer gets only the A3, which is two devices.
chips=(a2 a3 a5)
[[ ${SANITIZER:-no} == no ]] || chips=(a3)
for chip in "${chips[@]}"; do
    for switches in '' --unsealed --graph '--graph --unsealed'; do
        read -ra options <<<"--rounds 2 $switches"
        expect_right "${bgemm[@]}" "${options[@]}"
        expect_runs 384 96
        expect_shared 240 'multiply|sum' "${bgemm[@]}" "${options[@]}"
    done
    for switches in '' --unsealed --explicit '--explicit --unsealed'; do
        read -ra options <<<"--rounds 2 $switches"
        expect_right "${attention[@]}" "${options[@]}"
        expect_runs 100 106
        if [[ $switches == --explicit* ]]; then
            with=$beside_cpu expect_right "${attention[@]}" "${options[@]}"
            expect_runs 0 0
        else
            expect_shared 103 'append|score|softmax|weigh|merge' "${attention[@]}" "${options[@]}"
        fi
    done
    for switches in '--nesting 0' '--nesting 1 --wait' '--nesting 3 --unsealed'; do
        read -ra options <<<"$switches"
        expect_shared 60 'scan|blur|sharpen' "${pipeline[@]}" "${options[@]}"
        (($(total tasks '"(scan|parent)", "device": "ascend') == 0)) || fail "$what: $(<stats)"
    done

    with=$cramped expect_right "${bgemm[@]}" --graph
    expect_runs 192 48
    with=$cramped expect_right "${attention[@]}"
    expect_runs 50 53
done

ends_with 2 'add the device cpu' simulate "${pipeline[@]:1}"
