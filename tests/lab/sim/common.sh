# shellcheck shell=bash
# What the simulator's scripts share.
# shellcheck source=tests/config/common.sh
. "$SOURCE_DIR/tests/config/common.sh"

export HEDDLE_PLUGIN_PATH=$BUILD_DIR/tests/lab/sim/.libs:$BUILD_DIR/tests/kit/.libs

# "ab" gives ["a","b"], and "-" gives [].
letters() {
    local rest=${1#-} list=
    while [ -n "$rest" ]; do
        list+="${list:+,}\"${rest:0:1}\""
        rest=${rest:1}
    done
    printf '[%s]' "$list"
}

# graph 'x=BYTES...' 'TASK SECONDS PARENTS INPUTS OUTPUTS'...: writes g.json. Names are letters.
graph() {
    local file line name seconds parents inputs outputs files='' tasks='' times=''
    for file in $1; do
        files+="${files:+,}{\"id\": \"${file%=*}\", \"sizeInBytes\": ${file#*=}}"
    done
    shift
    for line; do
        read -r name seconds parents inputs outputs <<<"$line"
        tasks+="${tasks:+,}{\"id\": \"$name\", \"name\": \"$name\", \"parents\": $(letters "$parents"),
            \"inputFiles\": $(letters "$inputs"), \"outputFiles\": $(letters "$outputs")}"
        times+="${times:+,}{\"id\": \"$name\", \"runtimeInSeconds\": $seconds}"
    done
    echo "{\"name\": \"g\", \"schemaVersion\": \"1.5\", \"workflow\": {
        \"specification\": {\"tasks\": [$tasks], \"files\": [$files]},
        \"execution\": {\"tasks\": [$times]}}}" >g.json
}

# machine LINE...: writes m.conf, whose first line is the version.
machine() {
    printf '%s\n' 'version = 1;' "$@" >m.conf
}

# play PLAN HINTS [OPTION]...: see script_scheduler.c.
play() {
    exits 0 heddle sim g.json --machine m.conf --scheduler script --set "script.plan=$1" \
        --set "script.hints=$2" --profiler log --json "${@:3}"
}

# logged LINE...: the log has just these, in any order.
logged() {
    diff <(printf '%s\n' "$@" | sort) <(tr '\t' ' ' <log | sort) || fail "another schedule"
}

# figure KEY VALUE: in the JSON.
figure() {
    grep -qE "\"$1\": ${2//./\\.}(\.0)?,?\$" out || fail "$1 is not $2"
}
