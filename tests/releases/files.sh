#!/bin/bash
# What was stored with each release is read whole.
# shellcheck source=tests/releases/common.bash
. "$SOURCE_DIR/tests/releases/common.bash"

# The losses so far are in the file, and the later ones depend on all the rest of it.
resumes_the_checkpoint() {
    losses_to 8 --checkpoint train.state >resumed
    paste train.losses resumed | awk 'NF != 2 || ($1 - $2) ^ 2 > (NR > 4) * 1e-8 { exit 1 } END { exit NR != 8 }' ||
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
    read_configuration heddle.conf >values
    keeps "the configuration of ${release##*/}" heddle.conf.values values
    heddle run -c heddle.conf first >out 2>err || fail "the configuration of ${release##*/}: $(<err)"
    read_record >values
    keeps "the record of ${release##*/}" run.record.values values
    read_workflow >values
    keeps "the workflow and machine of ${release##*/}" workflow.json.values values
    resumes_the_checkpoint
    keeps_the_estimates
    cd ..
done
