#!/bin/bash
# What was stored with each release is read whole.
# shellcheck source=tests/releases/common.bash
. "$SOURCE_DIR/tests/releases/common.bash"

# How many digits a real is printed with depends on the version of jansson.
round_reals() {
    awk '$NF ~ /^-?[0-9]+[.e][-+.e0-9]*$/ { $NF = sprintf("%.12g", $NF) } 1'
}

# keeps_values WHAT FILE: standard input has those of FILE.values.
keeps_values() {
    round_reals >values
    round_reals <"$2.values" >due
    keeps "$1 of ${release##*/}" due values
}

# The configuration spells out its release's defaults, but for a few options that it sets. Those and
# the ones that only tune speed are left aside.
keeps_the_defaults() {
    local aside='order|workers|memory_limit|window|spin|patience|pin|compiler|cache_size|threads'
    awk '$1 == "plugin" || !/^ +[a-z_]+ = /' heddle.conf >bare.conf
    grep -vE "\.($aside)\.value " heddle.conf.values >bare.conf.values
    read_configuration bare.conf | keeps_values "the defaults" bare.conf
}

# The losses so far are in the file, and the later ones depend on all the rest of it.
resumes_the_checkpoint() {
    losses_to 8 --checkpoint train.state >resumed
    paste train.losses resumed |
        awk '$2 ~ /^[0-9]/ && ($1 - $2) ^ 2 <= (NR > 4) * 1e-8 { same++ } END { exit same != 8 || NR != 8 }' ||
        fail "the checkpoint of ${release##*/} gives other losses:"$'\n'"$(paste train.losses resumed)"
}

keeps_the_estimates() {
    mkdir -p cache/heddle
    cp estimates cache/heddle/
    XDG_CACHE_HOME=$PWD/cache heddle run --scheduler heft first >out 2>err
    [[ ! -s err ]] || fail "the estimates of ${release##*/}: $(<err)"
    grep -q $'\trun\tadd\t' cache/heddle/estimates || fail "the estimates were not written again"
    grep $'\t' estimates >learnt
    keeps "the estimates of ${release##*/}" learnt cache/heddle/estimates
}

for release in "${releases[@]}"; do
    (cd "$release" && sha256sum --quiet --check SHA256SUMS) || fail "a release's files must never change"
    mkdir "${release##*/}"
    cd "${release##*/}"
    cp "$release"/files/* .
    chmod u+w ./*
    read_configuration heddle.conf | keeps_values "the configuration" heddle.conf
    keeps_the_defaults
    heddle run -c heddle.conf first >out 2>err || fail "the configuration of ${release##*/}: $(<err)"
    read_record | keeps_values "the record" run.record
    read_workflow | keeps_values "the workflow and machine" workflow.json
    resumes_the_checkpoint
    keeps_the_estimates
    cd ..
done
