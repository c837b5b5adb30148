#!/bin/bash
# heddle info, among plugins that misbehave.
# shellcheck source=tests/config/common.sh
. "$SOURCE_DIR/tests/config/common.sh"

install_double device double absent chatty empty mute wrong-major crash-on-{load,open,close} \
    exit-on-open
install_double scheduler absent fifo
install_double profiler crash-on-open
install_double courier double

exits 0 heddle info
has out "plugin folders: $PWD/plugins, " 'device double 0.9: a test double' \
    'option count: int from 1 to 64, default "4" how many' 'option mode: fast|slow|steady' \
    'device 0: family double, 1 engine first line second line engine 0: cog, package 5' \
    'device-absent.so cannot be used: no board in slot 4' \
    'scheduler-absent.so cannot be used: no board in slot 4' \
    'empty.so cannot be used: it has no device that can run tasks' \
    'mute.so cannot be used: it failed to open, and did not say why' \
    'wrong-major.so cannot be used: it was built for plugin ABI 2.0' \
    'crash-on-load.so cannot be used: it crashed while loading: Segmentation fault' \
    'device-crash-on-open.so cannot be used: it crashed while opening' \
    'crash-on-close.so cannot be used: it crashed while closing' \
    'exit-on-open.so cannot be used: it exited with status 3 while opening' \
    'profiler-crash-on-open.so option count' \
    'no plugins of kind "courier"' \
    "cannot be used: it is hidden by $PWD/plugins/heddle-scheduler-fifo.so" \
    'scheduler ws' 'device 0: family cpu'
has err chatter 'heddle: warning: chatty: running hot'
lacks out chatter

install_double device hang-on-{load,open}
exits 1 heddle info --timeout 0.2 hang-on-load
has out 'it hung while loading, and was stopped after 0.2 s'
exits 1 heddle info --timeout 1 hang-on-open
has out 'it hung while opening' 'option count'

exits 0 heddle info chatty --json
has out '"usable": true, "problem": null' '"min": 1, "max": 64' '"choices": [ "fast",' \
    '"engines": [ { "kind": "cog", "os_cpu": null, "core": null, "package": 5,'
lacks out absent

echo 'devices = { plugin = "absent"; count = 7; };' >slot.conf
exits 1 heddle info -c slot.conf absent --json
has out '"usable": false, "problem": "no board in slot 7"'

# Bounds are written as a configuration would take them.
exits 0 heddle info debug
has out 'patience: duration from 0 to 86400000000000 ns,'

version=$(heddle --version)
for profiler in stats trace; do
    exits 0 heddle info "$profiler"
    has out "profiler $profiler ${version##* }:"
done

refuses 'did you mean "double"' info duoble
refuses '--timeout must be' info --timeout 0
