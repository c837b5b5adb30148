#!/bin/bash
# A new transport passes heddle check and joins real ranks; broken ones are caught.
# shellcheck source=tests/kit/common.sh
. "$SOURCE_DIR/tests/kit/common.sh"

exits 0 heddle new transport mine
has out 'heddle check ./mine/heddle-transport-mine.so'
(($(wc -l <mine/mine.c) < 200)) || fail "the template has 200 lines or more"
MAKEFLAGS='' PKG_CONFIG_PATH='' exits 0 make -C mine
lacks err warning
passes ./mine/heddle-transport-mine.so
has out '12 passed, 0 failed, 0 not supported'
export HEDDLE_PLUGIN_PATH=$PWD/mine

# two_ranks ARG...: the second's output goes to the file other.
two_ranks() {
    local status=0
    HEDDLE_RANK=1 HEDDLE_RANK_COUNT=2 HEDDLE_RENDEZVOUS=$TMPDIR heddle "$@" >other 2>&1 &
    HEDDLE_RANK=0 HEDDLE_RANK_COUNT=2 HEDDLE_RENDEZVOUS=$TMPDIR heddle "$@" || status=$?
    wait $! && [[ ! -s other ]] || status=99
    rm other
    return $status
}

exits 0 two_ranks run --transport mine cholesky --size 100 --tile 16 --json
has out '"ranks": 2,' '"logdet": -169.06'
exits 0 two_ranks check mine
has out 'not-supported alone: a launcher started' '10 passed, 0 failed, 2 not supported'

HEDDLE_RANK=2 HEDDLE_RANK_COUNT=2 exits 2 heddle run --transport mine cholesky
has err HEDDLE_RANK_COUNT
HEDDLE_RANK=1 HEDDLE_RANK_COUNT=2 HEDDLE_RENDEZVOUS=$TMPDIR \
    exits 1 heddle run --transport mine --set 'mine.patience=300 ms' \
    --set 'runtime.stall_timeout=1 ms' cholesky
has err 'transport "mine" has waited 0.001 s for the other ranks' 'rank 1 cannot meet the others'
HEDDLE_RANK=2 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=3 \
    exits 0 heddle run --transport mine --set mine.optional=true cholesky --size 8
has err '3 ranks were launched, but each runs alone: transport "mine" was skipped: ' HEDDLE_RANK

exits 1 heddle check mine --launcher false
has out 'FAIL ranks' '"false" started no rank, and exited with status 1' '9 not run'
exits 0 heddle check mine --launcher env --case order
has out 'not-supported order: it is the only rank'
refuses '--launcher is for a transport' check ws --launcher env
refuses '--launcher needs a command' check mine --launcher ''
rm -r mine

# blames FAULT CASE WORDS [OPTION]...
blames() {
    exits 1 heddle check "$(faulty transport)" --set "faulty.fault=$1" --case "$2" "${@:4}"
    has out "FAIL $2 rule: " "$3"
}

blames never-alone alone 'yet it has 2 ranks'
blames counts-from-one ranks 'rank'
blames crashes ranks 'rank 1 crashed: Segmentation fault'
has out 'it printed: last words'
blames returns-twice ranks 'a transfer that was not pending'
blames whole-words sizes 'the receive of 255 bytes'
blames overruns sizes 'wrote outside its bytes'
blames overtakes order 'was wrong'
blames one-thread threads 'wrong thread'
blames global-state two-at-once 'on rank'
HEDDLE_RANK=0 HEDDLE_RANK_COUNT=1 \
    exits 1 heddle check "$(faulty transport)" --set faulty.fault=never-alone
has out 'FAIL ranks' 'on rank 0 of 2' '9 not run'

# These show only after a wait, so they get a short time limit, and wait side by side.
waiters=()
in_background() {
    (mkdir "plugins/$1" && cd "plugins/$1" && blames "$@" --timeout 6) &
    waiters+=($!)
}
in_background blocks-in-start both-ways 'it hung while running its "start"'
in_background waits-in-poll silent-peers 'it hung while running its "poll"'
in_background waits-in-close close 'it hung while running its "close"'
in_background swallows-loss lost-rank 'neither ended nor failed'
for waiter in "${waiters[@]}"; do
    wait "$waiter"
done

nothing_is_left
