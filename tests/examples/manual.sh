#!/bin/bash
# The programs that the README and the manual show.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

listing README.md 1 | diff - "$SOURCE_DIR/examples/first.c" ||
    fail "the README does not show examples/first.c as it is"

read -ra cc <<<"$CC"
[[ ${SANITIZER:-no} == no ]] || cc+=("-fsanitize=$SANITIZER")
number=0
for plugin in scheduler-lifo device-loud profiler-count; do
    listing docs/plugins.md $((++number)) >"$plugin.c"
    "${cc[@]}" -std=c11 -Wall -Wextra -Werror -shared -fPIC -pthread -I"$SOURCE_DIR/plugin-api" \
        "$plugin.c" -o "heddle-$plugin.so"
done
HEDDLE_PLUGIN_PATH=$PWD "$BUILD_DIR/heddle" run --scheduler lifo --device loud --profiler count \
    --set loud.prefix=launching first >out 2>err || fail "the manual's plugins failed: $(<err)"
[[ $(<out) == "even: 2550, odd: 2500" ]] || fail "on the manual's plugins it printed: $(<out)"
[[ $(grep -cx 'launching add' err) == 100 ]] || fail "the device did not announce every task"
grep -qx '100 tasks ran' err || fail "the profiler did not count every task: $(tail -n 1 err)"
