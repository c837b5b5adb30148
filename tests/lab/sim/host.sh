#!/bin/bash
# The simulator as a scheduler's host, and what it says of schedulers that break the rules.
# shellcheck disable=SC2016 # the backquotes are those of the messages
# shellcheck source=tests/lab/sim/common.sh
. "$SOURCE_DIR/tests/lab/sim/common.sh"

machine 'memories = ({ name = "host"; }, { name = "m"; size = 100; });' \
    'links = { between = ["host", "m"]; bandwidth = "10 B/s"; latency = "1 s"; };' \
    'workers = ({ name = "cpu"; count = 2; numa_node = [0, 1]; package = 3; overhead = "0.5 s"; },' \
    '  { name = "gpu"; family = "cuda"; engine = "driver"; memory = "m"; speed = 2;' \
    '    kernels = { name = "c"; eligible = false; }; });'
graph 'x=20 y=30' 'a 4 - x y' 'b 2 a y y' 'c 1 ab y -'

play 'b c a' '' --set script.tell=true
diff - err <<'END' || fail "the host said otherwise"
worker 0: cpu cpu core, device 0, node 0, package 3, memory 0 of 0
worker 1: cpu cpu core, device 0, node 1, package 3, memory 0 of 0
worker 2: gpu cuda driver, device 1, node -1, package -1, memory 1 of 100
0 submitted a by -1 [20 bytes, mode 1, in 1] [30 bytes, mode 2, in 1]
0 submitted b by -1 [30 bytes, mode 3, in 1]
0 submitted c by -1 [30 bytes, mode 1, in 1]
0 ready a by -1 before bc [20 bytes, mode 1, in 1] [30 bytes, mode 2, in 1]
  devices 3, durations 4.5 4.5 2, transfer 2 + 1
5 finished a by 2 waited for before bc [20 bytes, mode 1, in 3] [30 bytes, mode 2, in 2]
5 ready b by 2 waited for before c [30 bytes, mode 3, in 2]
  devices 3, durations 2.5 2.5 1, transfer 3 + 1
11.5 finished b by 0 waited for before c [30 bytes, mode 3, in 1]
11.5 ready c by 0 waited for [30 bytes, mode 1, in 1]
  devices 1, durations 1.5 1.5 -1, transfer 3 + 1
13 finished c by 1 [30 bytes, mode 1, in 1]
END

# Without the flags there is nothing, and one warning for each.
SCRIPT_HAS_NO_FLAGS=1 play 'b c a' '.c10 ac10' --set script.tell=true
has err 'durations -1 -1 -1, transfer 0 + 0'
[ "$(grep -c 'without the flag HD_SCHEDULER_' err)" = 2 ] || fail "not two warnings"
lacks err ' before '

# A window hides what is not submitted yet.
play 'b c a' '' --set script.tell=true --window 2
has err '0 ready a by -1 before b [' '5 submitted c'
figure makespan 13

play 'b c a' '' --set 'script.start=7 s'
figure makespan 20

# Polling is wasteful, but breaks no rule.
play 'b c a' '' --set script.fault=polls
figure makespan 13

# `flush`, and tables of other versions.
exits 0 heddle sim g.json --workers 2 --scheduler faulty --set faulty.fault=batches --json
figure makespan 7
for shape in longer shorter null-slots; do
    DOUBLE_TABLE=$shape exits 0 heddle sim g.json --workers 2 --json \
        --scheduler "$BUILD_DIR/tests/kit/.libs/heddle-scheduler-faulty.so"
    figure makespan 7
done

# A configuration gives options, and --set goes on top. Its devices and profilers are not used.
echo 'scheduler = { plugin = "script"; start = "3 s"; }; devices = "absent"; profilers = "trace";' >c.conf
exits 0 heddle sim g.json --workers 1 --scheduler ws,script -c c.conf
has out ' 7.000 s 1.000' '10.000 s 1.429'
[ ! -e heddle-trace.json ] || fail "it ran the configuration's profiler"

# blamed SCHEDULER FAULT TEXT...: and the others still have their results.
blamed() {
    exits 1 heddle sim g.json --machine m.conf --scheduler "fifo,$1,ws" --set "$1.fault=$2"
    has err "heddle: scheduler $1: " "${@:3}"
    grep -qE "^$1 +failed" out || fail "$1 has a result"
    [ "$(grep -cE '^(fifo|ws) +[0-9.]+ s ' out)" = 2 ] || fail "the others have no results"
}

blamed faulty crashes 'crashed while scheduling' 'last call was `next` for worker 0' 'last words'
blamed faulty exits 'exited with status 0'
blamed faulty one-device 'did not open: too many devices'
blamed script aborts 'crashed' '`ready` with task "b" (b)'
blamed script wakes-nobody 'woke no worker for task "a" (a)'
blamed script wakes-a-stranger '`wake` for worker 77'
blamed script invents 'a pointer that is no task'
blamed script alarms-for-ever 'for ever' 'task "a" (a)'
exits 1 heddle sim g.json --workers 1 --scheduler script --set script.fault=wakes-for-ever
has err 'for ever' 'task "a" (a)'
exits 1 heddle sim g.json --workers 1 --scheduler faulty --set faulty.fault=hangs --timeout 0.3
has err 'it hung while'

exits 1 heddle sim g.json --machine m.conf --scheduler script --set 'script.plan=a b c' --json
has err 'gave task "c" (c) to worker 2 (gpu), which may not run it'
has out '"makespan": null' '"error": "it gave task'

# The double drops the fiftieth task that it hears of.
tasks=()
for name in {a..z} {A..Z}; do
    tasks+=("$name 1 - - -")
done
graph '' "${tasks[@]}"
blamed faulty drops-task 'it lost task "X" (X): ready, but never returned'
blamed faulty returns-twice 'returned task "a" (a) twice'

# Its record must not pass for that of a finished run.
exits 1 heddle sim g.json --workers 2 --scheduler faulty --set faulty.fault=drops-task --record lost.record
exits 0 heddle report lost.record --json
has out '"cut_off": true'
has err 'since its simulation failed'
