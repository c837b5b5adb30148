#!/bin/bash
# heddle run.
# shellcheck source=tests/config/common.sh
. "$SOURCE_DIR/tests/config/common.sh"

install_double device double
install_double profiler double
mkdir elsewhere
echo 'devices = { plugin = "cpu"; workers = 3; };' >three.conf

exits 0 heddle run -c three.conf "$EMBEDDER" "$LIBRARY" elsewhere
has out 'workers: 3'
exits 0 heddle run -c three.conf --device cpu --device double --set cpu.workers=2 \
    --set runtime.spin=0 --device double "$EMBEDDER" "$LIBRARY" elsewhere
has out 'workers: 4'

exits 0 heddle run --scheduler fifo --profiler double --set "double.label=it's \"é\" #1, \$x=y" \
    "$BUILD_DIR/heddle" config
has out 'plugin = "fifo"; # override' "label = \"it's \\\"é\\\" #1, \$x=y\"; # override"

exits 0 heddle run --set runtime.seed=2 --set runtime.window=3 \
    "$BUILD_DIR/heddle" run --set runtime.seed=4 "$BUILD_DIR/heddle" config
has out 'window = 3;' 'seed = 4;'

exits 0 heddle run printf '[%s]' --help -c -- 'a b' '' --set
has out '[--help][-c][--][a b][][--set]'
exits 0 heddle run -- printf '[%s]' --help --
has out '[--help][--]'
exits 7 heddle run sh -c 'exit 7'

refuses 'did you mean "fifo"' run --scheduler fiffo touch ran
refuses 'exactly one scheduler' run --scheduler fifo --scheduler ws touch ran
refuses 'override: cpu has no option "worker"' run --set cpu.worker=1 touch ran
refuses 'has no known unit' run --set runtime.spin=2sec touch ran
lacks err 'in quotes'
refuses '--set takes' run --set window=1.5 touch ran
refuses '--set takes' run --set runtime.window touch ran
refuses 'gone.conf: cannot read' run -c gone.conf touch ran
[ ! -e ran ] || fail "the program ran"

refuses 'name a program' run --scheduler fifo
refuses 'neither an example nor on PATH' run no-such-program
refuses 'write ./three.conf' run three.conf
refuses 'cannot run ./three.conf: Permission denied' run ./three.conf
