#!/bin/bash
# Bad input is refused before any training, which here would never end.
# shellcheck source=tests/config/common.sh
. "$SOURCE_DIR/tests/config/common.sh"
# shellcheck source=tests/train/common.bash
. "$SOURCE_DIR/tests/train/common.bash"

rejects() {
    refuses "$1" run train --steps 9999999 "${@:2}"
}

mkdir folder
: >empty
printf '\xff\xfeh\0i\0' >wide
rejects 'missing: cannot open the file: No such file' missing
rejects 'folder: cannot read the file: Is a directory' folder
rejects 'empty: the text is empty' empty
rejects 'standard input: the text is empty' - <empty
rejects 'wide: the text is UTF-16' wide
dd if=/dev/null of=sparse bs=1048576 seek=1025 2>/dev/null
rejects 'sparse: the text is longer than 1 GiB' sparse
rejects 'text: the text is too short: it has 84 of the 85 bytes' text --context 84
exits 0 heddle run train text "${tiny[@]}" --context 83 --steps 1
rejects 'expected one text, but "empty" follows "text"' text empty

rejects '--steps: "-1" is not a whole number' --steps -1
rejects '--batch: "0" is not a positive whole number' --batch 0
rejects '--layers: 5000 is more than the limit' --layers 5000
rejects '--rate: "nan" is not a number' --rate nan
rejects '--rate: 1e+300 is more than the limit' --rate 1e300
rejects '--heads 3 does not divide --width 128' --heads 3
rejects 'make heads of 25 values' --width 100
rejects 'make heads of 512 values' --width 512 --heads 1
rejects '--kv-heads 3 does not divide --heads 4' --kv-heads 3
rejects '--decay 20 must come after --warmup 20' --decay 20
rejects 'need --local-steps' --outer-rate 1
rejects '--outer-momentum: 1.5 is more than the limit' --local-steps 2 --outer-momentum 1.5
rejects '--checkpoint-every needs --checkpoint' --checkpoint-every 5
rejects '--isa: ' --isa abacus
rejects 'too large for memory' --layers 1024 --width 262144 --heads 4096
rejects 'too large for memory' --batch 1048576 --context 3000

ln -s text soft
ln text hard
ln -s loop loop
mkfifo pipe
cp text before
for option in --output --checkpoint; do
    for path in text folder/../text soft hard; do
        rejects "$path: $option would overwrite the text" text "$option" "$path"
    done
    # shellcheck disable=SC2094 # that is the mistake
    rejects "$option would overwrite the text" - "$option" text <text
    rejects 'absent/m: cannot write the file: No such file' "$option" absent/m
    rejects 'text/m: cannot write the file: Not a directory' "$option" text/m
    rejects 'folder: cannot write the file: it is a folder' "$option" folder
    rejects 'pipe: cannot write the file: it is a pipe or a device' "$option" pipe
    rejects 'loop: cannot write the file: Too many levels' "$option" loop
    rejects "$option needs the name of a file" "$option" ''
    rejects "$option needs the name of a file" "$option" -
done
rejects 'text: --output replaces only a model' --output text
cmp text before
exits 0 heddle run train text "${tiny[@]}" --steps 1 --checkpoint state --output empty
rejects 'state: --output replaces only a model' text --output state
ln -s new dangling
rejects '--output would overwrite the checkpoint' --output dangling --checkpoint folder/../new
if [ "$(id -u)" != 0 ]; then
    chmod a-w folder before
    rejects 'folder/m: cannot write the file: Permission denied' --output folder/m
    rejects 'before: cannot write the file: Permission denied' --output before
fi

exits 1 heddle run train text "${tiny[@]}" --rate 1e30 --steps 9999999 --json -o new
has err 'is not finite; try a lower --rate'
if [ -s out ] || [ -e new ]; then fail "a run that diverged gave results"; fi
