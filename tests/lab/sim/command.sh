#!/bin/bash
# The shipped machines, records in and out, and all that is refused.
# shellcheck source=tests/lab/sim/common.sh
. "$SOURCE_DIR/tests/lab/sim/common.sh"

graph 'x=20 y=30' 'a 4 - x y' 'b 2 a y y' 'c 1 a x -'

declare -A workers=([laptop]=8 [server]=64 [gpu4]=32 [gpu8]=64 [ascend-a2]=80 [ascend-a3]=152
    [ascend-a5]=116 [heft-paper]=3)
for file in "$SOURCE_DIR"/config/machines/*.conf; do
    name=$(basename "$file" .conf)
    exits 0 heddle sim g.json --machine "$name" --scheduler ws --json
    figure workers "${workers[$name]}"
    has out "\"machine\": \"$name\"" '"machine_summary": "a model'
    [ ! -s err ] || fail "$name gives a warning"
done

# Each run is a record, which gives the same result again.
exits 0 heddle sim g.json --workers 2 --scheduler fifo,fifo --record run.record
has out run.fifo.record run.fifo.2.record
cp run.fifo.record kept.record
exits 0 heddle sim run.fifo.record --scheduler fifo
has out 'recorded 6.000 s under fifo' 'workers 2 cpu0' '6.000 s 1.000 58.3%'
exits 0 heddle sim run.fifo.record --machine laptop --scheduler fifo
has out 'speed 1 is that of the worker that ran each task in the record: cpu core'

# A device's memory, speed and link are found again: 3 s to fetch, 2 to run, 4 and 2 for b.
machine 'memories = ({ name = "host"; }, { name = "m"; });' \
    'links = { between = ["host", "m"]; bandwidth = "10 B/s"; };' \
    'workers = ({ name = "cpu"; }, { name = "gpu"; memory = "m"; speed = 2; });'
play 'b ac' '' --record devices.record
cp log first.log
exits 0 heddle sim devices.record --scheduler script --set 'script.plan=b ac' --profiler log --json
figure makespan 9
cmp log first.log || fail "the rebuilt machine differs"

# No kernel ran on both of its devices.
exits 0 heddle sim devices.record --scheduler ws
has err 'shared no kernel' 'its rebuilt machine'
exits 0 heddle sim devices.record --machine laptop --scheduler ws
has err 'speeds count twice'

refused() {
    refuses "$1" sim "${@:2}"
}

refused 'name a graph'
refused 'needs --machine or --workers' g.json
refused 'not both' g.json --workers 2 --machine laptop
refused 'whole number from 1' g.json --workers 0
refused '--window takes' g.json --workers 1 --window x
refused 'absent.json' absent.json --workers 1
refused 'did you mean "laptop"' g.json --machine labtop
refused 'cannot read the machine' g.json --machine ./absent.conf
refused 'did you mean "fifo"' g.json --workers 1 --scheduler ws,fifi
refused 'is a profiler' g.json --workers 1 --scheduler "$BUILD_DIR/tests/lab/sim/.libs/heddle-profiler-log.so"
refused 'did you mean "order"' g.json --workers 1 --scheduler debug --set debug.ordr=random
refused 'only runtime.seed' g.json --workers 1 --set cpu.workers=2
refused 'absent/run' g.json --workers 1 --scheduler ws --record absent/run
refused 'would be overwritten' run.fifo.record --scheduler ws --record ./run.fifo.record
cmp run.fifo.record kept.record || fail "the graph was overwritten"
refused 'is the machine' g.json --machine m.conf --scheduler ws --record m.conf
echo 'scheduler = "ws";' >h.conf
ln -s h.conf link
HEDDLE_CONFIG=h.conf refused 'is the configuration' g.json --workers 1 --scheduler ws --record link
has h.conf scheduler
refused 'is a folder' g.json --workers 1 --record ./
refused 'two profilers' g.json --workers 1 --scheduler ws --record both --profiler trace --set trace.output=both

machine 'name = "red\x1b[31m";' 'workers = { name = "w"; };'
exits 0 heddle sim g.json --machine m.conf --scheduler ws
has out 'red?[31m'
machine 'workers = { name = "w"; };'
cp m.conf Site.CONF
exits 0 heddle sim g.json --machine Site.CONF --scheduler ws
grep -q '^machine  *Site$' out || fail "the machine is not named after its file"

# bad_machine TEXT LINE...
bad_machine() {
    machine "${@:2}"
    refused "$1" g.json --machine m.conf
}

one='workers = { name = "w"; };'
two='memories = ({ name = "host"; }, { name = "gpu"; size = 40; });'
link='links = { between = ["host", "gpu"]; };'
bad_machine 'm.conf:1: there are no workers'
bad_machine 'm.conf:2: a machine has no setting "wrkers"; did you mean "workers"' 'wrkers = ();'
bad_machine 'm.conf:3: speed: -1 is out of range' 'workers = { name = "w";' 'speed = -1; };'
bad_machine 'm.conf:2: overhead: "5" needs a unit' 'workers = { name = "w"; overhead = 5; };'
bad_machine 'm.conf:2: duration: expected a duration' 'workers = { name = "w"; kernels = { name = "a"; duration = "-1 s"; }; };'
bad_machine 'only one of' 'workers = { name = "w"; kernels = { name = "a"; speed = 2; eligible = false; }; };'
bad_machine '"a" would never count' 'workers = { name = "w"; kernels = { name = ["*", "a"]; }; };'
bad_machine 'two classes of workers are called "w"' 'workers = ({ name = "w"; }, { name = "w"; });'
bad_machine 'cannot be shared evenly' 'workers = { name = "w"; count = 3; numa_node = [0, 1]; };'
bad_machine 'at most 64 devices' 'workers = ({ name = "v"; devices = 64; }, { name = "w"; });'
bad_machine 'm.conf:2:' 'workers = { name = "w"; /* never closed'
bad_machine "m.conf:2: the first memory is the program's" 'memories = { name = "m"; size = 9; };' "$one"
bad_machine 'm.conf:2: no links lead from "host" to "gpu"' "$two" "$one"
bad_machine 'm.conf:3: there is no memory "gpus"; did you mean "gpu"' "$two" 'links = { between = ["host", "gpus"]; };'
bad_machine 'm.conf:3: bandwidth: expected a rate' "$two" 'links = { between = ["host", "gpu"]; bandwidth = "25 GB"; };'
bad_machine 'no worker of "m" may run task "b" (b)' 'workers = { name = "w"; kernels = { name = "b"; eligible = false; }; };'
bad_machine 'task "a" (a) fits nowhere on "m": it uses 50 bytes' "$two" "$link" 'workers = { name = "w"; memory = "gpu"; };'
bad_machine '146 years' 'workers = { name = "w"; speed = 1e-9; };'
bad_machine 'm.conf:2: family: this is longer than the limit of 255 bytes' \
    "workers = { name = \"w\"; family = \"$(printf %0256d 0)\"; };"
bad_machine 'm.conf:2: a class of workers may name at most 1024 kernels' \
    "workers = { name = \"w\"; kernels = { name = [$(printf '"k%d",' {0..1024})]; }; };"
echo 'future = true; version = 2;' >m.conf
refused 'm.conf:1: unknown format version 2' g.json --machine m.conf
echo "$one" >m.conf
refused 'add version = 1;' g.json --machine m.conf

machine 'workers = { name = "w"; kernels = { name = "A"; speed = 2; }; };'
exits 0 heddle sim g.json --machine m.conf --scheduler ws
has err 'matches no kernel of the graph; did you mean "a"?'

sed -i 's/"1.5"/"9.0"/' g.json
refused '9.0' g.json --workers 1
graph '' 'a 1 c - -' 'b 1 a - -' 'c 1 b - -'
refused 'cycle' g.json --workers 1
graph '' 'a 1 - - -' 'b 1 z - -'
refused '"z"' g.json --workers 1
graph '' 'a 1 - - -' 'b -1 a - -'
refused 'negative' g.json --workers 1
has err '"b"'
