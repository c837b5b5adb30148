# shellcheck shell=bash
# What the scripts here share, beyond the configuration tests' helpers.
# shellcheck source=tests/config/common.sh
. "$SOURCE_DIR/tests/config/common.sh"

export DOUBLES=$BUILD_DIR/tests/kit/.libs
mkdir temporary
export TMPDIR=$PWD/temporary

faulty() {
    echo "$DOUBLES/heddle-$1-faulty.so"
}

# passes PLUGIN [OPTION]...: a case's process skips a sanitizer's report at exit, so that halts it.
passes() {
    TSAN_OPTIONS="halt_on_error=1 ${TSAN_OPTIONS:-}" exits 0 heddle check "$@"
    has out ' 0 failed'
}

# passed CASE...: in the latest check.
passed() {
    local name
    for name; do
        grep -qxE "pass +$name(: .*)?" out || fail "the case $name did not pass"
    done
}

nothing_is_left() {
    local left
    left=$(find . -mindepth 1 ! -name out ! -name err ! -name temporary ! -path './plugins*')
    [ -z "$left" ] || fail "these were left behind: $left"
}
