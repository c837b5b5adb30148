# shellcheck shell=bash
# What is asked of every vendor's plugin, against its double. A script sets `family`, and `settings`
# to the options that lead the plugin to the double, as a configuration has them; it sources this,
# and calls what applies. Each function leaves its output in the files `out` and `err`.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

: "${family:?}" "${settings=}"
export TSAN_OPTIONS="halt_on_error=1 ${TSAN_OPTIONS:-}"
cpu='{ plugin = "cpu"; workers = 1; }'

heddle() {
    "$BUILD_DIR/heddle" "$@"
}

# configure DEVICES: writes run.conf, with a profile that goes to stats.json.
configure() {
    cat >run.conf <<END
devices = ($1);
profilers = ({ plugin = "stats"; format = "json"; output = "stats.json"; });
END
}

# tasks_on FAMILY [WAY]: how many the latest profile shows.
tasks_on() {
    grep -E "\"device\": \"$1[0-9]+\", \"way\": \"${2:-[a-z]+}\"" stats.json |
        sed -E 's/.*"tasks": ([0-9]+).*/\1/' | awk '{ sum += $1 } END { print sum + 0 }'
}

# passes_check CASE... [-- OPTION...]: no case of `heddle check` fails, and these really run.
passes_check() {
    local due=() name
    while (($#)) && [[ $1 != -- ]]; do due+=("$1") && shift; done
    configure "{ plugin = \"$family\"; $settings }"
    heddle check -c run.conf --timeout 120 "${@:2}" "$family" >out 2>err ||
        fail "heddle check $family: $(grep -vE '^(pass|not-supported) ' out) $(<err)"
    for name in "${due[@]}"; do
        grep -qxE "pass +$name(: .*)?" out || fail "the case $name did not pass: $(<out)"
    done
}

# The names of all the standard operators, which are cases too.
every_operator() {
    cat "$SOURCE_DIR"/plugin-api/heddle-plugin/*operators.h |
        sed -n 's/^#define HD_OP_.* "\(.*\)"$/\1/p'
}

# runs_cholesky [FAMILY]: finds the known log-determinant, with every task on the family under test.
# Or name cpu: it is then configured too, and must get every task.
# shellcheck disable=SC2120 # the argument is optional
runs_cholesky() {
    local runner=${1:-$family} devices="{ plugin = \"$family\"; $settings }"
    [[ $runner == "$family" ]] || devices+=", $cpu"
    configure "$devices"
    HEDDLE_DOUBLE_LEAKS=1 HEDDLE_CONFIG=run.conf \
        expect_logdet "$(covariance_logdet 250)" cholesky --size 250 --tile 72
    # Four tiles a side make 20 tasks.
    (($(tasks_on "$runner") == 20)) || fail "not every task ran on $runner: $(<stats.json)"
}

# runs_llm [--beside-cpu]: a small model gives the tokens that it does on cpu. The flag is for a
# family that lacks some of the operators.
# shellcheck disable=SC2120 # the argument is optional
runs_llm() {
    HEDDLE_DOUBLE_LEAKS=1 "$BUILD_DIR/tests/llm/devices" "$family" "$settings" "$@"
}

# survives_every_fault [--no-portable]: see sweep.c.
# shellcheck disable=SC2120 # the argument is optional
survives_every_fault() {
    "$BUILD_DIR/tests/doubles/sweep" "$family" "$settings" "$@"
}

# says_what_is_missing SETTINGS WORDS: with these options in place of `settings`, `heddle info`
# gives the words as the reason, start-up fails with them, and `optional = true` carries on.
says_what_is_missing() {
    local status=0
    configure "{ plugin = \"$family\"; $1 }, $cpu"
    heddle info -c run.conf "$family" >out 2>err || status=$?
    ((status == 1)) || fail "heddle info gave the status $status: $(cat out err)"
    cat out err | tr -s ' \n' ' ' | grep -qF -- "$2" || fail "'$2' is not in: $(cat out err)"
    HEDDLE_DOUBLE_LEAKS=1 HEDDLE_CONFIG=run.conf ends_with 1 "$2" cholesky --size 8

    configure "{ plugin = \"$family\"; optional = true; $1 }, $cpu"
    HEDDLE_DOUBLE_LEAKS=1 HEDDLE_CONFIG=run.conf \
        expect_logdet "$(covariance_logdet 8)" cholesky --size 8
    (($(tasks_on cpu) > 0)) || fail "cpu did not carry on: $(<stats.json)"
}
