# shellcheck shell=bash
# What the scripts here share. Each runs in an empty folder, in which plugins/ is searched.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd -P "$scratch"
mkdir plugins
export HEDDLE_PLUGIN_PATH=$PWD/plugins
export LIBRARY=$BUILD_DIR/.libs/libheddle.so
[ -e "$LIBRARY" ] || LIBRARY=$BUILD_DIR/.libs/libheddle.dylib
export EMBEDDER=$BUILD_DIR/tests/config/embedder

heddle() {
    "$BUILD_DIR/heddle" "$@"
}

# install_double KIND NAME...
install_double() {
    local name
    for name in "${@:2}"; do
        cp "$BUILD_DIR/tests/config/.libs/plugin-double.so" "plugins/heddle-$1-$name.so"
    done
}

fail() {
    echo "$last: $1" >&2
    tail -n +1 out err >&2
    exit 1
}

# exits STATUS COMMAND...: runs it, and keeps what it prints in the files out and err.
exits() {
    local status=0
    last=${*:2}
    "${@:2}" >out 2>err || status=$?
    [ "$status" = "$1" ] || fail "exit status $status, not $1"
}

# has FILE TEXT...: each run of white space in the file counts as one space.
has() {
    local content text
    content=$(tr -s ' \n' ' ' <"$1")
    for text in "${@:2}"; do
        [[ $content == *"$text"* ]] || fail "$1 lacks: $text"
    done
}

lacks() {
    if grep -qF -- "$2" "$1"; then fail "$1 has: $2"; fi
}

# refuses TEXT ARG...: heddle takes the arguments for bad input.
refuses() {
    exits 2 heddle "${@:2}"
    has err "$1"
    [ ! -s out ] || fail "a message went to standard output"
}

without_comments() {
    sed -e 's/ *# .*//' "$1"
}

# reads_back FILE: the effective configuration means the same when it is read again.
reads_back() {
    exits 0 heddle config "$1"
    cp out effective.conf
    HEDDLE_OVERRIDES='' exits 0 heddle config effective.conf
    diff <(without_comments effective.conf) <(without_comments out) || fail "it changed"
}
