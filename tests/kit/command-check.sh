#!/bin/bash
# The options and the output of heddle check, and what heddle info says of a queued device.
# shellcheck source=tests/kit/common.sh
. "$SOURCE_DIR/tests/kit/common.sh"

cp "$(faulty scheduler)" plugins/
passes faulty --set faulty.fault=batches
has out "scheduler faulty: $PWD/plugins/heddle-scheduler-faulty.so"
passes "$(faulty device)"
passed copy-rings functions bad-code hd.{gemm,syrk,trsm,potrf,linear,rope} operator-args native
passes "$(faulty device)" --thorough --case hd.unary
passes "$(faulty profiler)"
passed names bad-output full-disk

# Without --fail-fast it goes on after a failure, unless the plugin does not even open.
exits 1 heddle check faulty --set faulty.fault=fixed-capacity --json
has out '"kind": "scheduler", "name": "faulty",' \
    '{ "name": "burst", "result": "fail", "rule": "\"ready\" cannot fail' \
    '{ "name": "program", "result": "pass",' '"failed": 1,' '"not_run": 0'
exits 1 heddle check faulty --set faulty.fault=one-device
has out '1 passed, 1 failed, 0 not supported, ' 'not run'
passes "$(faulty device)" --set faulty.fault=declines-blocks --case blocks
has out 'not-supported blocks: "accepts" declines a launch'
exits 0 heddle check cpu --case copies --json
has out '"result": "not-supported",' '"detail": "it is a host device"'

# Options come from a configuration too, and --set wins.
echo 'scheduler = { plugin = "faulty"; fault = "drops-task"; };' >plugins/site.conf
exits 1 heddle check faulty -c plugins/site.conf --case every-task
passes faulty -c plugins/site.conf --case every-task --set faulty.fault=none

# A path means that file, and brings nothing else of its folder into the search.
mkdir plugins/decoys
echo 'not a library' | tee plugins/decoys/heddle-device-cpu.so >plugins/heddle-scheduler-faulty.so
cp "$(faulty scheduler)" plugins/decoys/
passes plugins/decoys/heddle-scheduler-faulty.so --case program
exits 1 heddle check faulty
has out 'FAIL load' 'cannot be loaded'
cp "$(faulty scheduler)" plugins/

read -ra compiler <<<"$CC"
"${compiler[@]}" -shared -fPIC -I"$SOURCE_DIR/plugin-api" -o plugins/heddle-device-outside.so \
    "$SOURCE_DIR/tests/install/outside_device.c" -Wl,--no-as-needed "$LIBRARY"
exits 1 heddle check outside
has out 'FAIL load' 'it links libheddle'

install_double device crash-on-load wrong-major
exits 1 heddle check crash-on-load
has out 'FAIL load' 'it crashed while loading'
exits 1 heddle check wrong-major
has out 'built for plugin ABI 2.0'

# In this process, a crash is the command's own.
passes trace --case events --in-process
exits 1 heddle check faulty --set faulty.fault=drops-task --case every-task --in-process --json
has out '"result": "fail"'
nothing_is_left
ulimit -c 0
exits $((128 + 11)) heddle check faulty --set faulty.fault=crashes --case once --in-process
rm -r temporary/*

# An interruption ends the case, and removes its folder.
"$BUILD_DIR/heddle" check faulty --set faulty.fault=hangs --case once >out 2>err &
until [ -n "$(ls temporary)" ]; do sleep 0.01; done
kill $!
exits $((128 + 15)) wait $!
nothing_is_left

exits 0 heddle check --list fifo
has out 'every-task No ready task is dropped'

# The manual has every case.
for plugin in scheduler:fifo profiler:stats device:cpu; do
    for name in $(heddle check --list "${plugin#*:}" | cut -d ' ' -f 1); do
        page=writing-a-${plugin%:*}.md
        [[ $name != hd.* ]] || page=operators.md
        grep -qF "\`$name\`" "$SOURCE_DIR/docs/$page" || fail "$page lacks the case $name"
    done
done

refuses 'name a plugin' check
refuses 'did you mean "fifo"' check fofi
refuses './heddle-device-gone.so: No such file' check ./heddle-device-gone.so
refuses 'must be called heddle-KIND-NAME.so' check plugins/site.conf
refuses 'a scheduler has no case "copies"; the cases are load, open,' check fifo --case copies
refuses 'faulty has no option "falt"' check faulty --set faulty.falt=x
refuses 'faulty has no option "falt"' check faulty --set faulty.falt=x --case once --in-process
refuses '--set takes' check faulty --set fault=x
refuses '--timeout must be' check fifo --timeout -1
refuses '--in-process needs exactly one --case' check fifo --in-process
TMPDIR=/dev/null/x refuses 'cannot make a temporary folder' check fifo
cp "$(faulty device)" plugins/
refuses 'a device and a scheduler are both called "faulty"; give a path' check faulty

exits 0 heddle info faulty
has out 'engines: 2 clusters of 1 stream' \
    'memory: its own, 64.0 MiB, largest allocation 32.0 MiB, alignment 16, tail padding 32' \
    'queues for launches: 2 operators: hd.gemm, hd.syrk, hd.trsm, hd.potrf' \
    'formats: portable, function, faulty-code capabilities: f64, cpu functions, timing'
exits 0 heddle info faulty --json
has out '"cluster": 2 } ], "queues": 2, "memory": { "unified": false, "size": 67108864,'
exits 0 heddle info ascend-sim
has out 'clusters of 1 cube + 2 vector'
