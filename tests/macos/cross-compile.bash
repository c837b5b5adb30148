#!/bin/bash
# Compiles all that `make hardware-programs` builds for arm64 macOS, with warnings as errors, and
# links the metal plugin. Nothing is run. `make check-macos` calls it, in the build's folder. $ZIG
# names the cross compiler, which carries the headers of macOS's C library.
set -euo pipefail

zig=${ZIG:-zig}
if ! command -v "$zig" >/dev/null; then
    echo "SKIP: check-macos needs zig; install it, or give its path as ZIG"
    [[ -z ${NO_SKIPS:-} ]] || exit 1
    exit 0
fi

work=$PWD/tests/macos/objects
rm -rf "$work"
mkdir -p "$work/include"
export ZIG_LOCAL_CACHE_DIR=$work/cache ZIG_GLOBAL_CACHE_DIR=$work/cache

# borrow PATH...: other libraries lend this system's headers, which must not bring its C library's.
borrow() {
    local path found
    for path; do
        # shellcheck disable=SC2086 # a list of flags
        found=$($CC $LIBRARY_CFLAGS -E -H -x c - <<<"#include <$path>" 2>&1 >/dev/null |
            sed -n '1s/^\. //p') || true
        [[ -z $found ]] || cp -RL "${found%"$path"}${path%%/*}" "$work/include/"
    done
}
borrow glib.h glib-unix.h glibconfig.h glib/gstdio.h jansson.h jansson_config.h libconfig.h \
    zlib.h zconf.h mpi.h mpi_portable_platform.h mpi_proto.h mpio.h \
    hwloc.h hwloc/bitmap.h hwloc/autogen/config.h CL/cl.h \
    cblas.h openblas_config.h lapack.h lapacke.h lapacke_{config,mangling}.h
# As those libraries are configured on macOS.
sed -i -E 's/signed long (gu?int64;)/signed long long \1/
           s/(G_GU?INT64_(MODIFIER|FORMAT) "l)/\1l/' "$work/include/glibconfig.h"
find "$work/include" -name '*config.h' -exec \
    sed -i -E '/define (HWLOC_LINUX_SYS|HWLOC_HAVE_CPU_SET|OPENBLAS_OS_LINUX)\b/d' {} +

# Each source with its flags, from what make would run in an empty folder.
# The SIMD kernels, which call no system and are left to check-isa, go; so does what needs CUDA.
list_commands() {
    # shellcheck disable=SC2016 # for make
    local goal='linked: $(LTLIBRARIES) $(PROGRAMS) $(HARDWARE_BINARIES)'
    { grep -v '^include ' Makefile && echo "$goal"; } >"$work/dry-run.mk"
    # shellcheck disable=SC2016 # a pattern
    "$MAKE" --dry-run -C "$work" -f dry-run.mk {srcdir,VPATH}="$SOURCE_DIR" \
        V=1 CC=COMPILER CFLAGS= RUNTIME_CFLAGS= \
        BUILT_ISAS='-DBUILT_NEON -DBUILT_NEON_DOT' linked |
        sed -nE 's/.*\bCOMPILER (.*) -c -o \S+ (`.*`(\S+)|(\S+))( .*)?$/\1 \3\4/p' |
        grep -vE -- '-mavx2|-DSIMD_NEON|examples/cusolver\.c$' |
        sed -E "s/ -(MT|MF) \S+| -M[DP]\b| -f(no-)?sanitize\S*//g
                s/ -DHAVE_(SCHED_GETCPU|PTHREAD_CONDATTR_SETCLOCK)=1//g"
}

# The driver is slow to start, so its compiler is called directly.
headers=$("$zig" env | sed -nE 's/.*lib_dir"? ?[=:] "(.*)",/\1/p')
compile() {
    local source=${*: -1} flags=() flag
    for flag in "${@:1:$#-1}"; do
        [[ $flag == -I/* && $flag != "-I$SOURCE_DIR"* ]] || flags+=("$flag")
    done
    [[ -e $source ]] || source=$SOURCE_DIR/$source
    "$zig" clang --target=arm64-apple-macos11 -nostdinc -isystem "$headers/include" \
        -isystem "$headers/libc/include/any-macos-any" -isystem "$work/include" -Werror \
        "${flags[@]}" -c "$source" -o "$work/${source//\//-}.$$.o"
}
export -f compile
export zig headers work SOURCE_DIR
list_commands >"$work/commands"
grep -q 'core/runtime/runtime\.c$' "$work/commands"
grep -q 'tests/hardware/bench\.c$' "$work/commands"
xargs -L 1 -P "$(nproc)" bash -c 'compile "$@"' compile <"$work/commands"

"$zig" cc -target aarch64-macos -shared -Wl,-undefined,dynamic_lookup -o "$work/metal.so" \
    "$work"/*plugins-{devices-metal,common}-*.o
echo "PASS: check-macos compiled $(wc -l <"$work/commands") sources for arm64 macOS"
