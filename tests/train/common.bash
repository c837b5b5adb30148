# shellcheck shell=bash
# Adds to tests/config/common.sh or tests/ranks/common.sh, which is sourced first.
export LC_ALL=C
export OPENBLAS_NUM_THREADS=1 # its threads would spin at each start

# Small enough for tests/train/plain.c.
tiny=(--layers 2 --width 8 --heads 2 --kv-heads 1 --hidden 12 --context 6 --batch 5 --rate 0.01
    --warmup 2 --decay 5 --seed 3)
# shellcheck disable=SC2034 # for the scripts that source this
exactly=(--set runtime.deterministic=true)
echo 'Über one thread and under the next, the shuttle carries the weft through the shed.' >text

# result NAME [FILE]: a number of the JSON.
result() {
    sed -nE "s/.*\"$1\": (-?[0-9][-+.e0-9]*)[,}].*/\1/p" "${2:-out}"
}

losses() {
    sed -nE 's/.*"losses": \[(.*)\].*/\1/p' "$1"
}

# holds EXPRESSION: in awk.
holds() {
    awk "BEGIN { exit !($1) }" || fail "it is not so that $1"
}

# agrees_with_plain LAUNCHER... [-- OPTION...]: the tiny model's losses and last weights are those
# of an independent calculation.
agrees_with_plain() {
    [ -e first.gguf ] || exits 0 heddle run train text "${tiny[@]}" --steps 0 -o first.gguf
    local launcher=()
    while (($#)) && [ "$1" != -- ]; do launcher+=("$1") && shift; done
    exits 0 "${launcher[@]}" train text "${tiny[@]}" --steps 7 -o last.gguf --json "${@:2}"
    cp out run.json
    exits 0 "$BUILD_DIR/tests/train/plain" text first.gguf last.gguf run.json
}

# resumes_exactly LAUNCHER... [-- OPTION...]: in two runs as in one. The second takes its
# options from the checkpoint.
resumes_exactly() {
    local launcher=()
    while (($#)) && [ "$1" != -- ]; do launcher+=("$1") && shift; done
    launcher+=("${exactly[@]}" train text --json)
    rm -f whole.state parts.state
    exits 0 "${launcher[@]}" "${tiny[@]}" "${@:2}" --steps 8 --checkpoint whole.state -o whole.gguf
    cp out whole.json
    exits 0 "${launcher[@]}" "${tiny[@]}" "${@:2}" --steps 4 --checkpoint parts.state -o parts.gguf
    exits 0 "${launcher[@]}" --steps 8 --checkpoint parts.state --checkpoint-every 1 -o parts.gguf
    has out '"steps": 8, "resumed_steps": 4'
    [ "$(losses out)" = "$(losses whole.json)" ] || fail "the losses differ: $(<whole.json)"
    cmp whole.state parts.state || fail "the checkpoints differ"
    cmp whole.gguf parts.gguf || fail "the models differ"
}

# await COMMAND...: until it succeeds.
await() {
    local tries=1200
    until "$@"; do
        ((tries--)) || fail "it never came about that: $*"
        sleep 0.05
    done
}

# ends STATUS PID: of a job in the background.
ends() {
    local status=0
    wait "$2" || status=$?
    [ "$status" = "$1" ] || fail "exit status $status, not $1"
}
