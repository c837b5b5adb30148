# shellcheck shell=bash
# What freeze.sh keeps of a release, and the tests then ask again of the present build.
# shellcheck source=tests/manual/common.bash
. "$SOURCE_DIR/tests/manual/common.bash"

# shellcheck disable=SC2034 # for the scripts that source this
releases=("$SOURCE_DIR"/tests/releases/frozen/*)

heddle() {
    "$BUILD_DIR/heddle" "$@"
}

# keeps WHAT OLD NEW: each line of the file OLD is in the file NEW.
keeps() {
    [[ -s $2 ]] || fail "nothing is known of $1"
    comm -23 <(sort -u "$2") <(sort -u "$3") >lost
    [[ ! -s lost ]] || fail "$1 lost or changed these:"$'\n'"$(<lost)"
}

# Each value of indented JSON on a line of its own, after its path: "runs.0.tasks 10".
flatten() {
    awk '{
        sub(/^ +/, ""); sub(/,$/, "")
        if (/^[]}]$/) { depth--; next }
        name = count[depth]++
        if (match($0, /^"[^"]*": /)) { name = substr($0, 2, RLENGTH - 4); $0 = substr($0, RLENGTH + 1) }
        here = depth > 1 ? path[depth] "." name : name
        if (/^[[{]$/) { path[++depth] = here; count[depth] = 0 } else print here, $0
    }'
}

# The rest read the files in the working directory.

# What a configuration comes to, less what depends on the machine.
read_configuration() {
    heddle config --json "$1" | flatten | grep -vE '^(file|plugin_path|[^ ]*\.(origin|path|skipped))[ .]'
}

# What was recorded, and not what a scheduler or an analysis makes of it.
read_record() {
    heddle report --json run.record | flatten |
        grep -E '^runs\.0\.(scheduler|cut_off|tasks|makespan|critical_path|bytes_moved|busy|kernels)[ .]'
}

read_workflow() {
    heddle sim --json --scheduler fifo --machine ./machine.conf workflow.json | flatten |
        grep -E '^(tasks|workers|classes|critical_path)[ .]'
}

# losses_to STEP [OPTION]...
losses_to() {
    heddle run train text.txt --json --steps "$@" | sed -E 's/.*"losses": \[([^]]*)\].*/\1/' | tr -d , |
        tr ' ' '\n'
}

flags_of() {
    heddle "$@" --help | grep -oE '^ +(-[a-z], )?--[a-z-]+' | grep -oE -- '-+[a-z-]+' | sed "s/^/${*: -1} /"
}

# keys_of NAME COMMAND...: the keys of its JSON.
keys_of() {
    "${@:2}" | grep -oE '"[a-z_]+":' | sed -E "s/\"(.*)\":/$1 prints \1/"
}

# Every plugin, option, choice, example, flag and key of JSON.
list_names() {
    local name
    heddle info --json >info.json
    flatten <info.json | tr -d '"' | awk '
        $1 ~ /^examples\./ { print $2, "is an example" }
        $1 ~ /^plugins\.[0-9]+\.kind$/ { kind = $2 }
        $1 ~ /^plugins\.[0-9]+\.name$/ { plugin = $2; print plugin, "is a", kind }
        $1 ~ /options\.[0-9]+\.name$/ { option = $2 }
        $1 ~ /options\.[0-9]+\.(type|choices\.[0-9]+)$/ { print plugin, option, $2 }'
    heddle config --json | flatten | sed -nE 's/^runtime\.options\.(.*)\.value .*/runtime \1/p'
    for name in $(heddle --help | sed -nE 's/^  ([a-z]+)  .*/\1/p'); do flags_of "$name"; done
    for name in bgemm cholesky llm paged-attention pipeline stencil train; do flags_of run $name; done
    keys_of info heddle info --json cpu
    keys_of info heddle info --json ascend-sim
    keys_of config heddle config --json
    keys_of check heddle check --json --case open fifo
    keys_of sim heddle sim --json --scheduler fifo run.record
    keys_of report heddle report --json run.record
    keys_of cholesky heddle run cholesky --json --size 8
    keys_of train heddle run train --json --steps 1 --width 8 --heads 1 -o model.gguf
    keys_of llm heddle run llm model.gguf --json -p a -n 2
    keys_of llm heddle run llm model.gguf --json --bench --prefill 2 --decode 2
    keys_of llm heddle run llm model.gguf --json --perplexity "$SOURCE_DIR/LICENSE" --chunks 1
    keys_of bgemm heddle run bgemm --json --batch 1 --size 8 --graph
    keys_of paged-attention heddle run paged-attention --json --batch 1 --length 8
    keys_of pipeline heddle run pipeline --json --width 8 --height 8
    keys_of stencil heddle run stencil --json --size 8 --tests 1
    keys_of stats heddle run --device ascend-sim --profiler stats --set stats.format=json \
        --set stats.output=/dev/stdout cholesky --size 8
    keys_of new heddle new --json scheduler named
    keys_of version heddle --version --json
}

# describe_library NAME: its functions, and the public types that they reach, for abidiff.
describe_library() {
    cat >private.suppr <<'END'
[suppress_type]
  source_location_not_regexp = /(include/heddle|heddle-plugin|usr)/
  drop = yes
END
    abidw --suppressions private.suppr --drop-undefined-syms --no-corpus-path --no-comp-dir-path \
        --no-elf-needed --no-show-locs --no-parameter-names --short-locs --type-id-style hash \
        "$BUILD_DIR/.libs/$1.so"
}
