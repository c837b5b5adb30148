#!/bin/bash
# A set-gid program takes nothing from the environment.
# shellcheck source=tests/config/common.sh
. "$SOURCE_DIR/tests/config/common.sh"

skip() {
    echo "$1"
    exit 77
}

[ -z "$SANITIZER" ] || skip "sanitizers do not work in a set-gid program"
cp "$EMBEDDER" privileged
# Root may give a file to any group; others, to one of their own.
for group in $(id -G) 65534; do
    if [ "$group" != "$(id -g)" ] && chgrp "$group" privileged 2>/dev/null; then
        chmod g+s privileged
        break
    fi
done
exits 0 ./privileged "$LIBRARY" .
grep -q 'set-gid: yes' out || skip "cannot make a set-gid program here"

mkdir -p xdg/heddle .config/heddle broken
echo nonsense | tee xdg/heddle/heddle.conf >.config/heddle/heddle.conf
echo nonsense >broken/heddle-scheduler-ws.so
for setting in "HEDDLE_CONFIG=$PWD/xdg/heddle/heddle.conf" HEDDLE_OVERRIDES=nonsense \
    "HEDDLE_PLUGIN_PATH=$PWD/broken" "XDG_CONFIG_HOME=$PWD/xdg" XDG_CONFIG_HOME=; do
    exits 1 env HOME="$PWD" "$setting" "$EMBEDDER" "$LIBRARY" .
    exits 0 env HOME="$PWD" "$setting" ./privileged "$LIBRARY" .
done
