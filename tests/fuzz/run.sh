#!/bin/bash
# run.sh TARGET SECONDS [LIBFUZZER'S OPTION]...: runs one target in a folder of its own, which keeps
# the corpus for the next run.
set -euo pipefail
target=$1 seconds=$2
shift 2
samples=$SOURCE_DIR/tests/fuzz/samples
folder=$BUILD_DIR/tests/fuzz/work/runs/$target
rm -rf "$folder/seeds"
mkdir -p "$folder/corpus" "$folder/seeds"
cd "$folder"

# split_at PATTERN FILE: each line that matches starts a seed, and a line of ==== is left out.
split_at() {
    awk -v mark="$1" -v stem="seeds/${2##*/}-" '
        $0 ~ mark { close(stem count); count++ }
        count && $0 != "====" { print > (stem count) }' "$2"
}

train() {
    printf abc | "$BUILD_DIR/heddle" run train - --steps 2 --layers 1 --width 2 --heads 1 \
        --hidden 1 --context 2 --batch 1 "$@" >log 2>&1 || { cat log >&2 && false; }
}

options=(-max_len=4096)
case $target in
checkpoint)
    train --checkpoint seeds/plain
    train --checkpoint seeds/diloco --local-steps 2
    options=(-max_len=24576 -malloc_limit_mb=16)
    ;;
config)
    cp "$SOURCE_DIR"/config/*.conf seeds/
    iconv -f UTF-8 -t UTF-16 seeds/debug.conf >seeds/wide.conf
    ;;
dialect)
    split_at '^(====|----)$' "$SOURCE_DIR/tests/dialect/refusals.txt"
    cp "$SOURCE_DIR"/tests/dialect/*.hdk seeds/
    options=(-max_len=8192)
    ;;
gguf)
    "$BUILD_DIR/tests/fuzz/seeds" seeds
    options=(-max_len=8192 -malloc_limit_mb=16)
    ;;
machine) cp "$SOURCE_DIR"/config/machines/*.conf seeds/ ;;
market) printf '%%%%MatrixMarket matrix array real general\n%%%01030d\n1 1\n2%1030s\n' 0 '' >seeds/long ;;
record)
    "$BUILD_DIR/tests/lab/read/runs" seeds
    "$BUILD_DIR/heddle" sim "$SOURCE_DIR/config/heft-paper.json" --machine heft-paper \
        --scheduler heft --record seeds/simulated >log
    "$BUILD_DIR/heddle" sim seeds/seed-1.record --machine gpu4 --scheduler ws \
        --record seeds/replayed >log 2>&1
    options=(-max_len=8192)
    ;;
workflow) cp "$samples/workflow.json" "$SOURCE_DIR/config/heft-paper.json" seeds/ ;;
esac
[[ ! -e $samples/$target.txt ]] || split_at '^====$' "$samples/$target.txt"

# libFuzzer stops in the second after the one that it is given.
if "$BUILD_DIR/tests/fuzz/work/fuzz" --target="$target" -timeout=60 -len_control=10 \
    -max_total_time=$((seconds > 1 ? seconds - 1 : 1)) "${options[@]}" "$@" corpus seeds >log 2>&1; then
    echo "$target: $(grep -aE '^#[0-9]+\s+DONE' log | tr '\t' ' ')"
else
    grep -avE '^#[0-9]' log | tail -n 80 >&2
    echo "$target: FAILED; the input and the log are in $folder" >&2
    exit 1
fi
