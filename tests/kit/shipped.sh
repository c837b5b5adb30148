#!/bin/bash
# Every shipped plugin passes heddle check, and the cases that it should support really ran.
# shellcheck source=tests/kit/common.sh
. "$SOURCE_DIR/tests/kit/common.sh"

mapfile -t operators < <(cat "$SOURCE_DIR"/plugin-api/heddle-plugin/*operators.h |
    sed -n 's/^#define HD_OP_.* "\(.*\)"$/\1/p')

for file in "$BUILD_DIR"/.libs/heddle/heddle-*.so; do
    name=${file##*/heddle-}
    name=${name#*-}
    case $file in
    *-opencl.so | *-ascend-sim.so) continue ;;
    *-ascend.so | *-cuda.so | *-metal.so) continue ;; # their own tests give them doubles
    *-transport-*) continue ;; # mpi.sh has it
    *-scheduler-*) due=(wake-ups threads) ;;
    *-profiler-*) due=(unknown-kinds) ;;
    *) due=(blocks engines "${operators[@]}") ;;
    esac
    exits 0 heddle info "${name%.so}"
    lacks out 'cannot be used'
    passes "${name%.so}"
    passed "${due[@]}" program
done

passes debug --set debug.order=reverse --set 'debug.patience=5 ms'
passes debug --set debug.order=random --set 'debug.patience=5 ms'
for profiler in trace record; do
    passes "$profiler" --case bad-output --case full-disk
    passed bad-output full-disk
done

chips=(a3)
[[ ${SANITIZER:-no} != no ]] || chips+=(a2 a5)
for chip in "${chips[@]}"; do
    passes ascend-sim --set "ascend-sim.chip=$chip"
    passed copy-pitches order reports together clusters program "${operators[@]}"
done
passes ascend-sim --set 'ascend-sim.memory_limit=8 MiB' --case release
passed release

if heddle info opencl >out 2>err; then
    passes opencl --timeout 120
    passed copy-pitches order rings reports functions bad-code program "${operators[@]}"
else
    echo "opencl is not checked: $(cat out err)"
fi

nothing_is_left
