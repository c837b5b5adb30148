#!/bin/bash
# Tables from other versions: a longer one, a shorter one with all required slots, and one with
# every optional slot null. All load and work. A queued device needs more slots than a host device.
# shellcheck source=tests/kit/common.sh
. "$SOURCE_DIR/tests/kit/common.sh"
export HEDDLE_PLUGIN_PATH=$DOUBLES

for shape in longer shorter null-slots; do
    export DOUBLE_TABLE=$shape
    for kind in scheduler profiler; do
        passes "$(faulty $kind)" --case program
    done
    passes "$(faulty device)" --case slots --case copies --case order --case program
    passed copies order program
    exits 0 heddle run --scheduler faulty --device faulty --profiler faulty first
    has out 'even: 2550, odd: 2500'
    has faulty.json '"add"'
done

export DOUBLE_TABLE=without-poll
exits 1 heddle run --device faulty first
has err 'device "faulty"' poll
exits 0 heddle info
has out 'cannot be used: device 0 is queued, so it needs the slot "poll"'

export DOUBLE_TABLE=without-copy
exits 1 heddle run --device faulty first
has err 'device "faulty"' copy
exits 0 heddle info
has out 'cannot be used: device 0 has its own memory, so it needs the slot "copy"'
passes "$(faulty device)" --set faulty.unified=true
passed pitches order program hd.{gemm,syrk,trsm,potrf}
has out 'not-supported copies: its memory is unified'
