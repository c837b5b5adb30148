#!/bin/bash
# The commands and the scheduler of docs/laboratory.md, on smaller matrices.
# shellcheck source=tests/kit/common.sh
. "$SOURCE_DIR/tests/kit/common.sh"

export PATH=$BUILD_DIR:$PATH MAKEFLAGS='' PKG_CONFIG_PATH='' XDG_CACHE_HOME=$PWD/cache

blocks() {
    awk -v fence="\`\`\`$1" '/^```/ { inside = $0 == fence; next } inside' \
        "$SOURCE_DIR/docs/laboratory.md"
}

blocks c >picky.c
blocks sh | sed -e '1a cp picky.c picky/' -e 's/^heddle sim .*gpu4.*/& --json >gpu.json/' \
    -e 's/--size 6144 --tile 384/--size 3072 --tile 256/' -e 's/--size 2048/--size 1024/' >steps.sh
exits 0 bash -e steps.sh
has out ' 0 failed' log-determinant
lacks err warning
has gpu.html "<canvas"
has real.html "<canvas"
has cache/heddle/estimates 'ascend-sim: ' hd.gemm

# The recorded run's comes first, and then those of fifo, ws, heft and picky.
grep -o '"makespan": [0-9.e-]*' gpu.json |
    awk '{ t[NR] = $2 } END { exit !(NR == 5 && 2 * t[5] < t[2] && 2 * t[5] < t[3]) }' ||
    fail "picky is not far ahead of fifo and ws: $(<gpu.json)"

sed -e 's/return HD_WAKE_NONE/return HD_WAKE_ANY/' -e 's/self->host->wake(self->host, w)/(void)w/' \
    picky.c >picky/picky.c
exits 0 make -C picky
exits 1 heddle check picky/heddle-scheduler-picky.so --case wake-ups
