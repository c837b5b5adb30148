# shellcheck shell=bash
# Sourced by test scripts, which then run in a temporary folder.
set -euo pipefail
export LC_ALL=C

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

# ends_with STATUS MESSAGE COMMAND...
ends_with() {
    local expected=$1 message=$2 status=0
    shift 2
    "$@" >out 2>err || status=$?
    [[ $status == "$expected" ]] || fail "status $status where '$message' was due: $(<err)"
    grep -qF -- "$message" err || fail "expected '$message', but got: $(<err)"
    [[ ! -s out ]] || fail "results were printed beside '$message'"
}

# run_example SCHEDULER WORKERS NAME [OPTION]...: where there is `timeout`, a hang gives status 124.
# debug:ORDER chooses that scheduler's order, and $settings is added to the configuration.
run_example() {
    local limit=(env) order=''
    if command -v timeout >/dev/null; then limit=(timeout 60); fi
    [[ $1 != *:* ]] || order="order = \"${1#*:}\";"
    cat >run.conf <<END
scheduler = { plugin = "${1%:*}"; $order };
devices = ({ plugin = "cpu"; workers = $2; });
${settings:-}
END
    HEDDLE_CONFIG=run.conf "${limit[@]}" "$BUILD_DIR/$3" "${@:4}"
}

# expect_checked COUNT SCHEDULER WORKERS NAME [OPTION]...: it finds that many values right, and
# leaves its JSON in the file `out`.
expect_checked() {
    local count=$1
    shift
    run_example "$@" --json >out 2>err || fail "status $? from '$*': $(<err)"
    [[ $(<out) == *"\"workers\": $2,"*"\"checked\": $count}" ]] || fail "'$*' printed: $(<out)"
}

# listing PAGE N [LANGUAGE]: the page's Nth block of C, or of that language.
listing() {
    awk -v wanted="$2" -v language="${3:-c}" \
        '/^```/ { inside = $0 == "```" language && ++seen == wanted; next } inside' "$SOURCE_DIR/$1"
}

cholesky() {
    "$BUILD_DIR/cholesky" "$@"
}

json_number() {
    sed -nE "s/.*\"$1\": (-?[0-9][-+.e0-9]*)[,}].*/\1/p" <<<"$2"
}

# expect_logdet VALUE COMMAND...: to 1e-9 relative.
expect_logdet() {
    local expected=$1 output
    shift
    output=$("$@" --json) || fail "status $? from: $*"
    awk -v got="$(json_number logdet "$output")" -v want="$expected" \
        'BEGIN { exit !(got != "" && (got - want) ^ 2 <= (1e-9 * want) ^ 2) }' ||
        fail "expected a log-determinant of $expected from '$*', but got $output"
}

# The generated matrix has entries r^|i-j|, and so the determinant (1 - r^2)^(n-1).
covariance_logdet() {
    awk -v n="$1" 'BEGIN { printf "%.17g", (n - 1) * log(1 - exp(-20 / n)) }'
}

# The name, order and log-determinant, from LAPACK, of the matrices in $HEDDLE_TEST_MATRICES.
# shellcheck disable=SC2034 # for the scripts that source this
real_matrices=('494_bus 494 1628.40603261' '1138_bus 1138 4240.8211845'
    'bcsstk13 2003 38330.0446165')
