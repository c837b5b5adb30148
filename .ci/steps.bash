# shellcheck shell=bash
# Runs functions called step_NAME, and keeps the output of each in one piece.
#
# A background step has the lowest priority, so it gets only the time that the others leave idle,
# as they download, configure or sleep, and it does not disturb their tests.

: "${script:?the program that sources this}" "${work:?a folder for logs}"
declare -A running=() # background steps, and the process group of each
failed=

at_lowest_priority() {
    if chrt --idle 0 true 2>/dev/null; then
        exec chrt --idle 0 "$@"
    fi
    exec nice -n 19 "$@"
}

run_step() {
    local started=$SECONDS
    failed=$1
    echo "== $1"
    "step_$1"
    echo "== $1 passed in $((SECONDS - started)) s"
    failed=
}

start_step() {
    mkdir -p "$work"
    echo "== $1 goes on in the background"
    set -m
    at_lowest_priority bash "$script" "$1" >"$work/$1.log" 2>&1 </dev/null &
    set +m
    running[$1]=$!
}

# Waits for a background step, if it was started, and shows its output.
finish_step() {
    local status=0
    [[ -v running[$1] ]] || return 0
    wait "${running[$1]}" || status=$?
    unset "running[$1]"
    cat "$work/$1.log"
    ((status == 0)) || {
        failed=
        exit "$status"
    }
}

finish_ended_steps() {
    local step
    for step in "${!running[@]}"; do
        kill -0 "${running[$step]}" 2>/dev/null || finish_step "$step"
    done
}

stop_steps() {
    local group
    for group in "${running[@]}"; do
        { kill -- "-$group" && wait "$group"; } 2>/dev/null || true
    done
    [[ -z $failed ]] || echo "== $failed failed" >&2
}

# run_steps 'BACKGROUND STEPS' STEP...: a step that is alone runs in the foreground.
run_steps() {
    local background=" $1 " step
    shift
    trap stop_steps EXIT
    for step; do
        finish_ended_steps
        if (($# > 1)) && [[ $background == *" $step "* ]]; then
            start_step "$step"
        else
            run_step "$step"
        fi
    done
    for step; do
        finish_step "$step"
    done
}
