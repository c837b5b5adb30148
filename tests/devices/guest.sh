#!/bin/bash
# The command on a made-up system: what the cpu device reads as it starts, and what it says of quotas.
# shellcheck source=tests/config/common.sh
source "$SOURCE_DIR/tests/config/common.sh"

double=$BUILD_DIR/tests/devices/.libs/system-double.so
if [ "$(uname)" != Linux ] || [[ ${SANITIZER:-no} != no ]]; then
    exit 77 # a sanitizer has to come first itself
fi

on_the_double() {
    LD_PRELOAD=$double "$@"
}

# explains WORKERS CPUS FOLDER
explains() {
    exits 0 on_the_double heddle info cpu
    has out "$1, " "quota of $2 CPUs set in $PWD/$3;"
}

mkdir -p v1/pod/job v2/pod/job
echo 100000 | tee v1/pod/cpu.cfs_period_us >v1/pod/job/cpu.cfs_period_us
for quota in "50000 0.5 1 worker" "200000 2 2 workers" "765000 7.65 7 workers"; do
    read -r microseconds cpus workers <<<"$quota"
    for folder in pod/job pod; do
        rm -f v?/pod/{,job/}{cpu.max,cpu.cfs_quota_us}
        echo "4:cpu,cpuacct:/pod/job" >cgroup
        echo "31 21 0:31 / $PWD/v1 rw - cgroup cgroup rw,cpu,cpuacct" >mountinfo
        echo "$microseconds" >"v1/$folder/cpu.cfs_quota_us"
        explains "$workers" "$cpus" "v1/$folder"

        echo "0::/pod/job" >cgroup
        echo "32 21 0:32 / $PWD/v2 rw - cgroup2 cgroup2 rw" >mountinfo
        echo "$microseconds 100000" >"v2/$folder/cpu.max"
        explains "$workers" "$cpus" "v2/$folder"
    done
done

devices='bus/pci|class/(drm|pci)|/dev/(dri|nvidia|kfd)'
: >opened
exits 0 on_the_double heddle run --set cpu.pin=never first
has opened /sys/devices/system/cpu
if grep -E "$devices" opened; then fail "a start with only cpu looked at those"; fi
on_the_double ls /sys/bus/pci/devices >/dev/null 2>&1 || true
[ ! -d /sys/bus/pci/devices ] || grep -qE "$devices" opened || fail "the double would not see a scan"
