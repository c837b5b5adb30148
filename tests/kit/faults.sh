#!/bin/bash
# heddle check fails each broken plugin, and its first failure names the rule that was broken.
# shellcheck source=tests/kit/common.sh
. "$SOURCE_DIR/tests/kit/common.sh"

# blames KIND FAULT CASE WORDS [OPTION]...: of all the cases, that one is the first to fail.
# A sanitizer runs only that one, since the others would show it the same thing each time.
blames() {
    local only=()
    [[ ${SANITIZER:-no} == no ]] || only=(--case "$3")
    exits 1 heddle check "$(faulty "$1")" --set "faulty.fault=$2" --fail-fast \
        ${only[@]+"${only[@]}"} "${@:5}"
    has out "FAIL $3 rule: " "$4" ' 1 failed'
}

# The same without the cases before it, which take a while to pass.
blames_alone() {
    blames "$@" --case "$3"
}

blames scheduler one-device open 'too many devices'
blames scheduler returns-twice once 'twice'
blames scheduler drops-task every-task 'was ready, but "next" gave it to no worker'
has out 'rule: No ready task is dropped'
blames scheduler ignores-restrictions restrictions 'which may not run it'
blames scheduler loses-wake-up wake-ups 'every worker slept while task'
blames scheduler priority-range priorities 'gave it to no worker'
blames scheduler fixed-capacity burst 'gave it to no worker'
blames scheduler knows-each-once announced-anew 'gave it to no worker'
blames scheduler touches-old-task task-lifetime 'when that was no longer valid'
blames scheduler global-state two-at-once 'seen:'
blames scheduler own-seed repeatable 'it chose differently'
[ ! -d /proc/self/task ] || blames scheduler owns-thread passive 'it started a thread'
blames scheduler crashes once 'it crashed while running its "next": Segmentation fault'
has out 'it printed: last words'
blames scheduler exits once 'it exited with status 0 while running its "next"'

blames profiler crashes events 'it crashed while running its "consume"'
blames profiler workers-only device-lanes 'it crashed'
blames profiler chokes-on-unasked other-kinds 'it crashed'
blames profiler chokes-on-unknown unknown-kinds 'what is kind'
blames profiler keeps-batch batch-lifetime 'while running its "consume"'
blames profiler no-escaping names 'no longer JSON'
blames profiler opens-late bad-output 'succeeded where its file cannot be made'
blames profiler fails-mutely bad-output 'without giving a cause'
blames profiler swallows-error full-disk 'its file could not grow'

blames device absent open 'it cannot be checked on this machine'
blames device odd-alignment open 'no power of two'
DOUBLE_TABLE=without-poll blames device none slots 'needs the slot "poll"'
blames device copies-late copy-completion 'read host memory after "poll" gave its outcome'
blames device copies-whole-words copies '1 of 1 bytes were wrong'
blames device overlaps allocations 'two allocations overlap'
blames device never-frees release 'the device is full'
blames device ignores-offset copy-offsets 'at offset 512'
blames device ignores-pitch copy-pitches 'with pitch 256'
blames device reorders-copies copy-order 'several copies in'
blames device signals-early completion 'was running after its launch had an outcome'
blames device crashes completion 'it crashed while running its "launch"'
blames device runs-twice launch 'of block 0 ran 2 times'
blames device skips-block blocks 'of block 2 ran 0 times'
blames device ignores-operand-offset offsets 'with portable source: after a launch at offsets'
blames device ignores-plane-pitch pitches 'with portable source: after a launch on planes'
blames device drops-words failures 'did not reach host->fail'
blames device swallows-error failures 'block 3 of 5 failed'
blames device ignores-enqueue functions 'the function gave'
blames device builds-nonsense bad-code 'did not fail'
blames device reorders order 'launches on one queue'
blames device stays-failed after-failure 'the launch after a failing one failed'
passes "$(faulty device)" --set faulty.fault=replays-graphs --case graphs
passed graphs
passes "$(faulty device)" --set faulty.fault=copies-from-peers --case peer-copies
passed peer-copies
blames_alone device skips-changed-nodes graphs 'two replays with different arguments'
blames_alone device hides-failed-nodes graphs 'named node 2 0 times'
blames_alone device ignores-peer-pitch peer-copies 'a copy from device 0'
blames_alone device wrong-clock reports 'but "now" gave'
blames_alone device ignores-beta hd.gemm 'in its own operator: hd.gemm for f64'
has out 'in plane 0, row 0, column 0, and should have'
blames_alone device ignores-upper hd.syrk 'flags 5'
blames_alone device ignores-unit hd.trsm 'flags 16'
blames_alone device ignores-upper hd.potrf 'flags 4'
blames_alone device drops-odd-block hd.linear 'hd.linear for q4_0'
blames_alone device fixes-epsilon hd.linear ', gain '
blames_alone device narrows-window hd.attention 'O has'
blames_alone device approximates-gelu hd.unary 'function 10'
blames_alone device skips-block hd.softmax 'through libheddle-ops: hd.softmax for f32'
blames_alone device accepts-unknown operator-args 'an unknown field'
blames_alone device accepts-any-function operator-args 'hd.unary with an unknown function'
blames_alone device knows-any-name native 'it gave an object'

# These show only after a wait, so they get a short time limit, and wait side by side.
waiters=()
in_background() {
    (mkdir "plugins/$2" && cd "plugins/$2" && blames_alone "$@" --timeout 1.5) &
    waiters+=($!)
}
in_background scheduler hangs once 'it hung while running its "next", and was stopped after 1.5 s'
in_background device blocks-in-poll poll '"poll" waited for a launch to end'
in_background device never-rings rings 'ended after "watch", but no ring came'
in_background device misses-ended rings 'ended before or soon after "watch", but no ring came'
in_background device copies-never-ring copy-rings 'no ring came'
in_background device runs-one-part clusters 'only 1 of 2 parts of a block'
in_background device starts-one-by-one together 'only 1 of 2 parts'
for waiter in "${waiters[@]}"; do
    wait "$waiter"
done

nothing_is_left
