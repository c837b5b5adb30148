#!/bin/bash
# What the dynamic loader makes of plugins, and of libheddle.
# shellcheck source=tests/config/common.sh
. "$SOURCE_DIR/tests/config/common.sh"

read -ra compiler <<<"$CC"
library() {
    "${compiler[@]}" -shared -fPIC -o "$1" -x c - -x none "${@:3}" <<<"$2"
}

user='int vendor_call(void); int use(void) { return vendor_call(); }'
library libvendor.so 'int vendor_call(void) { return 1; }'
library plugins/heddle-device-needy.so "$user" -L. -lvendor
library plugins/heddle-device-bare.so 'int unrelated;'
rm libvendor.so

printf '\ndevices = "needy";' >needy.conf
refuses "needy.conf:2: device \"needy\": $PWD/plugins/heddle-device-needy.so: " config needy.conf
has err libvendor.so
echo 'devices = ( "cpu", { plugin = "needy"; optional = true; } );' >optional.conf
exits 0 heddle config optional.conf
has out '# skipped: ' libvendor.so
refuses 'has no entry point' run --device bare true

# Only some linkers leave a symbol undefined; it must then fail at once, not when it is called.
if library plugins/heddle-device-lazy.so "$user" 2>/dev/null; then
    refuses vendor_call run --device lazy true
fi

# libheddle is loaded privately, through a link, by a relative path that a chdir then spoils.
mkdir elsewhere
ln -s "$LIBRARY" link.so
HEDDLE_OVERRIDES='cpu.workers=3 profilers=stats,trace' exits 0 "$EMBEDDER" ./link.so elsewhere
has out 'workers: 3' 'answer: 42'
for choice in scheduler={fifo,debug} profilers=graph devices=ascend-sim; do
    HEDDLE_OVERRIDES=$choice exits 0 "$EMBEDDER" ./link.so elsewhere
    has out 'answer: 42'
done
if heddle info opencl >/dev/null; then
    HEDDLE_OVERRIDES=devices=opencl,cpu exits 0 "$EMBEDDER" ./link.so elsewhere
    has out 'answer: 42'
fi

way() {
    exits 0 sh "$SOURCE_DIR/core/cli/relative-path.sh" "$1" "$2"
    [ "$(cat out)" = "$3" ] || fail "expected $3"
}
way /usr/bin /usr/lib/x86_64-linux-gnu ../lib/x86_64-linux-gnu
way /opt/a/bin/ //opt/./ab ../../ab
way /opt/all /opt/all .
