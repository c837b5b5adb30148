#!/bin/bash
# The programs that the README and the manual show.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

listing README.md 1 | diff - "$SOURCE_DIR/examples/first.c" ||
    fail "the README does not show examples/first.c as it is"

read -ra cc <<<"$CC"
[[ ${SANITIZER:-no} == no ]] || cc+=("-fsanitize=$SANITIZER")
listing docs/owners.md 1 >owners.c
"${cc[@]}" -std=c11 -Wall -Wextra -Werror -fsyntax-only -I"$SOURCE_DIR/core/include" \
    -I"$SOURCE_DIR/plugin-api" owners.c
listing docs/writing-a-device.md 1 >loud.c
"${cc[@]}" -std=c11 -Wall -Wextra -Werror -shared -fPIC -I"$SOURCE_DIR/plugin-api" loud.c \
    -o heddle-device-loud.so
HEDDLE_PLUGIN_PATH=$PWD "$BUILD_DIR/heddle" run --device loud --set loud.prefix=launching first \
    >out 2>err || fail "the manual's device failed: $(<err)"
[[ $(<out) == "even: 2550, odd: 2500" ]] || fail "on the manual's device it printed: $(<out)"
[[ $(grep -cx 'launching add' err) == 100 ]] || fail "the device did not announce every task"
"$BUILD_DIR/heddle" check ./heddle-device-loud.so >out || fail "the manual's device: $(<out)"
