#!/bin/bash
# Checkpoints resume exactly, and a wrong one is refused and left alone.
# shellcheck source=tests/config/common.sh
. "$SOURCE_DIR/tests/config/common.sh"
# shellcheck source=tests/train/common.bash
. "$SOURCE_DIR/tests/train/common.bash"

resumes_exactly heddle run -- --local-steps 3
resumes_exactly heddle run -- --local-steps 2 --eager
resumes_exactly heddle run

# As the manual says, the last 32 bytes are the SHA-256 of the rest.
size=$(wc -c <whole.state)
digest() {
    if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -c 1-64
}
[ "$(head -c $((size - 32)) whole.state | digest)" = \
    "$(tail -c 32 whole.state | od -An -v -tx1 | tr -d ' \n')" ] || fail "the checksum is wrong"

# A finished run only reports, and can still save its model.
exits 0 heddle run train text --steps 8 --checkpoint parts.state -o again.gguf --json
[ "$(losses out)" = "$(losses whole.json)" ] || fail "the losses were lost"
cmp whole.gguf again.gguf

exits 0 heddle run train text --steps 9 --checkpoint parts.state --rate 0.002 --json
has err '--rate changes from 0.01 to 0.002' 'resuming after step 8'
has out '"rate": 0.002' '"width": 8'

# is_refused TEXT FILE ARG...
is_refused() {
    cp "$2" before
    refuses "$1" run train --checkpoint "${@:2}"
    has err "train: $2: "
    cmp "$2" before || fail "it was overwritten"
}

# change BYTE: makes `changed`, in which that byte is one more.
change() {
    cp whole.state changed
    tail -c +$(($1 + 1)) whole.state | head -c 1 | tr '\0-\377' '\1-\377\0' >byte || true
    dd if=byte of=changed bs=1 seek="$1" conv=notrunc 2>/dev/null
}

# value_at KEY: the byte where its value starts.
value_at() {
    echo $(($(grep -aboF "$1" whole.state | cut -d : -f 1) + ${#1} + 4))
}

is_refused 'it was trained on another text than the built-in text' whole.state
is_refused 'it was made with --width 8, not 16' whole.state text --width 16
is_refused 'it was made with --seed 3, not 0' whole.state text --seed 0
is_refused 'it was made with --local-steps 0, not 2' whole.state text --local-steps 2
is_refused 'the checkpoint is at step 8, past --steps 7' whole.state text --steps 7
is_refused 'not a checkpoint of train' whole.gguf text
is_refused 'not a GGUF file' whole.json text
: >changed
is_refused 'the file is empty' changed text
head -c $((size - 1)) whole.state >changed
is_refused 'truncated' changed text
for at in "$(value_at train.width)" $((size / 2)) $((size - 1)); do
    change "$at"
    is_refused 'it is damaged: its checksum is wrong' changed text
done
change "$(value_at train.version)"
is_refused 'it has format version 2, and this program reads only 1' changed text

# A file that another program wrote has a right checksum, and may still not fit.
reseal() {
    head -c $((size - 32)) changed >body
    printf %b "$(digest <body | sed 's/../\\x&/g')" | cat body - >changed
}
change "$(value_at train.hidden)" && reseal
is_refused "the tensor 'weights' does not fit the model" changed text
change $(($(value_at train.layers) + 2)) && reseal
is_refused "the key 'train.layers' is 65538, which is out of range" changed text
cp whole.state changed # the type becomes f32, and the value 1.5
printf '\6\0\0\0\0\0\300\77' | dd of=changed bs=1 seek=$(($(value_at train.batch) - 4)) conv=notrunc 2>/dev/null
reseal
is_refused "the key 'train.batch' is 1.5, not a whole number" changed text

# A write that fails, and a run that diverges, leave the checkpoint as it was.
cp whole.state kept.state
limited() (
    ulimit -f 20
    "$@"
)
exits 1 limited heddle run train text --checkpoint kept.state --steps 9
has err 'kept.state: cannot write the file: File too large'
exits 1 heddle run train text --checkpoint kept.state --steps 20 --rate 1e30
has err 'is not finite; try a lower --rate'
exits 1 heddle run train text --checkpoint kept.state --steps 9 --rate 1e30 --weight-decay 1e30
has err "kept.state: cannot write the file: the model's numbers are no longer finite"
cmp whole.state kept.state
! compgen -G '*.partial-*' || fail "a temporary file was left"

# A link is followed, and the file keeps its permissions.
chmod 600 kept.state
ln -s kept.state link
exits 0 heddle run train text --checkpoint link --steps 9
if [ ! -L link ] || cmp -s whole.state kept.state; then fail "the link was replaced"; fi
[ -n "$(find kept.state -perm 600)" ] || fail "the permissions changed"

# Progress that nobody reads any more must not cost the checkpoint.
mkfifo unread
: <unread &
exec 3>unread
wait $!
heddle run train text "${tiny[@]}" --steps 1 --progress --checkpoint unread.state >out 2>&3 || true
exec 3>&-
[ -s unread.state ] || fail "a closed pipe ended the run"

# Without job control, a job in the background ignores SIGINT. `make check` may itself be such a job.
set -m
afresh=(env --default-signal=INT)
"${afresh[@]}" true 2>/dev/null || afresh=(env)
for signal in INT TERM; do
    rm -f stopped.state straight.state
    command=("${afresh[@]}" "$BUILD_DIR/heddle" run "${exactly[@]}" train text "${tiny[@]}")
    "${command[@]}" --steps 9999999 --checkpoint stopped.state --checkpoint-every 9999999 \
        --progress -o never.gguf >out 2>"$signal" &
    await grep -qs 'step 1 of' "$signal"
    kill -s "$signal" $!
    ends 1 $!
    steps=$(sed -nE 's/.*interrupted, and saved after step ([0-9]+);.*/\1/p' "$signal")
    [ ! -e never.gguf ] || fail "an unfinished model was saved"
    exits 0 "${command[@]}" --steps "$steps" --checkpoint straight.state --checkpoint-every 9999999
    cmp stopped.state straight.state || fail "SIG$signal left another state"
done
