#!/bin/sh
# Generates the build system and, on request, does everything else too.
set -eu

usage() {
    cat <<'END'
Usage: ./autogen.sh [demo | check | packages [NAME]...]

  (nothing)  generate ./configure; installs no package
  demo       install missing Debian packages, build in build/ and factor a matrix
  check      the same, and then run the tests
  packages   only install what is missing for those, and the named packages
END
}

build_packages='autoconf automake libtool make gcc libc6-dev pkg-config libconfig-dev
libglib2.0-dev libhwloc-dev libjansson-dev zlib1g-dev libopenblas-dev liblapacke-dev
ocl-icd-opencl-dev'
test_packages='libcmocka-dev g++ pocl-opencl-icd oclgrind libopenmpi-dev openmpi-bin cmake mandoc
python3'

say() {
    echo "autogen.sh: $*" >&2
}

die() {
    say "$@"
    exit 1
}

is_installed() {
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "that needs root, and there is no sudo. As root, run: apt-get install$missing"
    fi
}

install_missing() {
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        say "this is not a Debian system, so no package is installed. The build needs your"
        say "system's equivalents of: $*"
        return
    fi
    missing=
    for package; do
        is_installed "$package" || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    say "installing Debian packages:$missing"
    as_root apt-get update -qq >&2 || say "apt-get update failed; trying the lists that are there"
    # shellcheck disable=SC2086 # a list of names
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends $missing >&2 ||
        die "could not install:$missing"
}

generate() {
    command -v autoreconf >/dev/null ||
        die "autoreconf is missing: install autoconf, automake, libtool and pkg-config"
    mkdir -p .aux
    autoreconf --install >&2
}

build_and_run_demo() {
    [ ! -f config.status ] ||
        die "this folder was configured in place, which rules out build/: run 'make distclean'"
    say "building in build/"
    generate
    mkdir -p build
    # An existing build keeps its options, unless it lacks what may have been installed since.
    if [ ! -f build/Makefile ]; then
        (cd build && ../configure --quiet) >&2
    elif [ -n "${missing:-}" ]; then
        (cd build && ./config.status --quiet --recheck && ./config.status --quiet) >&2
    fi
    make -C build --silent --no-print-directory -j "$jobs" >&2
    say "running: build/heddle run cholesky"
    build/heddle run cholesky
}

count_results() {
    awk -v wanted="^# ($1):" '$0 ~ wanted { sum += $3 } END { print sum + 0 }' build/test-suite.log
}

run_tests() {
    rm -f build/test-suite.log
    status=0
    make -C build --silent --no-print-directory -j "$jobs" check VERBOSE=1 || status=1
    [ -f build/test-suite.log ] || die "the tests could not be built"
    skipped=$(count_results SKIP)
    [ "$skipped" -eq 0 ] || echo "$skipped skipped"
    echo "$(count_results 'PASS|XFAIL') passed, $(count_results 'FAIL|XPASS|ERROR') failed"
    return $status
}

cd "$(dirname "$0")"
jobs=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

# shellcheck disable=SC2086 # lists of names
case "$*" in
'')
    generate
    ;;
demo)
    install_missing $build_packages
    build_and_run_demo
    ;;
check)
    install_missing $build_packages $test_packages
    build_and_run_demo
    run_tests
    ;;
packages | 'packages '*)
    shift
    install_missing $build_packages $test_packages "$@"
    ;;
-h | --help)
    usage
    ;;
*)
    say "unknown argument: $*"
    usage >&2
    exit 2
    ;;
esac
