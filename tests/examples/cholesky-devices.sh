#!/bin/bash
# One binary on every device, with room to spare and without. The profile shows where tasks ran.
# shellcheck source=tests/examples/common.bash
. "$SOURCE_DIR/tests/examples/common.bash"

chips=('plugin = "ascend-sim"; chip = "a2";' 'plugin = "ascend-sim"; chip = "a3";'
    'plugin = "ascend-sim"; chip = "a5";')
queued=("${chips[@]}")
families=(cpu ascend-sim)
if "$BUILD_DIR/heddle" run --device opencl cholesky --size 1 >out 2>err; then
    queued+=('plugin = "opencl";')
    families+=(opencl)
else
    # Only the absence of a plugin or a driver may be skipped, not a failure on one.
    "$BUILD_DIR/heddle" info opencl >out 2>&1 && fail "opencl is usable, but: $(<err)"
    opencl_absence=$(<err)
fi

# configure LIMIT DEVICE...: each is `cpu`, or the settings of a device with its own memory.
configure() {
    local room=$1 list='' device
    for device in "${@:2}"; do
        [[ $device == cpu ]] && device='plugin = "cpu"; workers = 1;' ||
            device+=" memory_limit = $room;"
        list+="${list:+, }{ $device }"
    done
    cat >run.conf <<END
devices = ($list);
profilers = ({ plugin = "stats"; format = "json"; output = "stats.json"; });
END
}

factor() {
    HEDDLE_CONFIG=run.conf cholesky "$@" | tee result.json
}

# total KEY PATTERN: the sum of that key over the profile's rows that match.
total() {
    awk -v key="\"$1\": " -v pattern="$2" '$0 ~ pattern && index($0, key) {
        sum += substr($0, index($0, key) + length(key)) } END { printf "%.0f", sum }' stats.json
}

expect() {
    (($1)) || fail "not ($1) with $(<run.conf), given $(<result.json) and $(<stats.json)"
}

# Of the latest run: the number of tasks, and the bytes of the tiles that they use.
count_tiles() {
    local order tile last
    order=$(json_number n "$(<result.json)") tile=$(json_number tile "$(<result.json)")
    side=$(((order + tile - 1) / tile))
    last=$((order - (side - 1) * tile))
    tasks=$((side * (side + 1) * (side + 2) / 6))
    bytes=$((4 * (order * order + (side - 1) * tile * tile + last * last)))
}

# expect_every_task_on DEVICE
expect_every_task_on() {
    local family=ascend-sim way=cpu
    [[ $1 != *opencl* ]] || family=opencl way=portable
    count_tiles
    expect "$(total tasks "\"device\": \"${family}[0-9]+\", \"way\": \"$way\"") == $tasks"
}

# check_everywhere ORDER LOGDET ARGUMENT...
check_everywhere() {
    local quarter=$(($1 * $1 * 2)) logdet=$2 device room
    shift 2
    configure 0 cpu
    expect_logdet "$logdet" factor "$@"

    for device in "${queued[@]}"; do
        configure 0 "$device"
        expect_logdet "$logdet" factor "$@"
        expect_every_task_on "$device"
        # An A3 is two devices, and tiles pass between them. Each `info` takes four bytes.
        if [[ $device != *a3* ]]; then
            expect "$(total bytes_in .) == $bytes"
            expect "$(total bytes_out .) == $bytes + 4 * $side"
        fi

        configure $quarter "$device"
        expect_logdet "$logdet" factor "$@"
        expect_every_task_on "$device"
        expect "$(total bytes_in .) > $bytes"
    done

    for room in 0 $quarter; do
        configure "$room" cpu "${queued[@]}"
        expect_logdet "$logdet" factor "$@"
        count_tiles
        expect "$(total tasks '"way"') == $tasks"
    done
}

# Who takes a task is a race, so this tries until every family has had a share of one matrix.
check_sharing() {
    local family idle
    configure 0 cpu "${queued[@]}"
    echo 'scheduler = "fifo";' >>run.conf
    for _ in {1..30}; do
        expect_logdet "$(covariance_logdet 800)" factor --size 800 --tile 40
        idle=''
        for family in "${families[@]}"; do
            (($(total tasks "\"device\": \"${family}[0-9]+\", \"way\""))) || idle+=" $family"
        done
        [[ -n $idle ]] || return 0
    done
    fail "these ran no task beside the others:$idle"
}

# An indefinite matrix gets the same words everywhere. Its pivots fail in two tiles, from row 90.
check_indefinite() {
    local device
    {
        printf '%%%%MatrixMarket matrix coordinate real symmetric\n150 150 152\n90 2 2\n140 3 2\n'
        for i in {1..150}; do echo "$i $i 1"; done
    } >m.mtx
    for device in cpu "${queued[@]}"; do
        configure 0 "$device"
        ends_with 2 'm.mtx: the matrix is not positive definite: the pivot of row 90 is not positive' \
            factor m.mtx --tile 66
    done
}

check_indefinite
check_sharing
check_everywhere 601 "$(covariance_logdet 601)" --size 601
if [[ -n ${HEDDLE_TEST_MATRICES:-} ]]; then
    for known in "${real_matrices[@]}"; do
        read -r name order logdet <<<"$known"
        check_everywhere "$order" "$logdet" "$HEDDLE_TEST_MATRICES/$name.mtx"
    done
fi
[[ -z ${opencl_absence:-} ]] || skip "all passed but opencl: $opencl_absence"
