#!/bin/bash
# Calls the completion function as bash would.
# shellcheck source=tests/shell/common.bash
. "$SOURCE_DIR/tests/shell/common.bash"
# shellcheck source=core/cli/completion/heddle
. "$SOURCE_DIR/core/cli/completion/heddle"

# offers_for LINE: sorted, with the cursor at its end. Like bash, it splits words at =.
offers_for() {
    COMP_LINE=$1 COMP_POINT=${#1}
    read -ra COMP_WORDS <<<"${1//=/ = }"
    [[ $1 != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _heddle "${COMP_WORDS[0]}" "${1##*[ =]}" "${COMP_WORDS[-2]}" >"$scratch/noise" 2>&1 || :
    printf '%s\n' "${COMPREPLY[@]}" | sort | paste -sd ' '
}

# offers LINE WORD...: exactly those, and in silence.
offers() {
    local got expected
    got=$(offers_for "$1")
    expected=$(printf '%s\n' "${@:2}" | sort | paste -sd ' ')
    [[ $got == "$expected" ]] || fail "'$1' offers '$got', not '$expected'"
    [[ ! -s $scratch/noise ]] || fail "'$1' printed: $(<"$scratch/noise")"
}

commands_and_options_are_those_of_the_help() {
    local name names options
    mapfile -t names < <(subcommands)
    offers 'heddle ' "${names[@]}"
    for name in "${names[@]}"; do
        mapfile -t options < <(options_of "$name" | grep -oE -- '--[^=]+')
        offers "heddle $name -" "${options[@]}"
    done
    offers 'heddle c' check config
    offers 'heddle --v' --version
    offers 'heddle --version ' --json
    offers 'heddle check ws --fa' --fail-fast
    offers 'heddle new ' device profiler scheduler transport
    offers 'heddle new device '
}

names_go_by_kind() {
    offers 'heddle run --scheduler ' debug fifo heft numa prio ws
    offers 'heddle run --scheduler=f' fifo
    offers 'heddle run --profiler=' graph record stats trace
    offers 'heddle run --profiler stats --device c' cpu cuda
    offers 'heddle run --transport c'
    offers 'heddle info a' ascend ascend-sim
    offers 'heddle info cpu '
    offers 'heddle check --json h' heft
    offers 'heddle check ws --case onc' once
    offers 'heddle run --device cpu p' paged-attention pipeline
    offers 'heddle sim -m gpu' gpu4 gpu8
    offers 'heddle sim -s ws,heft,f' ws,heft,fifo
    offers 'heddle run -c ../site.conf --device ac' acme
    offers 'heddle run --config=../site.conf --transport ac' acme-net
}

settings_come_in_three_steps() {
    offers 'heddle run --set r' record. runtime.
    offers 'heddle run --set runtime.s' runtime.{seed,spin,stall_graph,stall_timeout}=
    offers 'heddle run --set=cpu.w' cpu.workers=
    offers 'heddle run --set runtime.deterministic=' false true
    offers 'heddle sim --set=debug.order=re' reverse
    offers 'heddle run --set trace.output=r' run.record
}

files_are_offered_where_they_are_due() {
    offers 'heddle config m' mine.conf
    offers 'heddle run --config=' mine.conf run.record
    offers 'heddle sim r' run.record
    offers 'heddle sim --machine mi' mine.conf
    offers 'heddle report run.record -o m' mine.conf
    offers 'heddle check ./r' ./run.record
    offers 'heddle run hedd' heddle
    offers 'heddle run cholesky r' run.record
    offers 'heddle run cholesky --s'
    offers 'heddle sim --workers '
}

errors_are_silent() {
    offers 'heddle nonsense -'
    offers 'heddle run --nonsense='
    offers 'heddle run -c missing.conf --device '
    offers 'heddle run -c ../site.conf --set acme.'
    offers 'heddle run --set nonsense.'
    offers './missing run --device '
    HEDDLE_OVERRIDES="'" offers 'heddle run --scheduler '
}

[[ $(complete -p heddle) == 'complete -F _heddle heddle' ]] || fail "the function is not registered"
mkdir plugins folder
echo 'plugin_path = [ "plugins" ];' >site.conf
touch plugins/heddle-{device-acme,transport-acme-net}.so folder/{mine.conf,run.record}
cd folder
commands_and_options_are_those_of_the_help
names_go_by_kind
settings_come_in_three_steps
files_are_offered_where_they_are_due
errors_are_silent
