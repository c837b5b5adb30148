#!/bin/bash
# Trouble on one rank ends them all, and leaves a whole checkpoint.
# shellcheck source=tests/ranks/common.sh
. "$SOURCE_DIR/tests/ranks/common.sh"
# shellcheck source=tests/train/common.bash
. "$SOURCE_DIR/tests/train/common.bash"

rank=("$BUILD_DIR/heddle" run --transport mpi --set cpu.workers=1 "${exactly[@]}" train "${tiny[@]}")

# disagree MESSAGE ARG...: rank 1 alone has these arguments. Each rank ends by itself, and hides its
# status from the launcher, which would otherwise end the other.
disagree() {
    local noted=(bash -c '"$@"; echo "status $?"' -)
    exits 0 timeout 60 "$MPIEXEC" -n 1 "${noted[@]}" "${rank[@]}" text : \
        -n 1 "${noted[@]}" "${rank[@]}" "${@:2}" </dev/null
    has out 'status 2 status 2'
    has err "$1" 'stopping, since rank 1 cannot go on'
}

tr '[:lower:]' '[:upper:]' <text >other
disagree 'missing: cannot open the file' missing
disagree 'other: rank 1 has another text than rank 0' other
disagree 'rank 1 has --rate 0.5, but rank 0 has 0.01' text --rate 0.5
disagree '--steps: "many" is not a whole number' text --steps many

exits 2 on_ranks 2 train --batch 1
has err '--batch 1 leaves some of the 2 ranks without a sequence'
[ "$(grep -c '^train: ' err)" = 1 ] || fail "it was not said once"

# signal_one SIGNAL: to rank 1, once there is a checkpoint. Leaves the job's status in $status.
signal_one() {
    local endless=("${rank[@]}" text --steps 9999999 --checkpoint state --checkpoint-every 2)
    rm -f state pid
    last="SIG$1 to rank 1"
    # shellcheck disable=SC2016 # it is the inner shell's
    timeout 90 "$MPIEXEC" -n 1 "${endless[@]}" : \
        -n 1 bash -c 'echo $$ >pid; exec "$@"' - "${endless[@]}" </dev/null >out 2>err &
    await test -e state
    kill -s "$1" "$(<pid)"
    SECONDS=0 status=0
    wait $! || status=$?
    ((SECONDS < 30)) || fail "the job outlived the rank by $SECONDS s"
}

signal_one TERM
[ "$status" = 1 ] || fail "exit status $status"
has err 'interrupted, and saved after step'

signal_one KILL
[ "$status" != 0 ] || fail "the job succeeded"
refuses 'the checkpoint is at step' run train text --checkpoint state --steps 0
steps=$(($(sed -nE 's/.*at step ([0-9]+),.*/\1/p' err) + 2))
for file in state straight; do
    exits 0 on_ranks 2 "${exactly[@]}" train text "${tiny[@]}" --steps "$steps" \
        --checkpoint "$file" --checkpoint-every 9999999
done
cmp state straight || fail "the checkpoint of the killed job resumed to another state"
