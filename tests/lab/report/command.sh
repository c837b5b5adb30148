#!/bin/bash
# heddle report: its figures for simulated and real records, its refusals, and its output file.
# shellcheck source=tests/config/common.sh
. "$SOURCE_DIR/tests/config/common.sh"

cp "$SOURCE_DIR/tests/lab/report/diamond.json" "a flow.json"

exits 0 heddle report --help
has out 'heddle report [OPTION...] RECORD...' '-o, --output=FILE.html' --json

# The command that the refusal gives must work.
refuses 'a flow.json is a workflow, not the record of a run' report 'a flow.json' -o page.html
[ ! -e page.html ] || fail "a page was written"
advice=$(tail -n 1 err)
exits 0 eval "$advice"

exits 0 heddle sim 'a flow.json' --workers 1 --scheduler fifo --record one.record
exits 0 heddle report run.record one.record --json -o page.html
has out '"file": "run.record", "scheduler": "ws", "simulated_machine": "' '"cut_off": false' \
    '"makespan": 7.0, "critical_path": 7.0, "critical_tasks": 3' \
    '"busy": 10.0, "idle": { "no_ready_task": 46.0, "waiting_for_data": 0.0, "scheduler": 0.0 }' \
    '"makespan": 10.0, "critical_path": 7.0, "critical_tasks": 3, "utilisation": 1.0'
[ "$(grep -c '^<div class="record"' page.html)" = 2 ] || fail "the page lacks a run"
lacks page.html ://

exits 0 heddle run --profiler record --set record.output=real.record cholesky --size 256 --tile 64
exits 0 heddle report real.record --json
has out '"simulated_machine": null, "cut_off": false' '"kernel": "hd.potrf", "tasks": 4,'
head -c -3 real.record >cut.record
exits 0 heddle report cut.record --json
has out '"cut_off": true'

cp page.html old.html
cp run.record old.record
: >empty
mkdir folder
mkfifo pipe
ln run.record hard.html
ln -s run.record soft.html
refuses 'name at least one record' report -o page.html
refuses 'name the page with -o' report run.record
refuses 'name the page with -o' report run.record -o ''
refuses 'absent: No such file' report run.record absent --json -o page.html
refuses 'empty: the file is empty' report run.record empty -o page.html
refuses 'old.html:' report old.html -o page.html
refuses 'it is a folder' report run.record -o folder
refuses 'it is no plain file' report run.record -o pipe
refuses 'absent/page.html: No such file' report run.record -o absent/page.html
for output in run.record ./run.record hard.html soft.html; do
    refuses 'it is the input run.record' report one.record run.record -o "$output"
done
refuses 'run.record: it is a record' report -o run.record one.record

with_small_files() (
    trap '' XFSZ
    ulimit -f 8
    "$@"
)
exits 1 with_small_files heddle report run.record --json -o page.html
has err 'cannot write the report to page.html' 'File too large'
cmp page.html old.html
cmp run.record old.record
[ "$(echo page.html*)" = page.html ] || fail "a temporary file was left"

chmod 600 page.html
ln -s page.html link.html
exits 0 heddle report one.record -o link.html
[ -L link.html ] || fail "the link was replaced"
[ -n "$(find page.html -perm 600)" ] || fail "the page's mode has changed"
[ "$(grep -c '^<div class="record"' page.html)" = 1 ] || fail "the page was not replaced"
