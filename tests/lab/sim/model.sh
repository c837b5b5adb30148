#!/bin/bash
# Small cases of links, room, prefetches and bounds, whose schedules were worked out on paper.
# shellcheck source=tests/lab/sim/common.sh
. "$SOURCE_DIR/tests/lab/sim/common.sh"

# gpus COUNT DEPTH MEMORY_SETTINGS [LINK]: worker 0 is a core, and the others have a memory each.
gpus() {
    machine "memories = ({ name = \"host\"; }, { name = \"g\"; count = $1; $3 });" \
        "links = ({ between = [\"host\", \"g\"]; bandwidth = \"10 B/s\"; latency = \"1 s\"; } ${4:+, $4});" \
        "workers = ({ name = \"cpu\"; }, { name = \"gpu\"; memory = \"g\"; depth = $2; });"
}

# A link carries one transfer at a time, but is free during the latency. An output needs none.
gpus 1 1 ''
graph 'x=20 y=30 z=40' 'a 5 - xy z' 'b 1 a xz -'
play 'b a' ''
logged 'in g0 20 0 2' 'in g0 30 2 5' 'fetch 1 a 0 6' 'run 1 a 6 11' \
    'out g0 40 11 15' 'fetch 0 b 11 16' 'run 0 b 16 17'
figure makespan 17
figure bytes_moved 90

# The two directions are apart.
graph 'x=20 y=30' 'a 1 - - x' 'b 1 a x -' 'c 1 a y -'
play 'b ac' ''
logged 'run 1 a 0 1' 'out g0 20 1 3' 'fetch 0 b 1 4' 'run 0 b 4 5' \
    'in g0 30 1 4' 'fetch 1 c 1 5' 'run 1 c 5 6'

# A write makes the other copies stale.
graph 'x=10' 'a 1 - x -' 'b 1 a x x' 'c 1 b x -'
play 'b ac' ''
logged 'in g0 10 0 1' 'fetch 1 a 0 2' 'run 1 a 2 3' 'run 0 b 3 4' \
    'in g0 10 4 5' 'fetch 1 c 4 6' 'run 1 c 6 7'

# A deeper worker fetches while it computes.
graph 'x=20 y=30' 'a 5 - x -' 'b 1 - y -'
play '- ab' ''
figure makespan 13
gpus 1 2 ''
play '- ab' ''
logged 'in g0 20 0 2' 'in g0 30 2 5' 'fetch 1 a 0 3' 'run 1 a 3 8' 'run 1 b 8 9'

# With no link of their own, two memories go through the program's, and share that leg.
gpus 3 1 ''
graph 'x=20' 'a 1 - - x' 'b 1 a x -' 'c 1 a x -' 'd 1 a x -'
play 'd a b c' ''
logged 'run 1 a 0 1' 'out g0 20 1 3' 'fetch 0 d 1 4' 'run 0 d 4 5' \
    'in g1 20 4 6' 'fetch 2 b 1 7' 'run 2 b 7 8' 'in g2 20 4 6' 'fetch 3 c 1 7' 'run 3 c 7 8'

# The quickest holder sends.
gpus 2 1 '' '{ between = ["g", "g"]; bandwidth = "40 B/s"; }'
graph 'x=20' 'a 1 - x -' 'b 1 a x -'
play '- a b' ''
logged 'in g0 20 0 2' 'fetch 1 a 0 3' 'run 1 a 3 4' 'in g0 to g1 20 4 4.5' 'fetch 2 b 4 4.5' \
    'run 2 b 4.5 5.5'

# Data that reaches x goes on by its slow link to t, so from w the way is through v, and not back.
machine 'memories = ({ name = "w"; }, { name = "x"; }, { name = "v"; }, { name = "f"; }, { name = "t"; });' \
    'links = ({ between = ["f", "w"]; }, { between = ["w", "x"]; }, { between = ["x", "v"]; },' \
    '         { between = ["v", "t"]; }, { between = ["w", "v"]; latency = "2 s"; },' \
    '         { between = ["x", "t"]; latency = "3 s"; });' \
    'workers = { name = "far"; memory = "t"; };'
graph 'x=20' 'a 1 - x -'
play a ''
figure makespan 3

# A memory with a size only passes on what is not for it.
machine 'memories = ({ name = "host"; }, { name = "near"; size = 1; }, { name = "far"; });' \
    'links = ({ between = ["host", "near"]; bandwidth = "10 B/s"; },' \
    '         { between = ["near", "far"]; bandwidth = "5 B/s"; });' \
    'workers = { name = "w"; memory = "far"; };'
graph 'x=20' 'a 1 - x -'
play 'a' ''
logged 'in near 20 0 2' 'in near to far 20 2 6' 'fetch 0 a 0 6' 'run 0 a 6 7'

# The least recently used goes: y, since c has used x again. It is clean, so it just goes.
gpus 1 1 'size = 50;'
graph 'x=10 y=20 z=30' 'a 1 - x -' 'b 1 - y -' 'c 1 - x -' 'd 1 - z -' 'e 1 - x -' 'f 1 - y -'
play '- abcdef' ''
figure bytes_moved 80
figure evictions 2
figure makespan 18

# The only copy is written back first, and then comes from there.
graph 'x=30 y=40' 'a 1 - - x' 'b 1 - y -' 'c 1 a x -'
play '- abc' ''
logged 'run 1 a 0 1' 'out g0 30 1 4' 'in g0 40 5 9' 'fetch 1 b 1 10' 'run 1 b 10 11' \
    'in g0 30 11 14' 'fetch 1 c 11 15' 'run 1 c 15 16'

