#!/bin/bash
# What train computes, and what llm makes of the result.
# shellcheck source=tests/config/common.sh
. "$SOURCE_DIR/tests/config/common.sh"
# shellcheck source=tests/train/common.bash
. "$SOURCE_DIR/tests/train/common.bash"

agrees_with_plain heddle run
agrees_with_plain heddle run --scheduler fifo -- --eager --weight-decay 2
agrees_with_plain heddle run -- --recompute --decay 0 --warmup 0
agrees_with_plain heddle run --scheduler debug --set debug.order=random -- --eager --recompute
agrees_with_plain heddle run -- --local-steps 3 --outer-rate 0.5 --outer-momentum 0.8

# The default model and text. It starts by guessing among all bytes, and writes nothing unasked.
mkdir empty
in_empty_folder() (
    cd empty && "$@"
)
exits 0 in_empty_folder heddle run train --steps 4 --warmup 0 --json
holds "($(result first_loss) - log(256)) ^ 2 < 0.04 && $(result last_loss) < 5"
rmdir empty
[ ! -s err ] || fail "it printed messages"

exits 0 heddle run train - "${tiny[@]}" --steps 7 --progress <text
has out first_loss last_loss
has err 'step 1 of 7: loss 5.' 'step 7 of 7: loss'

exits 0 heddle run train --help
has out '--steps N' '(default 200)' --checkpoint --local-steps

# llm finds the text as likely as train does. A step at a rate of zero measures the saved model.
small=(--layers 1 --width 32 --heads 4 --kv-heads 2 --context 32 --rate 0.01 --warmup 0 --json)
licence=$SOURCE_DIR/LICENSE
exits 0 heddle run train "$licence" "${small[@]}" --steps 40 --checkpoint state -o m.gguf
exits 0 heddle run train "$licence" --steps 41 --checkpoint state --rate 0 --batch 128 --json
loss=$(result last_loss)
exits 0 heddle run llm m.gguf --perplexity "$licence" --json
holds "$loss < 2.8 && (log($(result perplexity)) - $loss) ^ 2 < 0.1 ^ 2"

printf 'Ü\tb \r\n\0\177\255\377' >bytes
exits 0 heddle run llm m.gguf --tokenize bytes
has out '195 156 9 98 32 13 10 0 127 173 255'

# A model that has learnt a text by heart recites it.
exits 0 heddle run train text "${small[@]}" --batch 4 --steps 150 --decay 150 -o m.gguf
holds "$(result last_loss) < 0.3"
exits 0 heddle run llm m.gguf -p 'the shu' -n 8
has out 'ttle car'
