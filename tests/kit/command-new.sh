#!/bin/bash
# heddle new, from the build tree. tests/install has it from an installation.
# shellcheck source=tests/kit/common.sh
. "$SOURCE_DIR/tests/kit/common.sh"

exits 0 heddle new scheduler my-first_1 --json
has out '"files": [ "my-first_1/my-first_1.c", "my-first_1/Makefile" ],' \
    '"plugin": "./my-first_1/heddle-scheduler-my-first_1.so"'
MAKEFLAGS='' PKG_CONFIG_PATH='' exits 0 make -C my-first_1 check HEDDLE="$BUILD_DIR/heddle"
has out /plugin-api ' 0 failed'
lacks err warning

echo precious >my-first_1/my-first_1.c
refuses './my-first_1 already exists' new device my-first_1
has my-first_1/my-first_1.c precious
rm -r my-first_1
ln -s nowhere plugins/link
(cd plugins && refuses './link already exists' new device link)

for name in '' ../up a/b a.b 'a b' 'a"b' _a "$(printf 'a%.0s' {1..65})" runtime; do
    refuses 'cannot name a plugin' new device "$name"
done
refuses 'cannot name a plugin' new device -- -a
refuses 'unknown kind "bus"' new bus mine
refuses 'give a kind and a name' new device
refuses 'unexpected argument "more"' new device mine more
nothing_is_left