# What a running task uses stays, so the next one waits.
gpus 1 2 'size = 50;'
graph 'x=30 y=40' 'a 5 - x -' 'b 1 - y -'
play '- ab' ''
logged 'in g0 30 0 3' 'fetch 1 a 0 4' 'run 1 a 4 9' 'in g0 40 9 13' 'fetch 1 b 9 14' 'run 1 b 14 15'

# A task that is too large for one memory may use only the others.
graph 'x=30 y=40' 'a 1 - xy -'
exits 0 heddle sim g.json --machine m.conf --scheduler script --set script.tell=true
has err 'devices 1, durations 1 -1'

# What is needed goes first, and then prefetches by their time.
gpus 1 1 ''
graph 'x=10 y=20 z=30' 'a 9 - x -' 'b 1 - y -' 'c 1 - z -'
play '- abc' '.b15 .c12'
logged 'in g0 10 0 1' 'in g0 30 1 4' 'in g0 20 4 6' 'fetch 1 a 0 2' 'run 1 a 2 11' \
    'run 1 b 11 12' 'run 1 c 12 13'

# A prefetch that becomes needed overtakes the waiting ones, but not the one on the link.
graph 'x=10 y=20 z=30' 'a 1 - - -' 'b 1 - x -' 'c 1 - y -' 'd 1 - z -'
play '- abcd' '.d11 .c12 .b13'
logged 'run 1 a 0 1' 'in g0 30 0 3' 'in g0 10 3 4' 'in g0 20 4 6' 'fetch 1 b 1 5' 'run 1 b 5 6' \
    'fetch 1 c 6 7' 'run 1 c 7 8' 'run 1 d 8 9'

# An input is prefetched once its writer has finished, and no sooner.
graph 'x=10 y=20' 'a 1 - - x' 'b 5 - - y' 'c 1 ab xy -'
play 'ab c' '.c10 ac10'
logged 'run 0 a 0 1' 'run 0 b 1 6' 'in g0 10 1 2' 'in g0 20 6 8' 'fetch 1 c 6 9' 'run 1 c 9 10'

# A prefetch evicts nothing.
gpus 1 1 'size = 50;'
graph 'x=30 y=40' 'a 1 - x -' 'b 5 a - -' 'c 1 ab y -'
play 'b ac' 'ac10'
logged 'in g0 30 0 3' 'fetch 1 a 0 4' 'run 1 a 4 5' 'run 0 b 5 10' 'in g0 40 10 14' \
    'fetch 1 c 10 15' 'run 1 c 15 16'

# A prefetch that a write overtakes is of no use.
graph 'x=40' 'a 1 - x x' 'b 1 a x -'
play 'a b' '.a10'
logged 'run 0 a 0 1' 'in g0 40 0 4' 'in g0 40 4 8' 'fetch 1 b 1 9' 'run 1 b 9 10'

# The HEFT paper's example, where edges take given times and no link: by heft, and by the paper's
# own schedule.
cp "$SOURCE_DIR/config/heft-paper.json" g.json
cp "$SOURCE_DIR/config/machines/heft-paper.conf" m.conf
exits 0 heddle sim g.json --machine m.conf --scheduler heft --json
figure makespan 80
for number in 10 9 8 7 6 5 4 3 2 1; do
    letter=$(echo abcdefghij | cut -c "$number")
    sed -i "s/\"n$number\"/\"$letter\"/g" g.json
done
play 'bh dfij aceg' 'ab00 ad10 af10 bi10 dh00 ei10 fh00 gj10 hj10'
sed -i '/^run/!d' log
logged 'run 2 a 0 9' 'run 2 c 9 28' 'run 2 e 28 38' 'run 2 g 38 49' 'run 1 d 18 26' 'run 1 f 26 42' \
    'run 1 i 56 68' 'run 1 j 73 80' 'run 0 b 27 40' 'run 0 h 57 62'
figure critical_path 41

# bounds CRITICAL_PATH WORK
bounds() {
    exits 0 heddle sim g.json --machine m.conf --scheduler fifo --json
    figure critical_path "$1"
    figure work_bound "$2"
}

# Related workers: 60 s of work over speeds that add up to 5.
machine 'workers = ({ name = "slow"; count = 2; }, { name = "fast"; speed = 3; });'
graph '' 'a 12 - - -' 'b 12 - - -' 'c 12 - - -' 'd 12 - - -' 'e 12 a - -'
bounds 8 12
figure lower_bound 12

# Unrelated ones: q takes c, and a part f of a and b such that 2 + 20 f = 8 - 8 f.
machine 'workers = ({ name = "p"; kernels = ({ name = ["a", "b"]; duration = "4 s"; }, { name = "c"; duration = "9 s"; }); },' \
    '           { name = "q"; kernels = ({ name = ["a", "b"]; duration = "10 s"; }, { name = "c"; duration = "2 s"; }); });'
graph '' 'a 1 - - -' 'b 1 - - -' 'c 1 - - -'
bounds 4 6.285714286

# Where only one class may run a kernel, the others are of no help. Overheads count.
machine 'workers = ({ name = "p"; overhead = "1 s"; kernels = { name = "c"; speed = 2; }; },' \
    '           { name = "q"; count = 50; kernels = ({ name = "c"; }, { name = "*"; eligible = false; }); },' \
    '           { name = "r"; count = 9; kernels = { name = "?"; eligible = false; }; });'
bounds 2 4
